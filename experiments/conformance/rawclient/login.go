package rawclient

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// Mechanisms is the names that Account takes.
var Mechanisms = []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}

// Account returns franz-go's side of a mechanism, which shares no code with the broker's.
func Account(mechanism, user, password string) sasl.Mechanism {
	switch mechanism {
	case "SCRAM-SHA-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
	}
	return plain.Auth{User: user, Pass: password}.AsMechanism()
}

// Login authenticates with a version of SaslAuthenticate, and returns the last response of that.
func (c *Conn) Login(account sasl.Mechanism, version int16) (last *kmsg.SASLAuthenticateResponse, err error) {
	handshake, err := Call[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: account.Name()})
	if err == nil {
		err = kerr.ErrorForCode(handshake.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	err = Converse(account, func(message []byte) ([]byte, error) {
		var err error
		if last, err = Call[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{Version: version, SASLAuthBytes: message}); err != nil {
			return nil, err
		}
		return last.SASLAuthBytes, kerr.ErrorForCode(last.ErrorCode)
	})
	return last, err
}

// Converse runs a mechanism to its end, over whatever carries its messages.
func Converse(account sasl.Mechanism, exchange func(message []byte) ([]byte, error)) error {
	session, message, err := account.Authenticate(context.Background(), "")
	for done := false; err == nil && !done; {
		if message, err = exchange(message); err == nil {
			done, message, err = session.Challenge(message)
		}
	}
	return err
}
