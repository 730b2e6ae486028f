//go:build interop

package interop

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/experiments/target"
	"github.com/millrace/millrace/experiments/target/authority"
)

// The listeners of every secured broker.
const (
	saslSSL       = "SASL_SSL"
	saslPlaintext = "SASL_PLAINTEXT"
	tlsOnly       = "SSL"
	mutualTLS     = "MUTUAL"
)

// Every password begins with this, which must be in no broker's log.
const passwordStem = "hunter2"

// attempt is one client's way in, and the topic that it writes and reads.
type attempt struct {
	name, listener            string
	mechanism, user, password string
	trust                     string // the authority's file, if not the cluster's
	identity                  authority.Identity
	topic                     string
	want                      outcome
}

// outcome has a regular expression for each client's account of it.
type outcome struct{ java, librdkafka, franzGo string }

var (
	served        = outcome{"^read from java$", "^read from librdkafka$", "^read from franz-go$"}
	badPassword   = outcome{"SaslAuthenticationException", "_AUTHENTICATION", "SASL_AUTHENTICATION_FAILED"}
	badBroker     = outcome{"SslAuthenticationException", "certificate verify failed", "unknown authority"}
	badClient     = outcome{"SslAuthenticationException", "alert (certificate required|unknown ca|bad certificate)", "remote error: tls: .*certificate"}
	notAuthorised = outcome{"TopicAuthorizationException", "TOPIC_AUTHORIZATION_FAILED", "TOPIC_AUTHORIZATION_FAILED"}
)

// secured is three brokers with ACLs, peer TLS, and a listener for each way in.
type secured struct {
	trust     string
	bootstrap map[string]string // by listener
	admin     string            // the properties file of the super user
	logs      []string
}

func startSecured(t *testing.T, ca *authority.Authority) *secured {
	identity, err := ca.Issue("broker", "127.0.0.1")
	must(t, err)
	var ports target.Ports
	t.Cleanup(ports.Release)
	launches, err := target.PlanCluster(target.Launch{Executable: installed("millrace"), Config: propertiesFile(t, map[string]string{
		"listener.security.protocol.map":       "MUTUAL:SSL",
		"listener.name.mutual.ssl.client.auth": "required",
		"security.inter.broker.protocol":       "SSL",
		"ssl.keystore.location":                identity.Both,
		"ssl.truststore.location":              ca.File,
		"sasl.initial.user":                    "admin",
		"sasl.initial.password":                passwordStem + "-admin",
		"authorizer.class.name":                "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":                          "User:admin",
		"default.replication.factor":           "3",
		"group.initial.rebalance.delay.ms":     "0",
	})}, t.TempDir(), 3, &ports)
	must(t, err)
	s, addresses := &secured{trust: ca.File, bootstrap: map[string]string{}}, map[string][]string{}
	for i := range launches {
		var listeners []string
		for _, name := range []string{saslSSL, saslPlaintext, tlsOnly, mutualTLS} {
			address, err := ports.Reserve()
			must(t, err)
			listeners, addresses[name] = append(listeners, name+"://"+address), append(addresses[name], address)
			s.bootstrap[name] = strings.Join(addresses[name], ",")
		}
		log := newLog(t, fmt.Sprintf("broker-%d.log", i+1))
		launches[i].Listen, launches[i].Log, s.logs = strings.Join(listeners, ","), log, append(s.logs, log.Name())
	}
	brokers, err := target.StartAll(t.Context(), launches)
	must(t, err)
	t.Cleanup(func() { must(t, target.StopAll(brokers)) })
	s.admin = propertiesFile(t, s.javaProperties(attempt{listener: saslSSL, mechanism: "SCRAM-SHA-512", user: "admin", password: passwordStem + "-admin"}))
	return s
}

func propertiesFile(t *testing.T, properties map[string]string) string {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if properties[name] != "" {
			fmt.Fprintf(&lines, "%s=%s\n", name, properties[name])
		}
	}
	return tempFile(t, lines.String())
}

// trustOf is empty for an attempt without TLS.
func (s *secured) trustOf(a attempt) string {
	if a.listener == saslPlaintext {
		return ""
	}
	return cmp.Or(a.trust, s.trust)
}

func (s *secured) commonProperties(a attempt) map[string]string {
	return map[string]string{
		"bootstrap.servers": s.bootstrap[a.listener], "security.protocol": strings.Replace(a.listener, mutualTLS, tlsOnly, 1), "sasl.mechanism": a.mechanism,
	}
}

func (s *secured) javaProperties(a attempt) map[string]string {
	properties := s.commonProperties(a)
	for store, file := range map[string]string{"ssl.truststore": s.trustOf(a), "ssl.keystore": a.identity.Both} {
		if file != "" {
			properties[store+".location"], properties[store+".type"] = file, "PEM"
		}
	}
	if module := "scram.ScramLoginModule"; a.user != "" {
		if a.mechanism == "PLAIN" {
			module = "plain.PlainLoginModule"
		}
		properties["sasl.jaas.config"] = fmt.Sprintf("org.apache.kafka.common.security.%s required username=%q password=%q;", module, a.user, a.password)
	}
	return properties
}

func (s *secured) librdkafkaProperties(a attempt) map[string]string {
	properties := s.commonProperties(a)
	maps.Copy(properties, map[string]string{
		"ssl.ca.location": s.trustOf(a), "ssl.certificate.location": a.identity.Certificate, "ssl.key.location": a.identity.Key,
		"sasl.username": a.user, "sasl.password": a.password,
	})
	return properties
}

