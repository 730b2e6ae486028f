package settings

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func mustParse(t *testing.T, lines string) *Broker {
	t.Helper()
	b, err := parseLines(lines)
	if err != nil {
		t.Fatalf("%s: %v", lines, err)
	}
	return b
}

func TestListenKeepsOrNamesTheSecurity(t *testing.T) {
	for _, c := range [][3]string{
		{"", "h:1", "[{PLAINTEXT PLAINTEXT h:1 :0}] []"},
		{"", "ssl://h:1,SASL_SSL://h:2", "[{SSL SSL h:1 :0} {SASL_SSL SASL_SSL h:2 :0}] []"},
		{"listener.security.protocol.map=PLAINTEXT:SSL", "h:1", "[{PLAINTEXT SSL h:1 :0}] []"},
		{"advertised.listeners=SSL://out:9", "h:1", "[{SSL SSL h:1 out:9}] []"},
		{"listeners=SSL://:9 advertised.listeners=SSL://out:9", "h:1", "[{SSL SSL h:1 :0}] []"},
		{"listeners=SASL_SSL://:8,PLAINTEXT://:9", "h:1", "[{SASL_SSL SASL_SSL h:1 :0}] [listener PLAINTEXT is not served"},
		{"", "TLS://h:1", "listener TLS has no security protocol"},
		{"", "h:1,h:2", "both listener PLAINTEXT"},
		{"", " ", "must be HOST:PORT"},
	} {
		b := mustParse(t, c[0])
		err := b.ListenOn(c[1])
		if got := fmt.Sprint(b.Listeners, b.Warnings, err); !strings.Contains(got, c[2]) {
			t.Errorf("%s with %s gave %s", c[0], c[1], got)
		}
	}
}

func TestPeersAndHTTPAreAsSafeAsAnySettingAsks(t *testing.T) {
	for _, c := range [][4]string{
		{"", "h:1", "PLAINTEXT <nil>", "PLAINTEXT"},
		{"listeners=PLAINTEXT://:1,SSL://:2", "SSL://h:1", "SSL <nil>", "SSL"},
		{"listeners=SASL_SSL://:1,SSL://:2 security.inter.broker.protocol=SASL_SSL", "h:1", "SSL <nil>", "SASL_SSL"},
		{"listeners=SASL_PLAINTEXT://:1,SSL://:2 listener.security.protocol.map=CONTROLLER:SSL", "h:1", "SSL <nil>", "SASL_PLAINTEXT"},
		{"listeners=SASL_PLAINTEXT://:1,SSL://:2 ssl.client.auth=required inter.broker.listener.name=SSL", "PLAINTEXT://h:1", "SSL <nil>", "SSL"},
		{"listeners=SSL://:1 http.listener.name=plaintext security.inter.broker.protocol=SASL_PLAINTEXT", "h:1", "only by mutual TLS", "PLAINTEXT"},
	} {
		b := mustParse(t, c[0])
		peers, err := b.PeerListener(c[1])
		if web, _ := b.HTTPListener(); !strings.Contains(fmt.Sprintln(peers.Protocol, err), c[2]) || string(web.Protocol) != c[3] {
			t.Errorf("%s: peers %s (%v), HTTP %s", c[0], peers.Protocol, err, web.Protocol)
		}
	}
}

func TestAListenersOwnSettingsWin(t *testing.T) {
	b := mustParse(t, "listeners=SSL://:1,SASL_SSL://:2 ssl.client.auth=REQUIRED ssl.keystore.key=k listener.name.SSL.ssl.keystore.location=own")
	own, general := b.TLS(b.Listeners[0]), b.TLS(b.Listeners[1])
	if own.Keys != (Store{Location: "own"}) || own.ClientAuth != CertificateRequired || general.Keys != (Store{Key: "k"}) || general.ClientAuth != CertificateNotAsked {
		t.Errorf("got %+v and %+v", own, general)
	}
}

func TestNoSecuritySettingIsIgnoredSilently(t *testing.T) {
	for lines, want := range map[string]string{
		"ssl.client.auth=required":                                      "no effect, since no listener that they apply to uses TLS: ssl.client.auth",
		"listeners=SSL://:1 listener.name.sll.ssl.client.auth=required": "uses TLS: listener.name.sll.ssl.client.auth",
		"listeners=SASL_SSL://:1 ssl.client.auth=required":              "set listener.name.sasl_ssl.ssl.client.auth",
		"listeners=SSL://:1 peer.certificate.subjects=CN=a":             "uses TLS: peer.certificate.subjects",
		"ssl.provider=x":                                                      "security setting ssl.provider has no meaning",
		"ssl.client.authentication=required":                                  "unknown setting",
		"listener.name.a.ssl.client.aut=required":                             `did you mean "ssl.client.auth"`,
		"listener.name.a.ssl.client.auth=yes":                                 "one of none, requested, required",
		"listener.name.a.ssl.engine.factory.class=com.example.Mine":           "cannot run it",
		"ssl.enabled.protocols=TLSv1.1":                                       "TLSv1.2, TLSv1.3 or both",
		"ssl.cipher.suites=TLS_AES_256_GCM_SHA384":                            "all or none",
		"listeners=A://:1 listener.security.protocol.map=A:TLS":               "the protocols are",
		"listeners=A://:1 listener.security.protocol.map=B:SSL":               "listener A has no security protocol",
		"config.providers=file ssl.keystore.password=${file:/secrets:broker}": "give the value itself",
	} {
		b, err := parseLines(lines)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(b.Warnings, b.UnusedSecurity(Listener{}, b.Listeners))
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gave %s", lines, got)
		}
	}
}

func TestSecretsAreNeverShown(t *testing.T) {
	var shown []byte
	for _, name := range []string{"ssl.key.password", "ssl.keystore.password", "ssl.truststore.password", "ssl.keystore.key", "listener.name.ssl.ssl.keystore.password"} {
		b := mustParse(t, "listeners=SSL://:1 "+name+"=hunter2")
		encoded, _ := json.Marshal(b.TLS(b.Listeners[0]))
		shown = fmt.Appendf(shown, "%+v %#[1]v %s %v %v %v", b.TLS(b.Listeners[0]), encoded, b.Describe(), b.UnusedSecurity(Listener{}, nil), CheckLive(name, "hunter2"))
	}
	_, err := parseLines("ssl.keystore.key=-----BEGIN +hunter2 -----END")
	if shown = fmt.Append(shown, err); strings.Contains(string(shown), "hunter2") || err == nil {
		t.Errorf("shown: %s", shown)
	}
}
