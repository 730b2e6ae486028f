// Package certs turns a listener's ssl settings into TLS configurations, follows
// renewals of its files, and decides which certificates are brokers'.
//
// It is internal to Millrace and not offered as API.
package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/core/settings"
)

// Keeper holds one listener's certificate and authorities. It is safe for concurrent use.
type Keeper struct {
	listener string
	given    settings.TLS
	logger   *slog.Logger
	// usable, if not nil, may refuse a configuration that is otherwise sound.
	usable  func(*tls.Config) error
	current atomic.Pointer[tls.Config]

	reading sync.Mutex
	// keys and trust are the stores as last read, usable or not, and complaint the last failure logged.
	keys, trust []byte
	complaint   string
}

// Open reads a listener's stores. Its error names the listener and the store at fault.
func Open(listener string, given settings.TLS, logger *slog.Logger) (*Keeper, error) {
	k := &Keeper{listener: listener, given: given, logger: logger}
	if given.ClientAuth != settings.CertificateNotAsked && !given.Trust.Given() {
		return nil, fmt.Errorf("listener %s asks for clients' certificates, and needs ssl.truststore.location to check them", listener)
	}
	return k, k.open()
}

func (k *Keeper) open() error {
	if !k.given.Keys.Given() {
		return fmt.Errorf("listener %s uses TLS, and needs ssl.keystore.location", k.listener)
	}
	if _, err := k.load(); err != nil {
		return fmt.Errorf("listener %s: %w", k.listener, err)
	}
	return nil
}

// Config returns the configuration for one new connection, which the caller must not
// change. It reads the stores again, and goes on with the old ones if they are unusable.
func (k *Keeper) Config() *tls.Config {
	if !k.reading.TryLock() { // A slow disk holds up one handshake, and not all.
		return k.current.Load()
	}
	defer k.reading.Unlock()
	if changed, err := k.load(); err != nil && err.Error() != k.complaint {
		k.complaint = err.Error()
		k.logger.Warn("keeping the certificates in use", "listener", k.listener, "error", err)
	} else if changed {
		k.complaint = ""
		k.logger.Info("using renewed certificates", "listener", k.listener, "expires", k.current.Load().Certificates[0].Leaf.NotAfter)
	}
	return k.current.Load()
}

// Following returns a configuration that takes Config's for each connection.
func (k *Keeper) Following() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return k.Config(), nil }}
}

// Expiry is when the listener's certificate ends.
func (k *Keeper) Expiry() time.Time { return k.Config().Certificates[0].Leaf.NotAfter }

func (k *Keeper) load() (changed bool, err error) {
	keys, err := read(k.given.Keys)
	if err != nil {
		return false, unusable("key store", k.given.Keys, err)
	}
	trust, err := read(k.given.Trust)
	if err != nil {
		return false, unusable("trust store", k.given.Trust, err)
	}
	if k.current.Load() != nil && bytes.Equal(keys, k.keys) && bytes.Equal(trust, k.trust) {
		return false, nil
	}
	k.keys, k.trust = keys, trust
	config, err := k.configure()
	if err == nil && k.usable != nil {
		err = k.usable(config)
	}
	if err == nil {
		k.current.Store(config)
	}
	return err == nil, err
}

// unusable leaves out a location that is really PEM text in the wrong setting.
func unusable(kind string, store settings.Store, cause error) error {
	if strings.Contains(store.Location, "-----") {
		return fmt.Errorf("the location of the %s is PEM text, and must be a file's name", kind)
	}
	return fmt.Errorf("the %s cannot be used: %w", strings.TrimSpace(kind+" "+store.Location), cause)
}

var clientAuths = map[settings.ClientAuth]tls.ClientAuthType{
	settings.CertificateRequested: tls.VerifyClientCertIfGiven, settings.CertificateRequired: tls.RequireAndVerifyClientCert,
}

func (k *Keeper) configure() (*tls.Config, error) {
	own, err := parseKeys(k.keys, k.given)
	if err == nil && time.Now().After(own.Leaf.NotAfter) {
		err = fmt.Errorf("its certificate expired on %s", own.Leaf.NotAfter.Format(time.DateTime+" MST"))
	}
	if err != nil {
		return nil, unusable("key store", k.given.Keys, err)
	}
	versions := slices.DeleteFunc(slices.Clone(k.given.Versions), func(version uint16) bool {
		return len(k.given.Suites) > 0 && !slices.ContainsFunc(tls.CipherSuites(), func(suite *tls.CipherSuite) bool {
			return slices.Contains(k.given.Suites, suite.ID) && slices.Contains(suite.SupportedVersions, version)
		})
	})
	if len(versions) == 0 {
		return nil, errors.New("ssl.cipher.suites has no suite for any of ssl.enabled.protocols")
	}
	// Without tickets, every connection is checked against the authorities of the moment.
	config := &tls.Config{
		Certificates: []tls.Certificate{own}, ClientAuth: clientAuths[k.given.ClientAuth], CipherSuites: k.given.Suites,
		MinVersion: slices.Min(versions), MaxVersion: slices.Max(versions), SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}
	if k.given.Trust.Given() {
		if config.ClientCAs, err = parseTrust(k.trust, k.given.Trust.Password); err != nil {
			return nil, unusable("trust store", k.given.Trust, err)
		}
	}
	return config, nil
}

// verify checks a chain, leaf first, against authorities. An empty host is not checked.
func verify(chain []*x509.Certificate, authorities *x509.CertPool, usage x509.ExtKeyUsage, host string) error {
	options := x509.VerifyOptions{Roots: authorities, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}, DNSName: host}
	for _, issuer := range chain[1:] {
		options.Intermediates.AddCert(issuer)
	}
	_, err := chain[0].Verify(options)
	return err
}
