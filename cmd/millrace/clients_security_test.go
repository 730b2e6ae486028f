package main

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/core/certs/certstest"
)

// Every password in these tests begins with this, which nothing may print or store.
const secretStem = "hunter2"

// securedShell has a broker with ACLs, whose super user is admin.
type securedShell struct {
	shell
	authority *certstest.Authority
	admin     string // the flag that logs in as admin
}

func newSecuredShell(t *testing.T, protocol string, more map[string]string) securedShell {
	t.Helper()
	t.Parallel()
	ca := certstest.NewAuthority(t, "ca")
	given := ca.Settings(ca.Issue("broker"))
	maps.Copy(given, map[string]string{
		"sasl.initial.user": "admin", "sasl.initial.password": secretStem, "group.initial.rebalance.delay.ms": "0",
		"authorizer.class.name": "StandardAuthorizer", "super.users": "User:admin;User:CN=admin", "offsets.topic.num.partitions": "1",
	})
	maps.Copy(given, more)
	broker, err := millrace.Start(t.Context(), millrace.Config{DataDir: t.TempDir(), Listen: protocol + "://127.0.0.1:0", HTTP: "127.0.0.1:0", Settings: given})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = broker.Close() })
	s := securedShell{shell: shell{t, broker, "--bootstrap=" + broker.Addr()}, authority: ca}
	s.admin = s.login("admin", secretStem)
	return s
}

