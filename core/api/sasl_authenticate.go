package api

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/access"
	"github.com/millrace/millrace/core/sasl"
	"github.com/millrace/millrace/core/wire"
)

var (
	errOutOfTurn   = errors.New("a login is one SaslHandshake, and then SaslAuthenticate")
	errAnotherUser = errors.New("a connection cannot change its user")
)

func (c call) saslAuthenticate(request *kmsg.SASLAuthenticateRequest, response *kmsg.SASLAuthenticateResponse) {
	if c.stage != proving {
		response.ErrorCode, response.ErrorMessage = kerr.IllegalSaslState.Code, new("no login is under way on this connection")
		if c.stage == stranger {
			c.fail(errOutOfTurn)
		}
		return
	}
	var err error
	if response.SASLAuthBytes, err = c.prove(request.SASLAuthBytes); err != nil {
		response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("Authentication failed: "+err.Error())
	} else if c.stage == known {
		response.SessionLifetimeMillis = c.Settings.LoginOn(c.connection.Listener).Lifetime(c.mechanism).Milliseconds()
	}
}

// bareToken serves a frame that is only a message of SASL. There is no way to tell of a failure but to close.
func (c call) bareToken(e wire.Exchange) {
	message := bytes.Clone(e.Frame())
	e.ReleaseFrame()
	if c.stage != proving {
		e.Abort(errShutOut)
	} else if reply, err := c.prove(message); err != nil {
		e.Abort(errShutOut)
	} else {
		c.bare.Store(c.stage == proving)
		e.Respond(wire.Response{Bytes: kbin.AppendBytes(nil, reply)})
	}
}

// prove takes the client's next message. After the last, the client is known or shut out.
func (c call) prove(message []byte) ([]byte, error) {
	principal, reply, err := c.step(message)
	if err == nil && principal != "" && c.Authenticated() && principal != c.client.Principal {
		err = errAnotherUser
	}
	if err != nil {
		c.fail(fmt.Errorf("%s: %w", c.mechanism, err))
		c.Guard.DelayRefusal(c.ctx)
		return nil, err
	}
	if principal != "" {
		if lifetime := c.Settings.LoginOn(c.connection.Listener).Lifetime(c.mechanism); lifetime > 0 {
			c.expires = time.Now().Add(lifetime)
		}
		c.recognise(principal)
	}
	return reply, nil
}

// step returns no principal until the mechanism is through.
func (c call) step(message []byte) (principal string, reply []byte, err error) {
	users := c.Cluster.Image().Users
	switch {
	case c.mechanism == sasl.Plain:
		var name, password string
		if name, password, err = sasl.ParsePlain(message); err == nil {
			principal, err = c.Guard.CheckPassword(c.ctx, c.connection.Listener, name, password)
		}
	case c.scram == nil:
		c.scram, reply, err = sasl.BeginScram(c.mechanism, users, message, rand.Text())
	default:
		if reply, err = c.scram.Finish(users, message); err == nil {
			principal, c.scram = access.Principal(c.scram.Name), nil
		}
	}
	return principal, reply, err
}
