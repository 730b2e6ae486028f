package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/millrace/millrace/core/certs/certstest"
	"github.com/millrace/millrace/core/settings"
)

var quiet = slog.New(slog.DiscardHandler)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func content(path string) string { return string(must(os.ReadFile(path))) }

func write(t *testing.T, path, content string) string {
	if path == "" {
		path = filepath.Join(t.TempDir(), "store")
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// ssl takes names, without their "ssl.", and values in turn.
func ssl(pairs ...string) settings.TLS {
	given := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		given["ssl."+pairs[i]] = pairs[i+1]
	}
	return must(settings.ParseBroker(given)).TLS(settings.Listener{})
}

func TestStoresAreReadInEveryForm(t *testing.T) {
	ca := certstest.NewAuthority(t, "ca")
	id := ca.Issue("broker")
	both, trusted := content(id.File), content(ca.File)
	key, chain, _ := strings.Cut(both, "-----END PRIVATE KEY-----")
	key += "-----END PRIVATE KEY-----"
	oneLine := func(text string) string { return strings.ReplaceAll(text, "\n", " ") }
	forms := map[string]settings.TLS{
		"text": ssl("keystore.key", oneLine(key), "keystore.certificate.chain", strings.ReplaceAll(chain, "\n", ""), "truststore.certificates", oneLine(trusted)),
	}
	for name, encoder := range map[string]*pkcs12.Encoder{"PKCS12": pkcs12.Modern2023, "old PKCS12": pkcs12.LegacyDES} {
		forms[name] = ssl(
			"keystore.location", write(t, "", string(must(encoder.Encode(id.Certificate.PrivateKey, id.Certificate.Leaf, nil, "one")))), "keystore.password", "one",
			"truststore.location", write(t, "", string(must(encoder.EncodeTrustStore([]*x509.Certificate{ca.Own.Leaf}, "two")))), "truststore.password", "two")
	}
	for name, save := range map[string]func(string) string{
		"PEM": strings.Clone, "CRLF": strings.NewReplacer("\n", " \r\n  ").Replace, "BOM": func(text string) string { return "\ufeff" + text },
		"UTF-16": func(text string) string {
			return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
		},
	} {
		forms[name] = ssl("keystore.location", write(t, "", save(chain+key)), "truststore.location", write(t, "", save("Bag Attributes\n"+trusted)))
	}
	for name, given := range forms {
		keeper, err := Open("SSL", given, quiet)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if config := keeper.Config(); !config.Certificates[0].Leaf.Equal(id.Certificate.Leaf) || !config.ClientCAs.Equal(ca.Client().RootCAs) {
			t.Errorf("%s gave other certificates", name)
		}
	}
}

func TestABadStoreIsNamedWithoutItsSecrets(t *testing.T) {
	ca := certstest.NewAuthority(t, "ca")
	id := ca.Issue("broker")
	both := content(id.File)
	key, _, _ := strings.Cut(both, "-----BEGIN CERTIFICATE")
	locked := write(t, "", string(must(pkcs12.Modern2023.Encode(id.Certificate.PrivateKey, id.Certificate.Leaf, nil, "right"))))
	expired := ca.Issue("old", func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) })
	file := func(content string) settings.TLS { return ssl("keystore.location", write(t, "", content)) }
	for want, given := range map[string]settings.TLS{
		"needs ssl.keystore.location":     ssl(),
		"needs ssl.truststore.location":   ssl("keystore.location", id.File, "client.auth", "required"),
		"no such file":                    ssl("keystore.location", id.File+".missing"),
		"not a regular file":              ssl("keystore.location", t.TempDir()),
		"must be a file's name":           ssl("keystore.location", both),
		"both as a location and as PEM":   ssl("keystore.location", id.File, "keystore.key", key),
		"ssl.keystore.password is wrong":  ssl("keystore.location", locked, "keystore.password", "hunter2"),
		"holds no certificate":            ssl("keystore.location", id.File, "truststore.certificates", key),
		"openssl pkcs12 -nokeys":          ssl("keystore.location", id.File, "truststore.location", locked, "truststore.password", "right"),
		"no suite for any":                ssl("keystore.location", id.File, "enabled.protocols", "TLSv1.3", "cipher.suites", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"),
		"expired on":                      ssl("keystore.location", expired.File),
		"keytool":                         file(jksMagic + "rest"),
		"not PEM":                         file("hunter2"),
		"cut short":                       file(both[:len(both)-40]),
		"is damaged":                      file(strings.Replace(both, "\nM", "\n!", 1)),
		"both the private key and its":    file(key),
		"private key does not match":      file(key + content(ca.File)),
		"larger than the limit of 419430": file(strings.Repeat("x", maxStoreBytes+1)),
	} {
		_, err := Open("SSL", given, quiet)
		if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, "listener SSL") || strings.Contains(text, "hunter2") || strings.Contains(text, key[90:110]) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestRenewalIsFollowedAndAMistakeInItIsSurvived(t *testing.T) {
	ca, next := certstest.NewAuthority(t, "ca"), certstest.NewAuthority(t, "next")
	first, second := ca.Issue("first"), next.Issue("second")
	var log bytes.Buffer
	keeper := must(Open("SSL", ssl("keystore.location", first.File, "truststore.location", ca.File), slog.New(slog.NewTextHandler(&log, nil))))
	want := func(name string, warnings int) {
		t.Helper()
		keeper.Config()
		if got := keeper.Config().Certificates[0].Leaf.Subject.CommonName; got != name || strings.Count(log.String(), "WARN") != warnings {
			t.Fatalf("serving %s, want %s and %d warnings in:\n%s", got, name, warnings, &log)
		}
	}
	write(t, first.File, content(second.File)[:300])
	want("first", 1)
	_ = os.Remove(first.File)
	want("first", 2)
	write(t, first.File, content(second.File))
	want("second", 2)
	if write(t, ca.File, content(next.File)); !keeper.Config().ClientCAs.Equal(next.Client().RootCAs) {
		t.Error("the old authority is still trusted")
	}
}

func TestVersionsFollowTheSettings(t *testing.T) {
	file := certstest.NewAuthority(t, "ca").Issue("broker").File
	for _, c := range []struct {
		name, value string
		least, most uint16
	}{
		{"protocol", "TLSv1.2", tls.VersionTLS12, tls.VersionTLS13},
		{"enabled.protocols", "TLSv1.3", tls.VersionTLS13, tls.VersionTLS13},
		{"enabled.protocols", "TLSv1.2,TLSv1.1,TLSv1", tls.VersionTLS12, tls.VersionTLS12},
		{"cipher.suites", "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", tls.VersionTLS12, tls.VersionTLS12},
		{"cipher.suites", "TLS_AES_128_GCM_SHA256,TLS_AES_256_GCM_SHA384,TLS_CHACHA20_POLY1305_SHA256", tls.VersionTLS13, tls.VersionTLS13},
	} {
		if config := must(Open("SSL", ssl("keystore.location", file, c.name, c.value), quiet)).Config(); config.MinVersion != c.least || config.MaxVersion != c.most {
			t.Errorf("%s=%s gave %x to %x", c.name, c.value, config.MinVersion, config.MaxVersion)
		}
	}
}

func TestOnlyABrokersCertificateMakesAPeer(t *testing.T) {
	shared, apart := certstest.NewAuthority(t, "shared"), certstest.NewAuthority(t, "apart")
	clients := []*Keeper{must(Open("SSL", ssl("keystore.location", shared.Issue("broker").File, "truststore.location", shared.File), quiet))}
	for _, c := range []struct {
		ca                  *certstest.Authority
		ownTrust            bool
		own, subjects, peer string
		want                bool
	}{
		{shared, false, "broker", "", "broker", true},
		{shared, false, "broker", "", "alice", false},
		{shared, false, "", "", "", false},
		{shared, false, "broker-1", "CN = broker-*", "broker-2", true},
		{shared, false, "broker-1", "CN=broker-*", "not-broker-2", false},
		{shared, false, "broker-1", "CN=broker-*,O=Example", "broker-2,O=Example", false},
		{shared, true, "broker-1", "", "alice", false},
		{apart, true, "broker-1", "", "broker-2", true},
		{apart, true, "broker-1", "CN=broker-3", "broker-2", false},
		{apart, false, "broker-1", "", "broker-2", false},
	} {
		given := ssl("keystore.location", c.ca.Issue(c.own).File, "truststore.location", c.ca.File)
		given.OwnTrust = c.ownTrust
		peers := must(OpenPeers("CONTROLLER", given, strings.FieldsFunc(c.subjects, func(r rune) bool { return r == ';' }), clients, quiet))
		state := tls.ConnectionState{PeerCertificates: []*x509.Certificate{c.ca.Issue(c.peer).Certificate.Leaf}}
		for _, config := range []*tls.Config{peers.Server(), peers.Client("localhost:1")} {
			if err := config.VerifyConnection(state); (err == nil) != c.want {
				t.Errorf("%q with subjects %q and own trust %t takes %q: %v", c.own, c.subjects, c.ownTrust, c.peer, err)
			}
		}
	}
}

func TestADialledPeerMustBeTrustedAndNameItsHost(t *testing.T) {
	ca := certstest.NewAuthority(t, "ca")
	own := ca.Issue("broker")
	for _, c := range []struct {
		algorithm, address string
		shown              certstest.Identity
		want               bool
	}{
		{"https", "127.0.0.1:1", own, true},
		{"https", "elsewhere.test:1", own, false},
		{"", "elsewhere.test:1", own, true},
		{"", "127.0.0.1:1", certstest.NewAuthority(t, "ca").Issue("broker"), false},
	} {
		peers := must(OpenPeers("CONTROLLER", ssl("keystore.location", own.File, "truststore.location", ca.File, "endpoint.identification.algorithm", c.algorithm), nil, nil, quiet))
		if err := peers.Client(c.address).VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{c.shown.Certificate.Leaf}}); (err == nil) != c.want {
			t.Errorf("%q at %s: %v", c.algorithm, c.address, err)
		}
	}
	serverOnly := ca.Issue("broker", func(c *x509.Certificate) { c.ExtKeyUsage = c.ExtKeyUsage[:1] })
	if _, err := OpenPeers("CONTROLLER", ssl("keystore.location", serverOnly.File, "truststore.location", ca.File), nil, nil, quiet); !strings.Contains(fmt.Sprint(err), "clientAuth") {
		t.Errorf("a certificate for servers only gave %v", err)
	}
}