// login's file is as a Windows editor leaves it, and has properties for every kind of client.
func (s securedShell) login(user, password string) string {
	return "--client-config=" + writeBenchFile(s.T, "client.properties", strings.Join([]string{
		"\ufeffsecurity.protocol = SASL_SSL ", "sasl.mechanism=SCRAM-SHA-512", "ssl.truststore.location=" + s.authority.File,
		`sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \`,
		fmt.Sprintf("  username=%q password=%q;", user, password), "acks=all", "fetch.max.wait.ms=10", "auto.offset.reset=earliest",
	}, "\r\n"))
}

func (s securedShell) password(text string) string {
	return "--password-file=" + writeBenchFile(s.T, "password", text)
}

func TestEveryClientCommandReachesASecuredCluster(t *testing.T) {
	s := newSecuredShell(t, "SASL_SSL", nil)
	s.ok("topic create t", s.admin)
	s.produce("tea\n", "t "+s.admin)
	s.prints("tea\n", "consume t --group g --to-end", s.admin)
	for words, want := range map[string]string{"topic describe t": "Partition", "group list": "Empty", "broker list": "up", "broker rebalance --dry-run": ""} {
		if got := s.ok(words, s.admin); !strings.Contains(got, want) {
			t.Errorf("%s printed %q", words, got)
		}
	}
	librdkafka := "--client-config=" + writeBenchFile(t, "kcat.conf", fmt.Sprintf(
		"metadata.broker.list=%s\nsecurity.protocol=sasl_ssl\nsasl.mechanisms=PLAIN\nsasl.username=admin\nsasl.password=wrong\nssl.ca.location=%s\n", s.broker.Addr(), s.authority.File))
	if status, _, stderr := runWords(t.Context(), "topic describe t -X sasl.password="+secretStem, librdkafka); status != 0 {
		t.Errorf("with the file's address, and -X over the file: %s", stderr)
	}

	for _, driver := range []string{"client", "raw"} {
		dir := t.TempDir()
		status, stdout, stderr := runWords(t.Context(), "bench run --rate 100 --partitions 1 --warmup 0s --duration 200ms --retain 0 --driver "+driver,
			"--out", dir, "--metrics-url", "https://"+s.broker.HTTPAddr()+"/metrics", s.bootstrap, s.admin)
		if status != 0 {
			t.Fatalf("the %s driver: %s", driver, stderr)
		}
		written := stdout + stderr
		err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			written += string(content)
			return err
		})
		if err != nil || !strings.Contains(written, "SCRAM-SHA-512") || strings.Contains(written, secretStem) || strings.Contains(written, s.authority.File) {
			t.Errorf("the %s driver's output and folder lack the mechanism, or hold a secret or a path (%v)", driver, err)
		}
	}
}

func TestAClientThatIsKeptOutIsToldWhy(t *testing.T) {
	other := certstest.NewAuthority(t, "other")
	const login = " sasl.mechanism=SCRAM-SHA-256 sasl.username=admin sasl.password=" + secretStem
	const tls, both = "security.protocol=SSL TRUST", "security.protocol=SASL_SSL TRUST" + login
	for protocol, causes := range map[string]map[string]string{
		"PLAINTEXT": {
			tls: "does not speak TLS there: use security.protocol=PLAINTEXT",
			"security.protocol=SASL_PLAINTEXT" + login: "takes no login: use security.protocol=PLAINTEXT",
		},
		"SASL_PLAINTEXT": {
			"security.protocol=PLAINTEXT": "wants a login: use security.protocol=SASL_PLAINTEXT",
			both:                          "does not speak TLS there: use security.protocol=SASL_PLAINTEXT",
		},
		"SASL_SSL": {
			"security.protocol=PLAINTEXT":              "speaks TLS",
			"security.protocol=SASL_PLAINTEXT" + login: "speaks TLS",
			tls:                                     "wants a login: use security.protocol=SASL_SSL",
			both + "x":                              "refused the user name or the password",
			both + " sasl.mechanism=PLAIN":          "does not offer sasl.mechanism=PLAIN",
			both + " ssl.protocol=TLSv1.2":          "none of ssl.enabled.protocols",
			both + " ssl.ca.location=" + other.File: "does not trust",
		},
		"SSL": {
			"security.protocol=PLAINTEXT": "speaks TLS",
			tls:                           "wants a client certificate",
			tls + " ssl.keystore.location=" + other.Issue("admin").File: "does not accept this client's certificate",
		},
	} {
		t.Run(protocol, func(t *testing.T) {
			s := newSecuredShell(t, protocol, map[string]string{
				"ssl.client.auth": "required", "ssl.enabled.protocols": "TLSv1.3", "sasl.enabled.mechanisms": "SCRAM-SHA-256",
			})
			for properties, cause := range causes {
				args := []string{s.bootstrap}
				for property := range strings.FieldsSeq(properties) {
					args = append(args, "-X", strings.Replace(property, "TRUST", "ssl.truststore.location="+s.authority.File, 1))
				}
				for _, words := range []string{"topic list", "broker list", "consume t", "bench run --out " + t.TempDir()} {
					if status, _, stderr := runWords(t.Context(), words, args...); status != exitFailure || !strings.Contains(stderr, cause) || strings.Contains(stderr, secretStem) {
						t.Errorf("%s with %s: status %d and %q, want %q", words, properties, status, stderr, cause)
					}
				}
			}
		})
	}
}

func TestUsersAreManaged(t *testing.T) {
	s := newSecuredShell(t, "SASL_SSL", nil)
	const refused = "refused the user name or the password"
	first, second := secretStem+" é", secretStem+"-new"
	s.prints("Created user ann, with SCRAM-SHA-256 and SCRAM-SHA-512.\n", "user create ann --iterations 4100", s.password("\ufeff"+first+"\r\n"), s.admin)
	s.ok("topic list", s.login("ann", first))
	s.fails("exists", "user create ann", s.password(second), s.admin)
	s.fails("does not exist", "user alter bob", s.password(second), s.admin)
	s.fails("CLUSTER_AUTHORIZATION_FAILED", "user list", s.login("ann", first))
	s.fails("CLUSTER_AUTHORIZATION_FAILED", "user alter admin", s.password(second), s.login("ann", first))

	s.ok("user alter ann --mechanism scram-sha-512", s.password(second), s.admin)
	s.ok("topic list", s.login("ann", second))
	s.fails(refused, "topic list", s.login("ann", first))
	s.fails(refused, "topic list -X sasl.mechanism=SCRAM-SHA-256", s.login("ann", first))
	if users := answerOf[userList](s.shell, "user list", s.admin).Users; fmt.Sprint(users[1:]) != "[{ann [{SCRAM-SHA-512 4100}]}]" {
		t.Errorf("the users are %v", users)
	}

	s.prints("Deleted user ann.\n", "user delete ann", s.admin)
	s.fails(refused, "topic list", s.login("ann", second))
	s.fails("does not exist", "user delete ann", s.admin)
}

func TestACLsAreManaged(t *testing.T) {
	s := newSecuredShell(t, "SASL_SSL", nil)
	s.ok("user create ann", s.password(secretStem), s.admin)
	s.ok("topic create logs-a", s.admin)
	ann := s.login("ann", secretStem)
	listed := func(want int, words string) {
		t.Helper()
		if got := answerOf[aclList](s.shell, words, s.admin).ACLs; len(got) != want || got == nil {
			t.Errorf("%s gave %v, want %d", words, got, want)
		}
	}
	listed(0, "acl list")
	s.fails("AUTHORIZATION_FAILED", "consume logs-a --to-end", ann)
	s.fails("the ACL for User:ann to ALL CLUSTER", "acl add --principal ann --operation all --cluster", ann)

	listed(5, "acl add --principal ann --producer --consumer --topic logs- --group g --prefixed")
	s.produce("tea\n", "logs-a "+ann)
	s.fails("an ACL that allows DESCRIBE_CONFIGS", "topic describe logs-a", ann)
	s.fails("do not allow CREATE on the topic", "topic create other", ann)
	s.fails("millrace: the ACLs do not allow DESCRIBE on the cluster", "broker list", ann)
	s.fails("GROUP_AUTHORIZATION_FAILED", "consume logs-a --group other --to-end", ann)
	s.prints("tea\n", "consume logs-a --group g1 --to-end", ann)
	listed(1, "acl add --principal * --deny --operation read --topic * --host 127.0.0.0/8")
	s.fails("TOPIC_AUTHORIZATION_FAILED", "consume logs-a --to-end", ann)
	listed(1, "acl add --principal CN=a,O=b --operation describe-configs --cluster")
	listed(7, "acl list")
	listed(5, "acl list --topic logs-a")
	listed(2, "acl list --principal User:CN=a,O=b")
	if got := s.ok("acl list --group g1 --json", s.admin); !strings.Contains(got, `"pattern": "PREFIXED"`) {
		t.Errorf("got %s", got)
	}

	s.fails("no such ACL", "acl remove --principal ann --producer --topic logs-a", s.admin)
	listed(3, "acl remove --principal ann --producer --topic logs- --prefixed")
	listed(2, "acl remove --principal ann --all --dry-run")
	listed(2, "acl remove --principal ann --all")
	listed(2, "acl list")
}

func TestSecurityMistakesAreUsageErrorsThatQuoteNoSecret(t *testing.T) {
	file := func(content string) string { return " " + writeBenchFile(t, "file", content) }
	for words, mention := range map[string]string{
		"topic list -X sasl.password:" + secretStem: "KEY=VALUE",
		"topic list -X acks=1":                      "for a producer",
		"topic list --client-config absent":         "no such file",
		"topic list --client-config" + file("ssl.keystore.key=-----BEGIN PRIVATE KEY-----\n"+secretStem): "backslash",
		"topic list --client-config" + file("sasl.pasword="+secretStem):                                  `"sasl.password"`,
		"topic list --client-config" + file("bootstrap.servers=nowhere"):                                 "HOST:PORT",
		"broker list -X sasl.password=" + secretStem:                                                     "security.protocol",
		"user create":                                                          "name a user",
		"user create a --mechanism PLAIN":                                      "SCRAM-SHA-256",
		"user create a --iterations 100":                                       "from 4096",
		"user create a --password-file" + file("\r\n"):                         "empty",
		"user create a --password-file" + file(secretStem+"\n"+secretStem):     "one line",
		"user create a --password-file" + file(strings.Repeat("hunter2", 400)): "1024 bytes",
		"acl add --topic t --producer":                                         "--principal",
		"acl add --principal a --producer":                                     "name a resource",
		"acl add --principal a --topic t":                                      "--operation",
		"acl add --principal user:a --topic t --producer":                      "User:NAME",
		"acl add --principal a --topic t* --producer":                          "--prefixed",
		"acl add --principal a --topic t --producer --deny":                    "--deny needs",
		"acl add --principal a --topic t --group g --producer":                 "no operation",
		"acl add --principal a --group g --operation write":                    "for a GROUP",
		"acl add --principal a --topic t --producer --host example":            "IP address",
		"acl remove --all":                                                     "--principal",
		"acl remove --all --principal a --topic t":                             "cannot go with",
	} {
		status, _, stderr := runWords(t.Context(), words, "--bootstrap", silentListener(t).String())
		if status != exitUsage || !strings.Contains(stderr, mention) || strings.Contains(stderr, secretStem) {
			t.Errorf("%s: status %d and %q, want %q", words, status, stderr, mention)
		}
	}
	expectOneLine(t, exitUsage, "give it as --bootstrap", "bench run --client-config"+file("bootstrap.servers="+silentListener(t).String()))
}
