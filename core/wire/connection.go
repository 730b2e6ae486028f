package wire

import (
	"crypto/x509"
	"net/netip"
)

// Protocol is a listener's security protocol, spelt as in Kafka.
type Protocol string

// The security protocols.
const (
	Plaintext     Protocol = "PLAINTEXT"
	SSL           Protocol = "SSL"
	SASLPlaintext Protocol = "SASL_PLAINTEXT"
	SASLSSL       Protocol = "SASL_SSL"
)

// TLS tells whether connections are encrypted.
func (p Protocol) TLS() bool { return p == SSL || p == SASLSSL }

// SASL tells whether clients must log in.
func (p Protocol) SASL() bool { return p == SASLPlaintext || p == SASLSSL }

// Connection is what is known of a client before its first request.
type Connection struct {
	// Listener is the name, in capitals, of the listener that took the client.
	Listener string
	Protocol Protocol
	// Certificate is the client's own, verified against the trust store. It is nil if none was shown.
	Certificate *x509.Certificate
	// Local is the address by which the client reached the broker.
	Local, Remote netip.AddrPort
}

// Service gives each connection a handler of its own.
type Service interface {
	// Open is called after any TLS handshake, from any goroutine, and must not block.
	Open(Connection) Handler
}
