package rawdriver

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
)

// logIn authenticates a new connection. If the broker later ends the session,
// the client reconnects as after any failure.
func (c *connection) logIn(ctx context.Context, mechanism sasl.Mechanism, address string, timeout time.Duration) error {
	var handshake kmsg.SASLHandshakeResponse
	if err := c.ask(&kmsg.SASLHandshakeRequest{Mechanism: mechanism.Name()}, &handshake, timeout); err != nil {
		return err
	}
	if err := refusal(handshake.ErrorCode); err != nil {
		return err
	}
	session, message, err := mechanism.Authenticate(ctx, address)
	for done := false; err == nil && (!done || len(message) > 0); {
		var challenge kmsg.SASLAuthenticateResponse
		if err := c.ask(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: message}, &challenge, timeout); err != nil {
			return err
		}
		if err := refusal(challenge.ErrorCode); err != nil || done {
			return err
		}
		done, message, err = session.Challenge(challenge.SASLAuthBytes)
	}
	if err != nil {
		return fatalError{fmt.Errorf("%s: %w", mechanism.Name(), err)}
	}
	return nil
}
