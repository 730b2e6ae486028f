package clientprops

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/millrace/millrace/bench/yamlfile"
)

// The values of security.protocol and sasl.mechanism.
const (
	protocolPlaintext     = "PLAINTEXT"
	protocolSSL           = "SSL"
	protocolSASLPlaintext = "SASL_PLAINTEXT"
	protocolSASLSSL       = "SASL_SSL"

	mechanismPlain    = "PLAIN"
	mechanismScram256 = "SCRAM-SHA-256"
	mechanismScram512 = "SCRAM-SHA-512"
)

const (
	maxCredential = 64 << 10
	maxStoreBytes = 4 << 20 // a system's whole bundle of authorities is a tenth of it
)

// Security is how a client encrypts and logs in. The zero value does neither.
// Files are read when their property is set, so it holds no path.
type Security struct {
	protocol, mechanism string
	username, password  string
	tls                 tlsSettings
}

// Private reports whether a property may hold a secret, a user's name or a path,
// and so must stay out of results.
func Private(name string) bool {
	return (strings.HasPrefix(name, "ssl.") || strings.HasPrefix(name, "sasl.")) && !strings.HasPrefix(name, "sasl.mechanism")
}

// properties has Java's names, and librdkafka's for PEM files and logins. They
// are only set: publicValues and PrivateValues read them.
func (s *Security) properties() map[string]property {
	mechanism := upperChoice(&s.mechanism, mechanismPlain, mechanismScram256, mechanismScram512)
	storeType := upperChoice(new(""), "PEM", "PKCS12", "JKS") // The contents tell which it is.
	return map[string]property{
		"security.protocol": upperChoice(&s.protocol, protocolPlaintext, protocolSSL, protocolSASLPlaintext, protocolSASLSSL),
		"sasl.mechanism":    mechanism,
		"sasl.mechanisms":   mechanism,
		"sasl.jaas.config":  {set: s.setJAAS},
		"sasl.username":     text(&s.username, maxCredential),
		"sasl.password":     text(&s.password, maxCredential),

		"ssl.truststore.location":        contents(&s.tls.trustStore),
		"ssl.ca.location":                contents(&s.tls.trustStore),
		"ssl.truststore.certificates":    text(&s.tls.trustStore, maxStoreBytes),
		"ssl.truststore.password":        text(&s.tls.trustPassword, maxCredential),
		"ssl.truststore.type":            storeType,
		"ssl.keystore.location":          contents(&s.tls.keyStore),
		"ssl.keystore.password":          text(&s.tls.storePassword, maxCredential),
		"ssl.keystore.type":              storeType,
		"ssl.key.password":               text(&s.tls.keyPassword, maxCredential),
		"ssl.certificate.location":       contents(&s.tls.chain),
		"ssl.keystore.certificate.chain": text(&s.tls.chain, maxStoreBytes),
		"ssl.key.location":               contents(&s.tls.key),
		"ssl.keystore.key":               text(&s.tls.key, maxStoreBytes),
		"ssl.ca.pem":                     text(&s.tls.trustStore, maxStoreBytes),
		"ssl.certificate.pem":            text(&s.tls.chain, maxStoreBytes),
		"ssl.key.pem":                    text(&s.tls.key, maxStoreBytes),
		"ssl.enabled.protocols":          {set: s.tls.setVersions},
		"ssl.protocol":                   {set: s.tls.setHighestVersion},

		"ssl.endpoint.identification.algorithm": {set: s.tls.setIdentification},
	}
}

func upperChoice(field *string, choices ...string) property {
	synonyms := map[string]string{}
	for _, name := range choices {
		synonyms[name] = name
	}
	exact := choice(field, synonyms, choices...)
	return property{set: func(value string) error { return exact.set(strings.ToUpper(value)) }}
}

func contents(field *string) property {
	return property{set: func(path string) error {
		data, err := yamlfile.ReadLimited(path, maxStoreBytes)
		if err != nil {
			return err
		}
		if len(data) == 0 {
			return fmt.Errorf("%s is empty", path)
		}
		*field = string(data)
		return nil
	}}
}

