package agent

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/big"
	"os"
	"strings"
)

const (
	// TokenVariable holds the token when no file is named.
	TokenVariable = "MILLRACE_AGENT_TOKEN"

	// Whoever can reach an agent learns its public key, and can try guesses
	// against that at leisure. So a token is long, and each guess is slow.
	minTokenLength = 32
	maxTokenBytes  = 4096
	keyIterations  = 100_000

	tokenAdvice = "make one with `openssl rand -hex 32`"
)

// ErrWrongToken is the failure of a handshake between holders of different tokens.
var ErrWrongToken = errors.New("it does not hold the same token, or is not an agent")

// Token is the secret that a coordinator and its agents share. It holds only
// two keys derived from the text, one for each end of a TLS connection, so the
// text itself cannot be sent, logged or stored.
type Token struct{ agent, coordinator *tls.Certificate }

// ReadToken reads the token from a file or, if path is empty, from TokenVariable.
func ReadToken(path string) (Token, error) {
	if path == "" {
		text := os.Getenv(TokenVariable)
		if text == "" {
			return Token{}, fmt.Errorf("no token: name a token file or set %s (%s)", TokenVariable, tokenAdvice)
		}
		return NewToken(text)
	}
	file, err := os.Open(path)
	if err != nil {
		return Token{}, fmt.Errorf("read the token: %w", err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxTokenBytes+1))
	if err != nil {
		return Token{}, fmt.Errorf("read the token: %w", err)
	}
	return NewToken(string(text))
}

// NewToken derives the keys. A byte order mark and space around the text are ignored.
func NewToken(text string) (Token, error) {
	if len(text) > maxTokenBytes {
		return Token{}, fmt.Errorf("the token is longer than %d bytes", maxTokenBytes)
	}
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if len(text) < minTokenLength {
		return Token{}, fmt.Errorf("the token is shorter than %d characters: %s", minTokenLength, tokenAdvice)
	}
	seeds, err := pbkdf2.Key(sha256.New, text, []byte("millrace bench agent"), keyIterations, 2*ed25519.SeedSize)
	if err != nil {
		return Token{}, fmt.Errorf("derive keys from the token: %w", err)
	}
	agent, agentErr := certify(seeds[:ed25519.SeedSize])
	coordinator, coordinatorErr := certify(seeds[ed25519.SeedSize:])
	return Token{agent, coordinator}, errors.Join(agentErr, coordinatorErr)
}

// certify wraps a key in the certificate that TLS needs. Only the key is ever checked.
func certify(seed []byte) (*tls.Certificate, error) {
	key, template := ed25519.NewKeyFromSeed(seed), &x509.Certificate{SerialNumber: big.NewInt(1)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, err
}

// pinned returns the TLS of one end, which accepts only a peer that proves it has the other's key.
func pinned(own, peer *tls.Certificate) *tls.Config {
	expected := peer.PrivateKey.(ed25519.PrivateKey).Public().(ed25519.PublicKey)
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{*own},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // There is no chain or name to check: VerifyConnection pins the key.
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !expected.Equal(state.PeerCertificates[0].PublicKey) {
				return ErrWrongToken
			}
			return nil
		},
	}
}
