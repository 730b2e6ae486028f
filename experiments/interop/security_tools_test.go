//go:build interop

package interop

import (
	"slices"
	"strings"
	"testing"
)

const aclsTool = "AclCommand"

// testTools has kafka-configs and kafka-acls let a user in and out again. A client
// shows each change to be in force, and Millrace's commands must see what the tools see.
func (s *secured) testTools(t *testing.T) {
	tool := func(class, args string) printed {
		t.Helper()
		output, err := run(t.Context(), "", kafkaTool(class,
			slices.Concat([]string{"--bootstrap-server", s.bootstrap[saslSSL], "--command-config", s.admin}, strings.Fields(args))...))
		must(t, err)
		return squeezed(output)
	}
	erin := attempt{listener: saslSSL, mechanism: "SCRAM-SHA-512", user: "erin", password: passwordStem + "-erin", topic: "erin"}
	expect := func(want outcome) {
		t.Helper()
		await(t, func() error { return printed(s.tryFranzGo(t, erin)).match(want.franzGo) })
	}
	s.millrace(t, "", "topic create erin")
	expect(badPassword)

	const users = "--entity-type users --entity-name erin "
	must(t, tool(configsTool, users+"--alter --add-config SCRAM-SHA-512=[iterations=8192,password="+erin.password+"]").match("Completed updating"))
	expect(notAuthorised)
	must(t, tool(configsTool, "--entity-type users --describe").match(`'erin' are SCRAM-SHA-512=iterations=8192`, `'dave' are .*SCRAM-SHA-256=iterations=4096`))
	must(t, s.millrace(t, "", "user list").match(`^erin SCRAM-SHA-512 \(8192\)`))

	const rights = " --allow-principal User:erin --producer --consumer --topic erin --group erin-franz-go"
	tool(aclsTool, "--add"+rights)
	expect(served)
	must(t, tool(aclsTool, "--list").match(`principal=User:erin, host=\*, operation=WRITE, permissionType=ALLOW`, `name=carol, patternType=PREFIXED`, `principal=User:CN=carol,`))
	// The same flags mean the same five rules to both.
	must(t, s.millrace(t, "", "acl remove --dry-run --principal erin --producer --consumer --topic erin --group erin-franz-go").match("Would remove 5 ACLs"))
	must(t, s.millrace(t, "", "acl remove --dry-run --principal erin --all").match("Would remove 5 ACLs"))

	tool(aclsTool, "--remove --force"+rights)
	expect(notAuthorised)
	must(t, tool(configsTool, users+"--alter --delete-config SCRAM-SHA-512").match("Completed updating"))
	expect(badPassword)
}