var (
	jaasModule = regexp.MustCompile(`(?s)^\s*\S*\.(?:Plain|Scram)LoginModule\s+(?i:required|requisite|sufficient|optional)\b(.*?);?\s*$`)
	jaasOption = regexp.MustCompile(`^\s*([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s"';]+))`)
	jaasEscape = regexp.MustCompile(`\\(.)`)
)

// setJAAS reads a login in Java's syntax. Its errors quote none of it.
func (s *Security) setJAAS(value string) error {
	malformed := errors.New(`want Kafka's PlainLoginModule or ScramLoginModule, then: required username="NAME" password="SECRET"; and no other option`)
	module := jaasModule.FindStringSubmatch(value)
	if module == nil {
		return malformed
	}
	options := map[string]string{}
	for rest := module[1]; strings.TrimSpace(rest) != ""; {
		option := jaasOption.FindStringSubmatch(rest)
		if option == nil {
			return malformed
		}
		options[option[1]] = jaasEscape.ReplaceAllString(cmp.Or(option[2:]...), "$1")
		rest = rest[len(option[0]):]
	}
	if len(options) != 2 || options["username"] == "" || options["password"] == "" {
		return malformed
	}
	s.username, s.password = options["username"], options["password"]
	return nil
}

// Encrypts reports whether connections use TLS.
func (s *Security) Encrypts() bool { return s.protocol == protocolSSL || s.protocol == protocolSASLSSL }

func (s *Security) logsIn() bool {
	return s.protocol == protocolSASLPlaintext || s.protocol == protocolSASLSSL
}

func (s *Security) validate() error {
	switch {
	case !s.Encrypts() && s.tls != (tlsSettings{}):
		return errors.New("the ssl properties need security.protocol=SSL or SASL_SSL")
	case !s.logsIn() && s.mechanism+s.username+s.password != "":
		return errors.New("the sasl properties need security.protocol=SASL_SSL or SASL_PLAINTEXT")
	case s.logsIn() && s.mechanism == "":
		return fmt.Errorf("security.protocol=%s needs a sasl.mechanism: %s, %s or %s", s.protocol, mechanismPlain, mechanismScram256, mechanismScram512)
	case s.logsIn() && (s.username == "" || s.password == ""):
		return fmt.Errorf("security.protocol=%s needs sasl.jaas.config, or sasl.username and sasl.password", s.protocol)
	}
	_, err := s.TLS()
	return err
}

// SASL returns how to log in on each new connection, or nil if there is no login.
func (s *Security) SASL() sasl.Mechanism {
	switch s.mechanism {
	case mechanismPlain:
		return plain.Auth{User: s.username, Pass: s.password}.AsMechanism()
	case mechanismScram256:
		return scram.Auth{User: s.username, Pass: s.password}.AsSha256Mechanism()
	case mechanismScram512:
		return scram.Auth{User: s.username, Pass: s.password}.AsSha512Mechanism()
	}
	return nil
}

// publicValues returns what a reader of a result must know, as it bears on speed.
func (s *Security) publicValues() map[string]string {
	return withoutEmpty(map[string]string{"security.protocol": s.protocol, "sasl.mechanism": s.mechanism})
}

// PrivateValues returns Private properties that give the same login and TLS on a
// host without this one's files. They must never be stored or printed.
func (s *Security) PrivateValues() (map[string]string, error) {
	trusted, chain, key, err := s.tls.asPEM()
	values := map[string]string{
		"sasl.username": s.username, "sasl.password": s.password, "ssl.enabled.protocols": s.tls.versions,
		"ssl.truststore.certificates": string(trusted), "ssl.keystore.certificate.chain": string(chain), "ssl.keystore.key": string(key),
	}
	if s.tls.anyName {
		values["ssl.endpoint.identification.algorithm"] = "none"
	}
	return withoutEmpty(values), err
}

func withoutEmpty(values map[string]string) map[string]string {
	for name, value := range values {
		if value == "" {
			delete(values, name)
		}
	}
	return values
}