// millrace runs a client command as the super user, with the file that Kafka's tools read.
func (s *secured) millrace(t *testing.T, input, args string) printed {
	t.Helper()
	output, err := run(t.Context(), input, slices.Concat([]string{installed("millrace")}, strings.Fields(args), []string{"--client-config", s.admin}))
	must(t, err)
	return squeezed(output)
}

// attempts has each principal's own topic, so that being served shows who the broker took it for.
func attempts(t *testing.T, ca *authority.Authority) []attempt {
	other, err := authority.New(t.TempDir(), "other")
	must(t, err)
	carol, err := ca.Issue("carol")
	must(t, err)
	impostor, err := other.Issue("carol")
	must(t, err)
	all := []attempt{
		{name: "TLS", listener: tlsOnly, topic: "public", want: served},
		{name: "TLS, another's topic", listener: tlsOnly, topic: "carol", want: notAuthorised},
		{name: "TLS, untrusted broker", listener: tlsOnly, trust: other.File, topic: "public", want: badBroker},
		{name: "mutual TLS", listener: mutualTLS, identity: carol, topic: "carol", want: served},
		{name: "mutual TLS, another's topic", listener: mutualTLS, identity: carol, topic: "public", want: notAuthorised},
		{name: "mutual TLS, no certificate", listener: mutualTLS, topic: "carol", want: badClient},
		{name: "mutual TLS, untrusted certificate", listener: mutualTLS, identity: impostor, topic: "carol", want: badClient},
		{name: "SCRAM without TLS", listener: saslPlaintext, mechanism: "SCRAM-SHA-256", user: "dave", password: passwordStem + "-dave", topic: "dave", want: served},
	}
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		user := strings.ToLower(mechanism)
		right := attempt{name: mechanism, listener: saslSSL, mechanism: mechanism, user: user, password: passwordStem + "-" + user, topic: user, want: served}
		wrong, unknown, straying := right, right, right
		wrong.name, wrong.password, wrong.want = mechanism+", wrong password", passwordStem+"-admin", badPassword
		unknown.name, unknown.user, unknown.want = mechanism+", unknown user", "nobody", badPassword
		straying.name, straying.topic, straying.want = mechanism+", another's topic", "public", notAuthorised
		all = append(all, right, wrong, unknown, straying)
	}
	return all
}

func TestSecurity(t *testing.T) {
	ca, err := authority.New(t.TempDir(), "cluster")
	must(t, err)
	s, all := startSecured(t, ca), attempts(t, ca)
	for _, a := range all {
		if a.want != served {
			continue
		}
		principal := cmp.Or(a.user, map[string]string{tlsOnly: "ANONYMOUS", mutualTLS: "CN=carol"}[a.listener])
		if a.user != "" {
			s.millrace(t, a.password, "user create "+a.user)
		}
		s.millrace(t, "", fmt.Sprintf("acl add --principal %s --producer --consumer --prefixed --topic %s --group %[2]s", principal, a.topic))
		s.millrace(t, "", "topic create "+a.topic)
	}

	t.Run("clients", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T){
			"java": func(t *testing.T) {
				judge(t, all, drive(t, java("Secured"), all, s.javaProperties), func(o outcome) string { return o.java })
			},
			"librdkafka": func(t *testing.T) {
				judge(t, all, drive(t, python("secured.py"), all, s.librdkafkaProperties), func(o outcome) string { return o.librdkafka })
			},
			"franz-go": func(t *testing.T) {
				var lines []string
				for _, a := range all {
					lines = append(lines, s.tryFranzGo(t, a))
				}
				judge(t, all, lines, func(o outcome) string { return o.franzGo })
			},
			"Kafka's tools": s.testTools,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		}
	})

	for _, a := range all {
		if a.want == served { // So nothing that was refused was stored.
			if got := slices.Sorted(strings.Lines(string(s.millrace(t, "", "consume --to-end "+a.topic)))); strings.Join(got, "") != "from franz-go\nfrom java\nfrom librdkafka\n" {
				t.Errorf("topic %s holds %q", a.topic, got)
			}
		}
	}
	for _, path := range s.logs {
		if log, err := os.ReadFile(path); err != nil || len(log) == 0 || strings.Contains(string(log), passwordStem) {
			t.Errorf("%s is empty, or holds a password (%v)", path, err)
		}
	}
}

// drive returns a driver's line for each attempt.
func drive(t *testing.T, driver []string, all []attempt, properties func(attempt) map[string]string) []string {
	for _, a := range all {
		driver = append(driver, propertiesFile(t, properties(a)), a.topic)
	}
	output, err := run(t.Context(), "", driver)
	must(t, err)
	return strings.Split(strings.TrimSpace(output), "\n")
}

func judge(t *testing.T, all []attempt, lines []string, pattern func(outcome) string) {
	if len(lines) != len(all) {
		t.Fatalf("%d lines for %d attempts: %q", len(lines), len(all), lines)
	}
	for i, a := range all {
		if t.Logf("%-36s %.150s", a.name, lines[i]); !regexp.MustCompile(pattern(a.want)).MatchString(lines[i]) {
			t.Errorf("%s: got %q, want %q", a.name, lines[i], pattern(a.want))
		}
	}
}
