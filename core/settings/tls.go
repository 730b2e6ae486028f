package settings

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace/millrace/core/wire"
)

// ClientAuth says whether a listener asks clients for a certificate.
type ClientAuth string

// The values of ssl.client.auth.
const (
	CertificateNotAsked  ClientAuth = "none"
	CertificateRequested ClientAuth = "requested"
	CertificateRequired  ClientAuth = "required"
)

// Store is a key store or a trust store: a file, or PEM text.
type Store struct {
	Location string
	Password Secret
	// Certificates and Key take the place of a file.
	Certificates, Key Secret
}

// Given tells whether the settings have such a store.
func (s Store) Given() bool { return s.Location != "" || s.Certificates != "" || s.Key != "" }

// TLS is the ssl settings of one listener.
type TLS struct {
	Keys, Trust Store
	KeyPassword Secret
	// OwnTrust is set if the trust store was given for this listener alone.
	OwnTrust   bool
	ClientAuth ClientAuth
	// Versions and Suites are as crypto/tls numbers them. No suites means its defaults.
	Versions, Suites []uint16
	// CheckHost makes a broker check that a peer's certificate names the host that it dialled.
	CheckHost bool
}

var tlsSettings = []setting[TLS]{
	{"ssl.cipher.suites", "", parseSuites},
	{"ssl.client.auth", "none", anyCase(choice(func(t *TLS, text string) { t.ClientAuth = ClientAuth(text) }, "none", "requested", "required"))},
	{"ssl.enabled.protocols", "TLSv1.2,TLSv1.3", parseVersions},
	{"ssl.endpoint.identification.algorithm", "https", parseIdentification},
	{"ssl.key.password", "", secret(func(t *TLS) *Secret { return &t.KeyPassword })},
	{"ssl.keystore.certificate.chain", "", secret(func(t *TLS) *Secret { return &t.Keys.Certificates })},
	{"ssl.keystore.key", "", secret(func(t *TLS) *Secret { return &t.Keys.Key })},
	{"ssl.keystore.location", "", anyText(func(t *TLS) *string { return &t.Keys.Location })},
	{"ssl.keystore.password", "", secret(func(t *TLS) *Secret { return &t.Keys.Password })},
	{"ssl.keystore.type", "JKS", storeType},
	{"ssl.protocol", "TLSv1.3", parseNewestVersion},
	{"ssl.truststore.certificates", "", secret(func(t *TLS) *Secret { return &t.Trust.Certificates })},
	{"ssl.truststore.location", "", anyText(func(t *TLS) *string { return &t.Trust.Location })},
	{"ssl.truststore.password", "", secret(func(t *TLS) *Secret { return &t.Trust.Password })},
	{"ssl.truststore.type", "JKS", storeType},
}

// storeType is only checked. A store is read as what it holds, as Java reads PKCS12 under the type JKS.
var storeType = anyCase(choice[TLS](nil, "pem", "pkcs12", "jks"))

// PeerSubjectsName is the setting that lists the subjects of other brokers' certificates.
const PeerSubjectsName = "peer.certificate.subjects"

var peerSettings = []setting[Broker]{{PeerSubjectsName, "", func(b *Broker, text string) error {
	for subject := range strings.SplitSeq(text, ";") {
		if subject = strings.TrimSpace(subject); strings.Contains(subject, "=") {
			b.PeerSubjects = append(b.PeerSubjects, subject)
		} else if subject != "" {
			return errors.New("subjects such as CN=broker-*,O=Example, with semicolons between them")
		}
	}
	return nil
}}}

func secret[T any](field func(*T) *Secret) parser[T] {
	return func(into *T, text string) error {
		*field(into) = Secret(text)
		return nil
	}
}

func anyCase[T any](parse parser[T]) parser[T] {
	return func(into *T, text string) error { return parse(into, strings.ToLower(text)) }
}

func parseIdentification(t *TLS, text string) error {
	if t.CheckHost = strings.EqualFold(text, "https"); !t.CheckHost && text != "" && !strings.EqualFold(text, "none") {
		return errors.New("https, or empty to accept a peer's certificate for any host")
	}
	return nil
}

// parseVersions passes over the versions before 1.2, as Java does, since old files list them.
func parseVersions(t *TLS, text string) error {
	want := errors.New("TLSv1.2, TLSv1.3 or both")
	for _, name := range List(text) {
		switch name {
		case "TLSv1.2":
			t.Versions = append(t.Versions, tls.VersionTLS12)
		case "TLSv1.3":
			t.Versions = append(t.Versions, tls.VersionTLS13)
		case "TLSv1", "TLSv1.1":
		default:
			return want
		}
	}
	if len(t.Versions) == 0 {
		return want
	}
	return nil
}

