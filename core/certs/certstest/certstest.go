// Package certstest makes authorities and certificates for tests.
//
// It is internal to Millrace and not offered as API.
package certstest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Identity is a certificate and its key.
type Identity struct {
	Certificate tls.Certificate
	// File has both in PEM.
	File string
}

// Authority signs certificates.
type Authority struct {
	// File has the authority's certificate in PEM.
	File string
	// Own is its certificate and key.
	Own tls.Certificate
	t   testing.TB
}

// NewAuthority makes a root authority, whose files last as long as the test.
func NewAuthority(t testing.TB, name string) *Authority {
	a := &Authority{t: t}
	a.Own = a.Issue(name, func(c *x509.Certificate) {
		c.IsCA, c.BasicConstraintsValid, c.KeyUsage, c.ExtKeyUsage = true, true, x509.KeyUsageCertSign, nil
	}).Certificate
	a.File = a.write(&pem.Block{Type: "CERTIFICATE", Bytes: a.Own.Leaf.Raw})
	return a
}

// Issue makes a certificate with a common name, for a server on loopback or a client, and then as changed.
func (a *Authority) Issue(name string, changes ...func(*x509.Certificate)) Identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	a.check(err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, change := range changes {
		change(template)
	}
	issuer := a.Own
	if issuer.Leaf == nil {
		issuer = tls.Certificate{Leaf: template, PrivateKey: key}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	a.check(err)
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	a.check(err)
	id := Identity{File: a.write(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey}, &pem.Block{Type: "CERTIFICATE", Bytes: signed})}
	id.Certificate, err = tls.LoadX509KeyPair(id.File, id.File)
	a.check(err)
	return id
}

// Client returns the configuration of a client that trusts the authority, and shows an identity if given one.
func (a *Authority) Client(shown ...Identity) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost"}
	config.RootCAs.AddCert(a.Own.Leaf)
	if len(shown) > 0 {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &shown[0].Certificate, nil }
	}
	return config
}

// Settings returns those of a broker that has an identity and trusts the authority.
func (a *Authority) Settings(id Identity) map[string]string {
	return map[string]string{"ssl.keystore.location": id.File, "ssl.truststore.location": a.File}
}

func (a *Authority) write(blocks ...*pem.Block) string {
	var content []byte
	for _, block := range blocks {
		content = append(content, pem.EncodeToMemory(block)...)
	}
	path := filepath.Join(a.t.TempDir(), "store.pem")
	a.check(os.WriteFile(path, content, 0o600))
	return path
}

func (a *Authority) check(err error) {
	if err != nil {
		a.t.Fatal(err)
	}
}
