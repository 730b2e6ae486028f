package clientprops

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"software.sslmate.com/src/go-pkcs12"
)

// tlsSettings holds the ssl properties. A store is the contents of a PEM or PKCS12 file.
type tlsSettings struct {
	trustStore, trustPassword            string
	keyStore, storePassword, keyPassword string
	chain, key                           string // PEM, in place of keyStore
	versions                             string
	anyName                              bool // the broker's certificate need not name its host
}

const (
	tls12 = "TLSv1.2"
	tls13 = "TLSv1.3"

	jksMagic = "\xfe\xed\xfe\xed"
)

func (t *tlsSettings) setVersions(value string) error {
	for version := range strings.SplitSeq(value, ",") {
		if version = strings.TrimSpace(version); version != tls12 && version != tls13 {
			return fmt.Errorf("want %s, %s or both", tls12, tls13)
		}
	}
	t.versions = value
	return nil
}

// setHighestVersion gives way to ssl.enabled.protocols.
func (t *tlsSettings) setHighestVersion(value string) error {
	if value != "TLS" && value != tls12 && value != tls13 {
		return fmt.Errorf("want TLS, %s or %s", tls12, tls13)
	}
	if value == tls12 {
		t.versions = cmp.Or(t.versions, tls12)
	}
	return nil
}

func (t *tlsSettings) setIdentification(value string) error {
	if value = strings.ToLower(value); value != "https" && value != "none" && value != "" {
		return errors.New("want https, or none or nothing to accept a certificate for any host")
	}
	t.anyName = value != "https"
	return nil
}

// TLS returns a new configuration, or nil if connections are not encrypted. It
// names no server, which Config.Dialer takes from each address.
func (s *Security) TLS() (*tls.Config, error) {
	if !s.Encrypts() {
		return nil, nil
	}
	trusted, chain, key, err := s.tls.asPEM()
	if err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if versions := s.tls.versions; versions != "" && !strings.Contains(versions, tls12) {
		config.MinVersion = tls.VersionTLS13
	} else if versions != "" && !strings.Contains(versions, tls13) {
		config.MaxVersion = tls.VersionTLS12
	}
	if s.tls.trustStore != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(trusted) {
			return nil, errors.New("the trust store holds no certificate")
		}
	}
	if len(chain)+len(key) > 0 {
		if strings.Contains(string(key), "ENCRYPTED") {
			return nil, errors.New("an encrypted PEM key is not supported: use a PKCS12 key store, or decrypt it with `openssl pkey`")
		}
		identity, err := tls.X509KeyPair(chain, key)
		if err != nil {
			return nil, fmt.Errorf("the client needs a certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{identity}
	}
	if s.tls.anyName {
		// Go cannot skip the name alone, so the chain is verified here.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	}
	return config, nil
}

// asPEM opens the stores. What was not given is empty.
func (t *tlsSettings) asPEM() (trusted, chain, key []byte, err error) {
	if trusted, err = openStore(t.trustStore, func(store []byte) ([]byte, error) {
		certificates, err := pkcs12.DecodeTrustStore(store, t.trustPassword)
		return certificatesPEM(certificates), err
	}); err != nil {
		return nil, nil, nil, fmt.Errorf("the trust store cannot be opened: %w", err)
	}
	if t.keyStore == "" {
		return trusted, normalPEM(t.chain), normalPEM(t.key), nil
	}
	if t.chain+t.key != "" {
		return nil, nil, nil, errors.New("give ssl.keystore.location, or a certificate and a key, and not both")
	}
	both, err := openStore(t.keyStore, func(store []byte) ([]byte, error) {
		private, leaf, issuers, err := pkcs12.DecodeChain(store, cmp.Or(t.storePassword, t.keyPassword))
		if err != nil {
			return nil, err
		}
		encoded, err := x509.MarshalPKCS8PrivateKey(private)
		certificates := certificatesPEM(append([]*x509.Certificate{leaf}, issuers...))
		return append(certificates, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})...), err
	})
	if err != nil {
		return nil, nil, nil, fmt.Errorf("the key store cannot be opened: %w", err)
	}
	return trusted, both, both, nil
}

func openStore(store string, fromPKCS12 func([]byte) ([]byte, error)) ([]byte, error) {
	switch {
	case store == "" || pemMarker.MatchString(store):
		return normalPEM(store), nil
	case strings.HasPrefix(store, jksMagic):
		return nil, errors.New("JKS is not supported: convert it with `keytool -importkeystore -srckeystore IN -destkeystore OUT -deststoretype pkcs12`")
	}
	opened, err := fromPKCS12([]byte(store))
	if err != nil && !errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return nil, fmt.Errorf("it is not PEM, and as PKCS12: %w", err)
	}
	return opened, err
}

var pemMarker = regexp.MustCompile(`\s*(-----(?:BEGIN|END) [A-Z0-9 ]+-----)\s*`)

// normalPEM puts each marker on a line of its own. In a properties file a whole
// certificate is one line.
func normalPEM(text string) []byte { return []byte(pemMarker.ReplaceAllString(text, "\n$1\n")) }

func certificatesPEM(certificates []*x509.Certificate) (encoded []byte) {
	for _, certificate := range certificates {
		encoded = append(encoded, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
	}
	return encoded
}