// parseNewestVersion only checks. In Kafka too, ssl.enabled.protocols decides what a listener accepts.
func parseNewestVersion(t *TLS, text string) error {
	return choice[TLS](nil, "TLS", "TLSv1.2", "TLSv1.3")(t, text)
}

// parseSuites passes over the suites that Go does not offer. Go does not let the suites of TLS 1.3 be chosen,
// so a list must have all of them, or none and do without that version.
func parseSuites(t *TLS, text string) error {
	names := List(text)
	var modern, listed int
	for _, suite := range tls.CipherSuites() {
		isModern, isListed := slices.Contains(suite.SupportedVersions, tls.VersionTLS13), slices.Contains(names, suite.Name)
		if isListed {
			t.Suites = append(t.Suites, suite.ID)
		}
		if isModern {
			if modern++; isListed {
				listed++
			}
		}
	}
	if len(names) > 0 && len(t.Suites) == 0 {
		return errors.New("a list with at least one suite that has ECDHE or is of TLS 1.3, by its IANA name")
	}
	if listed != 0 && listed != modern {
		return errors.New("a list with all or none of TLS_AES_128_GCM_SHA256, TLS_AES_256_GCM_SHA384 and TLS_CHACHA20_POLY1305_SHA256, which cannot be turned off singly")
	}
	return nil
}

// TLS returns a listener's ssl settings, with its own laid over the broker's.
func (b *Broker) TLS(l Listener) TLS {
	t, _ := b.parseTLS(l.Name) // ParseBroker has checked them.
	// As in Kafka, a listener with SASL asks for certificates only by a setting of its own.
	if l.Protocol == wire.SASLSSL && b.nameFor(l.Name, "ssl.client.auth") == "ssl.client.auth" {
		t.ClientAuth = CertificateNotAsked
	}
	return t
}

func (b *Broker) parseTLS(listener string) (t TLS, err error) {
	for _, s := range tlsSettings {
		name := b.nameFor(listener, s.name)
		if err := s.apply(&t, name, b.text(name, s.fallback)); err != nil {
			return t, err
		}
	}
	// A listener's own store replaces the broker's, in whichever form each is given.
	own := func(setting string) bool { return b.given[scoped(listener, setting)] != "" }
	if own("ssl.keystore.location") && !own("ssl.keystore.key") {
		t.Keys.Certificates, t.Keys.Key = "", ""
	} else if own("ssl.keystore.key") && !own("ssl.keystore.location") {
		t.Keys.Location = ""
	}
	if file, text := own("ssl.truststore.location"), own("ssl.truststore.certificates"); file && !text {
		t.Trust.Certificates, t.OwnTrust = "", true
	} else if text && !file {
		t.Trust.Location, t.OwnTrust = "", true
	}
	return t, nil
}

// checkTLS parses the broker's ssl settings, and those of each listener that has any.
func (b *Broker) checkTLS() error {
	listeners := map[string]bool{"": true}
	for name := range b.given {
		listener, _ := splitScoped(name)
		listeners[listener] = true
	}
	for _, listener := range slices.Sorted(maps.Keys(listeners)) {
		if _, err := b.parseTLS(listener); err != nil {
			return err
		}
	}
	return nil
}

// UnusedSecurity says which security settings have no effect on the listeners that are served.
// peers is the zero Listener if the broker is alone.
func (b *Broker) UnusedSecurity(peers Listener, others []Listener) (warnings []string) {
	encrypted := slices.DeleteFunc(append(slices.Clone(others), peers), func(l Listener) bool { return !l.Protocol.TLS() })
	var unused []string
	for _, name := range slices.Sorted(maps.Keys(b.given)) {
		listener, setting := splitScoped(name)
		isTLS := slices.Contains(namesOf(tlsSettings), setting)
		if isTLS && (len(encrypted) == 0 || listener != "" && !slices.ContainsFunc(encrypted, named(listener))) || name == PeerSubjectsName && !peers.Protocol.TLS() {
			unused = append(unused, name)
		}
	}
	if len(unused) > 0 {
		warnings = append(warnings, "these settings have no effect, since no listener that they apply to uses TLS: "+strings.Join(unused, ", "))
	}
	for _, l := range others {
		if asked, _ := b.parseTLS(l.Name); asked.ClientAuth != b.TLS(l).ClientAuth {
			warnings = append(warnings, fmt.Sprintf("ssl.client.auth does not apply to listener %s, which has SASL: set %s", l.Name, scoped(l.Name, "ssl.client.auth")))
		}
	}
	return slices.Compact(warnings)
}
