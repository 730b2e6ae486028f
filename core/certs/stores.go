package certs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/millrace/millrace/core/settings"
)

const (
	// maxStoreBytes is over ten times a system's whole bundle of authorities.
	maxStoreBytes = 4 << 20
	jksMagic      = "\xfe\xed\xfe\xed"
)

var errJKS = errors.New("it is a JKS file: convert it with keytool -importkeystore -srckeystore IN -destkeystore OUT -deststoretype pkcs12")

// read returns a store's content, or nil if there is none.
func read(store settings.Store) ([]byte, error) {
	text := string(store.Certificates) + string(store.Key)
	switch {
	case store.Location == "":
		return []byte(text), nil
	case text != "":
		return nil, errors.New("it is given both as a location and as PEM text")
	}
	// A pipe could not be read again, and opening one can wait for ever.
	if info, err := os.Stat(store.Location); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	file, err := os.Open(store.Location)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, maxStoreBytes+1))
	if len(content) > maxStoreBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d bytes", maxStoreBytes)
	}
	return content, err
}

var pemBlock = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)

// pemBlocks takes any spacing, since in a properties file a whole certificate is
// one line. It returns none for content that is not PEM.
func pemBlocks(content []byte) (blocks []*pem.Block, err error) {
	if text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content); err == nil {
		content = text
	}
	for _, match := range pemBlock.FindAllSubmatch(content, -1) {
		if bytes.Contains(match[2], []byte("Proc-Type")) {
			return nil, errors.New("its key is encrypted in OpenSSL's old way: convert it with openssl pkcs8 -topk8")
		}
		block, _ := pem.Decode(fmt.Appendf(nil, "-----BEGIN %s-----\n%s\n-----END %[1]s-----\n", match[1], bytes.Join(bytes.Fields(match[2]), nil)))
		if block == nil {
			return nil, fmt.Errorf("its %s is damaged", match[1])
		}
		blocks = append(blocks, block)
	}
	if len(blocks) != bytes.Count(content, []byte("-----BEGIN ")) {
		return nil, errors.New("its PEM text is cut short")
	}
	if bytes.HasPrefix(content, []byte(jksMagic)) {
		return nil, errJKS
	}
	return blocks, nil
}

func notPKCS12(err error, passwordName string) error {
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return fmt.Errorf("%s is wrong or missing", passwordName)
	}
	return fmt.Errorf("it is not PEM, and as PKCS12: %w", err)
}

// parseKeys opens a key store, and checks that its key is that of its first certificate.
func parseKeys(content []byte, given settings.TLS) (tls.Certificate, error) {
	blocks, err := pemBlocks(content)
	if err == nil && len(blocks) == 0 {
		blocks, err = keysOfPKCS12(content, cmp.Or(given.Keys.Password, given.KeyPassword))
	}
	if err != nil {
		return tls.Certificate{}, err
	}
	var chain, key []byte
	for _, block := range blocks {
		if block.Type == "ENCRYPTED PRIVATE KEY" {
			if block, err = decryptKey(block, cmp.Or(given.KeyPassword, given.Keys.Password)); err != nil {
				return tls.Certificate{}, err
			}
		}
		if block.Type == "CERTIFICATE" {
			chain = append(chain, pem.EncodeToMemory(block)...)
		} else {
			key = append(key, pem.EncodeToMemory(block)...)
		}
	}
	if chain == nil || key == nil {
		return tls.Certificate{}, errors.New("it must hold both the private key and its certificate")
	}
	return tls.X509KeyPair(chain, key)
}

func keysOfPKCS12(content []byte, password settings.Secret) ([]*pem.Block, error) {
	private, leaf, issuers, err := pkcs12.DecodeChain(content, string(password))
	if err != nil {
		return nil, notPKCS12(err, "ssl.keystore.password")
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	blocks := []*pem.Block{{Type: "PRIVATE KEY", Bytes: key}, {Type: "CERTIFICATE", Bytes: leaf.Raw}}
	for _, issuer := range issuers {
		blocks = append(blocks, &pem.Block{Type: "CERTIFICATE", Bytes: issuer.Raw})
	}
	return blocks, err
}

// parseTrust opens a trust store.
func parseTrust(content []byte, password settings.Secret) (*x509.CertPool, error) {
	blocks, err := pemBlocks(content)
	if err != nil {
		return nil, err
	}
	var authorities []*x509.Certificate
	if len(blocks) == 0 {
		if authorities, err = pkcs12.DecodeTrustStore(content, string(password)); errors.Is(err, pkcs12.ErrIncorrectPassword) {
			return nil, notPKCS12(err, "ssl.truststore.password")
		} else if err != nil {
			return nil, fmt.Errorf("it is neither PEM nor a trust store from keytool (%w): openssl pkcs12 -nokeys turns other PKCS12 files into PEM", err)
		}
	}
	for _, block := range blocks {
		if block.Type == "CERTIFICATE" {
			authority, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return nil, err
			}
			authorities = append(authorities, authority)
		}
	}
	if len(authorities) == 0 {
		return nil, errors.New("it holds no certificate")
	}
	pool := x509.NewCertPool()
	for _, authority := range authorities {
		pool.AddCert(authority)
	}
	return pool, nil
}
