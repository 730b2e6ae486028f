package certs

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"hash"

	"github.com/millrace/millrace/core/settings"
)

// The object identifiers of RFC 8018.
const pbes2, pbkdf2Derivation = "1.2.840.113549.1.5.13", "1.2.840.113549.1.5.12"

var (
	// digests are by their HMAC's identifier. Without one it is SHA-1.
	digests = map[string]func() hash.Hash{
		"": sha1.New, "1.2.840.113549.2.7": sha1.New, "1.2.840.113549.2.9": sha256.New, "1.2.840.113549.2.10": sha512.New384, "1.2.840.113549.2.11": sha512.New,
	}
	// aesKeyBytes is by the identifier of AES in CBC mode.
	aesKeyBytes = map[string]int{"2.16.840.1.101.3.4.1.2": 16, "2.16.840.1.101.3.4.1.22": 24, "2.16.840.1.101.3.4.1.42": 32}
)

// maxIterations take a few seconds. OpenSSL's default is 2,048.
const maxIterations = 10_000_000

var (
	errKeyScheme   = errors.New("its key is not encrypted by PBKDF2 and AES-CBC: convert it with openssl pkcs8 -topk8 -v2 aes-256-cbc")
	errKeyDamaged  = errors.New("its ENCRYPTED PRIVATE KEY is damaged")
	errKeyPassword = errors.New("its key is encrypted, and ssl.key.password is wrong or missing")
)

// lockedKey is an encrypted PKCS #8 key, with what is needed to open it but the password.
type lockedKey struct {
	digest               func() hash.Hash
	iterations, keyBytes int
	salt, vector, text   []byte
}

func parseLockedKey(der []byte) (key lockedKey, err error) {
	var outer struct {
		Scheme pkix.AlgorithmIdentifier
		Text   []byte
	}
	var scheme struct{ Derivation, Cipher pkix.AlgorithmIdentifier }
	var derivation struct {
		Salt       []byte
		Iterations int
		KeyBytes   int                      `asn1:"optional"`
		Digest     pkix.AlgorithmIdentifier `asn1:"optional"`
	}
	if _, err := asn1.Unmarshal(der, &outer); err != nil {
		return key, errKeyDamaged
	}
	if !parameters(outer.Scheme, pbes2, &scheme) || !parameters(scheme.Derivation, pbkdf2Derivation, &derivation) {
		return key, errKeyScheme
	}
	key = lockedKey{
		digest: digests[derivation.Digest.Algorithm.String()], keyBytes: aesKeyBytes[scheme.Cipher.Algorithm.String()],
		iterations: derivation.Iterations, salt: derivation.Salt, vector: scheme.Cipher.Parameters.Bytes, text: outer.Text,
	}
	switch {
	case key.digest == nil || key.keyBytes == 0:
		err = errKeyScheme
	case key.iterations > maxIterations:
		err = fmt.Errorf("its key is encrypted with %d iterations, and the limit is %d", key.iterations, maxIterations)
	case len(key.vector) != aes.BlockSize || len(key.text) == 0 || len(key.text)%aes.BlockSize != 0:
		err = errKeyDamaged
	}
	return key, err
}

// parameters reads those of an algorithm, if it is the one wanted.
func parameters[T any](algorithm pkix.AlgorithmIdentifier, wanted string, into *T) bool {
	_, err := asn1.Unmarshal(algorithm.Parameters.FullBytes, into)
	return err == nil && algorithm.Algorithm.String() == wanted
}

// decryptKey opens a key as OpenSSL has written them since 1.1.
func decryptKey(block *pem.Block, password settings.Secret) (*pem.Block, error) {
	locked, err := parseLockedKey(block.Bytes)
	if err != nil {
		return nil, err
	}
	secret, err := pbkdf2.Key(locked.digest, string(password), locked.salt, locked.iterations, locked.keyBytes)
	if err != nil {
		return nil, err
	}
	blocks, err := aes.NewCipher(secret)
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(locked.text))
	cipher.NewCBCDecrypter(blocks, locked.vector).CryptBlocks(plain, locked.text)
	// The last byte is the length of the padding. Nothing but the key's own form shows that the password was right.
	plain = plain[:max(len(plain)-int(plain[len(plain)-1]), 0)]
	if _, err := x509.ParsePKCS8PrivateKey(plain); err != nil {
		return nil, errKeyPassword
	}
	return &pem.Block{Type: "PRIVATE KEY", Bytes: plain}, nil
}
