package settings

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

func TestAListenersOwnLoginSettingsWin(t *testing.T) {
	b, err := ParseBroker(map[string]string{
		"super.users": " User:CN=a,O=b ; User:c;", "connections.max.reauth.ms": "1000", "sasl.jaas.config": `PlainLoginModule required user_all=p;`,
		"listener.name.inside.sasl.enabled.mechanisms":                 "plain, PLAIN",
		"listener.name.inside.scram-sha-512.connections.max.reauth.ms": "2000",
		"listener.name.inside.scram-sha-512.sasl.jaas.config":          "org.apache.kafka.common.security.scram.ScramLoginModule required;",
		"listener.name.INSIDE.plain.sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required
			username="u" password="user_no=1" user_a = "x\"; y" "user_b c"='z' ;`,
	})
	if err != nil {
		t.Fatal(err)
	}
	inside, other := b.LoginOn("INSIDE"), b.LoginOn("OTHER")
	got := fmt.Sprintf("%q %v %v %v %v %v", b.Policy.SuperUsers, inside.Mechanisms, inside.Lifetime("PLAIN"), inside.Lifetime("SCRAM-SHA-512"), other.Mechanisms, other.Lifetime("SCRAM-SHA-512"))
	if want := `["User:CN=a,O=b" "User:c"] [PLAIN] 1s 2s [PLAIN SCRAM-SHA-256 SCRAM-SHA-512] 1s`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if !maps.Equal(inside.Passwords, map[string]Secret{"a": `x"; y`, "b c": "z"}) || !maps.Equal(other.Passwords, map[string]Secret{"all": "p"}) {
		t.Errorf("the listeners have the users %v and %v, or other passwords", inside.Passwords, other.Passwords)
	}
}

func TestAMistakeInAccessSettingsIsNamedWithoutItsSecret(t *testing.T) {
	for _, test := range [][2]string{
		{"sasl.enabled.mechanisms", "PLAIN,GSSAPI"}, {"sasl.enabled.mechanisms", ""}, {"super.users", "admin"}, {"super.users", "User:a, User:b"},
		{"authorizer.class.name", "com.example.Own"}, {"listener.name.a.ssl.principal.mapping.rules", "RULE:("},
		{"sasl.jaas.config", `PlainLoginModule required user_a="hunter2"`}, {"sasl.jaas.config", `PlainLoginModule required user_a="" user_b="hunter2";`},
		{"listener.name.a.plain.sasl.server.callback.handler.class", "com.example.Own"},
	} {
		if _, err := ParseBroker(map[string]string{test[0]: test[1]}); err == nil || !strings.Contains(err.Error(), strings.TrimPrefix(test[0], "listener.name.a.")) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s=%s gave %v", test[0], test[1], err)
		}
	}
}
