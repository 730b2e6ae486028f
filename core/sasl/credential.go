// Package sasl holds a cluster's users, and the broker's side of SASL PLAIN
// (RFC 4616) and SCRAM (RFC 5802). It does no I/O, and its JSON forms are part of
// the data format. As in Kafka, names and passwords are not normalised.
//
// It is internal to Millrace and not offered as API.
package sasl

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/refusal"
)

// Mechanism is a way to authenticate, by its name in the protocol.
type Mechanism string

// The mechanisms.
const (
	Plain       Mechanism = "PLAIN"
	ScramSHA256 Mechanism = "SCRAM-SHA-256"
	ScramSHA512 Mechanism = "SCRAM-SHA-512"
)

// Scrams is the mechanisms that have credentials, in the order of their numbers in the protocol, from 1.
var Scrams = []Mechanism{ScramSHA256, ScramSHA512}

// The bounds on a credential's iterations are Kafka's.
const (
	MinIterations = 4096
	MaxIterations = 16384
)

const maxSalt = 256

func (m Mechanism) hash() hash.Hash {
	if m == ScramSHA512 {
		return sha512.New()
	}
	return sha256.New()
}

func (m Mechanism) sign(key []byte, message string) []byte {
	mac := hmac.New(m.hash, key)
	_, _ = mac.Write([]byte(message))
	return mac.Sum(nil)
}

func (m Mechanism) digest(data []byte) []byte {
	h := m.hash()
	_, _ = h.Write(data)
	return h.Sum(nil)
}

// Credential verifies a password, and cannot be used as one.
type Credential struct {
	Salt       []byte `json:"salt"`
	Iterations int    `json:"iterations"`
	StoredKey  []byte `json:"stored_key"`
	ServerKey  []byte `json:"server_key"`
}

// FromSalted makes a credential of what AlterUserScramCredentials carries.
func (m Mechanism) FromSalted(salted, salt []byte, iterations int) (Credential, error) {
	switch size := m.hash().Size(); {
	case iterations < MinIterations || iterations > MaxIterations:
		return Credential{}, refusal.New(kerr.UnacceptableCredential, "a credential has from %d to %d iterations, not %d", MinIterations, MaxIterations, iterations)
	case len(salt) == 0 || len(salt) > maxSalt:
		return Credential{}, refusal.New(kerr.UnacceptableCredential, "a salt has from 1 to %d bytes, not %d", maxSalt, len(salt))
	case len(salted) != size:
		return Credential{}, refusal.New(kerr.UnacceptableCredential, "a salted password for %s has %d bytes, not %d", m, size, len(salted))
	}
	return Credential{salt, iterations, m.digest(m.sign(salted, "Client Key")), m.sign(salted, "Server Key")}, nil
}

// FromPassword makes a credential with a new salt, of the form that Kafka's tools give one.
func (m Mechanism) FromPassword(password string) (Credential, error) {
	return m.derive(password, []byte(strings.ToLower(rand.Text())), MinIterations)
}

func (m Mechanism) salt(password string, salt []byte, iterations int) ([]byte, error) {
	return pbkdf2.Key(m.hash, password, salt, iterations, m.hash().Size())
}

func (m Mechanism) derive(password string, salt []byte, iterations int) (Credential, error) {
	salted, err := m.salt(password, salt, iterations)
	if err != nil {
		return Credential{}, err
	}
	return m.FromSalted(salted, salt, iterations)
}

// Verify tells whether a password is the credential's. It takes milliseconds, on purpose.
func (m Mechanism) Verify(c Credential, password string) bool {
	derived, err := m.derive(password, c.Salt, c.Iterations)
	return err == nil && hmac.Equal(derived.StoredKey, c.StoredKey)
}
