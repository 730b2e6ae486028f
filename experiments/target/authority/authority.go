// Package authority makes short-lived certificates for experiments and tests.
//
// It is internal to Millrace and not offered as API.
package authority

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// lifetime outlasts the longest experiment.
const lifetime = 30 * 24 * time.Hour

// Authority signs certificates. Its own key is never written.
type Authority struct {
	// File is the path of its certificate, in PEM.
	File string

	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// Identity has the paths of PEM files that only their owner can read.
type Identity struct {
	Certificate string
	Key         string // PKCS #8, not encrypted
	Both        string // the key and then the certificate, as Java's PEM key store has them
}

// New returns an authority that keeps its files in dir, which must exist.
func New(dir, name string) (*Authority, error) {
	template := newTemplate(name)
	template.IsCA, template.KeyUsage = true, x509.KeyUsageCertSign
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	a := &Authority{File: filepath.Join(dir, name+".crt"), key: key}
	if a.certificate, err = x509.ParseCertificate(signed); err != nil {
		return nil, err
	}
	return a, os.WriteFile(a.File, encode("CERTIFICATE", signed), 0o600)
}

// Issue makes a certificate for CN=name, good for a client, and for a server at any of hosts.
func (a *Authority) Issue(name string, hosts ...string) (Identity, error) {
	template := newTemplate(name)
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Identity{}, err
	}
	signed, signing := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	private, marshalling := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(signing, marshalling); err != nil {
		return Identity{}, err
	}
	stem := filepath.Join(filepath.Dir(a.File), a.certificate.Subject.CommonName+"-"+name)
	id := Identity{Certificate: stem + ".crt", Key: stem + ".key", Both: stem + ".pem"}
	certificatePEM, keyPEM := encode("CERTIFICATE", signed), encode("PRIVATE KEY", private)
	return id, errors.Join(os.WriteFile(id.Certificate, certificatePEM, 0o600), os.WriteFile(id.Key, keyPEM, 0o600),
		os.WriteFile(id.Both, slices.Concat(keyPEM, certificatePEM), 0o600))
}

func newTemplate(name string) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(lifetime), BasicConstraintsValid: true}
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
