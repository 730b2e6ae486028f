package clientprops

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"software.sslmate.com/src/go-pkcs12"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// identity is a self-signed certificate, and its files in every format.
type identity struct {
	certificate tls.Certificate
	pool        *x509.CertPool
	dir         string
}

func newIdentity(t *testing.T, addresses ...net.IP) identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: addresses, IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	leaf := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))))
	id := identity{tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key}, x509.NewCertPool(), t.TempDir()}
	id.pool.AddCert(leaf)
	chain := certificatesPEM([]*x509.Certificate{leaf})
	private := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})
	for name, content := range map[string][]byte{
		"cert.pem": chain, "key.pem": private, "both.pem": append(private, chain...), "old.jks": []byte(jksMagic + "rest"),
		"keys.p12":  must(pkcs12.Modern.Encode(key, leaf, nil, "hunter2")),
		"trust.p12": must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{leaf}, "hunter2")),
	} {
		if err := os.WriteFile(filepath.Join(id.dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return id
}

// secured takes properties separated by "|".
func secured(properties string) (Config, error) {
	config := Defaults()
	for property := range strings.SplitSeq(properties, "|") {
		name, value, _ := strings.Cut(property, "=")
		if err := config.Set(name, value); err != nil {
			return config, err
		}
	}
	return config, config.Validate()
}

func ping(t *testing.T, config Config, cluster *kfake.Cluster) error {
	client := must(kgo.NewClient(append(config.CommonOptions(), kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.RequestRetries(0))...))
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	return client.Ping(ctx)
}

func TestBrokersAcceptTheRightCredentialsOnly(t *testing.T) {
	server, nameless, client := newIdentity(t, net.IPv4(127, 0, 0, 1)), newIdentity(t), newIdentity(t)
	start := func(options ...kfake.Opt) *kfake.Cluster {
		cluster := kfake.MustCluster(append(options, kfake.NumBrokers(1))...)
		t.Cleanup(cluster.Close)
		return cluster
	}
	serving := func(id identity) *tls.Config { return &tls.Config{Certificates: []tls.Certificate{id.certificate}} }
	demanding, older := serving(server), serving(server)
	demanding.ClientAuth, demanding.ClientCAs, older.MaxVersion = tls.RequireAndVerifyClientCert, client.pool, tls.VersionTLS12
	users := []kfake.Opt{
		kfake.EnableSASL(), kfake.Superuser("PLAIN", "alice", `hunter2 "x"`),
		kfake.Superuser("SCRAM-SHA-256", "bob", "hunter2"), kfake.Superuser("SCRAM-SHA-512", "carol", "hunter2"),
	}
	encrypted, misnamed, mutual := start(kfake.TLS(older)), start(kfake.TLS(serving(nameless))), start(kfake.TLS(demanding))
	login, both := start(users...), start(append(users, kfake.TLS(serving(server)))...)

	oneLine := strings.ReplaceAll(string(must(os.ReadFile(server.dir+"/cert.pem"))), "\n", " ")
	trust := "security.protocol=ssl|ssl.truststore.location=" + server.dir + "/cert.pem"
	for _, c := range []struct {
		cluster    *kfake.Cluster
		accepted   bool
		properties string
	}{
		{encrypted, true, trust},
		{encrypted, true, "security.protocol=SSL|ssl.truststore.certificates=" + oneLine},
		{encrypted, true, "security.protocol=SSL|ssl.truststore.password=hunter2|ssl.truststore.location=" + server.dir + "/trust.p12"},
		{encrypted, false, "security.protocol=SSL"},
		{encrypted, false, trust + "|ssl.enabled.protocols=TLSv1.3"},
		{misnamed, false, "security.protocol=SSL|ssl.ca.location=" + nameless.dir + "/cert.pem"},
		{misnamed, true, "security.protocol=SSL|ssl.endpoint.identification.algorithm=|ssl.ca.location=" + nameless.dir + "/cert.pem"},
		{misnamed, false, trust + "|ssl.endpoint.identification.algorithm="},
		{mutual, false, trust},
		{mutual, true, trust + "|ssl.keystore.location=" + client.dir + "/both.pem"},
		{mutual, true, trust + "|ssl.keystore.password=hunter2|ssl.keystore.location=" + client.dir + "/keys.p12"},
		{mutual, true, trust + "|ssl.certificate.location=" + client.dir + "/cert.pem|ssl.key.location=" + client.dir + "/key.pem"},
		{login, true, `security.protocol=SASL_PLAINTEXT|sasl.mechanism=PLAIN|sasl.jaas.config=` +
			`org.apache.kafka.common.security.plain.PlainLoginModule required username='alice' password="hunter2 \"x\"";`},
		{login, true, "security.protocol=SASL_PLAINTEXT|sasl.mechanism=SCRAM-SHA-256|sasl.username=bob|sasl.password=hunter2"},
		{login, false, "security.protocol=SASL_PLAINTEXT|sasl.mechanism=SCRAM-SHA-256|sasl.username=bob|sasl.password=other"},
		{both, true, trust + "|security.protocol=SASL_SSL|sasl.mechanisms=scram-sha-512|sasl.username=carol|sasl.password=hunter2"},
	} {
		config, err := secured(c.properties)
		if err != nil {
			t.Fatalf("%s: %v", c.properties, err)
		}
		public := fmt.Sprint(config.Values())
		if strings.Contains(public, "hunter2") || strings.Contains(public, "ssl.") || strings.Contains(public, "sasl.username") {
			t.Errorf("%s: the public values are %s", c.properties, public)
		}
		// What another host is given must work, and fail, in the same way.
		elsewhere := Defaults()
		for _, values := range []map[string]string{config.Values(), must(config.Security.PrivateValues())} {
			for name, value := range values {
				if err := elsewhere.Set(name, value); err != nil {
					t.Fatal(err)
				}
			}
		}
		if here, there := ping(t, config, c.cluster), ping(t, elsewhere, c.cluster); (here == nil) != c.accepted || (there == nil) != c.accepted {
			t.Errorf("%s: got %v here and %v elsewhere", c.properties, here, there)
		}
	}
}

func TestSecurityMistakesAreNamedWithoutSecrets(t *testing.T) {
	dir := newIdentity(t).dir
	for properties, want := range map[string]string{
		"security.protocol=TLS":                                                        "want one of PLAINTEXT, SSL",
		"sasl.mechanism=GSSAPI":                                                        "want one of PLAIN",
		"sasl.pasword=hunter2":                                                         `did you mean "sasl.password"`,
		"sasl.password=hunter2":                                                        "need security.protocol",
		"ssl.ca.location=" + dir + "/cert.pem":                                         "need security.protocol",
		"security.protocol=SASL_SSL":                                                   "needs a sasl.mechanism",
		"security.protocol=SASL_SSL|sasl.mechanism=PLAIN":                              "needs sasl.jaas.config",
		`sasl.jaas.config=a.PlainLoginModule required password="hunter2";`:             "required username=",
		"ssl.ca.location=" + dir + "/absent":                                           "no such file",
		"security.protocol=SSL|ssl.ca.location=" + dir + "/key.pem":                    "holds no certificate",
		"security.protocol=SSL|ssl.key.location=" + dir + "/key.pem":                   "a certificate and its key",
		"security.protocol=SSL|ssl.truststore.location=" + dir + "/old.jks":            "keytool",
		"security.protocol=SSL|ssl.keystore.location=" + dir + "/keys.p12":             "password incorrect",
		"security.protocol=SSL|ssl.keystore.key=-----BEGIN ENCRYPTED PRIVATE KEY-----": "encrypted PEM key",
	} {
		if _, err := secured(properties); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", properties, err, want)
		}
	}
}
