package api

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/sasl"
)

// saslHandshake chooses a mechanism. After version 0 its messages come without request headers.
func (c call) saslHandshake(request *kmsg.SASLHandshakeRequest, response *kmsg.SASLHandshakeResponse) {
	if c.stage == known && (c.expires.IsZero() || request.Version == 0) {
		response.ErrorCode = kerr.IllegalSaslState.Code
		return
	}
	offered, wanted := c.Settings.LoginOn(c.connection.Listener).Mechanisms, sasl.Mechanism(request.Mechanism)
	if c.stage == known && wanted != c.mechanism { // A login is renewed as it was made.
		offered = []sasl.Mechanism{c.mechanism}
	}
	for _, m := range offered {
		response.SupportedMechanisms = append(response.SupportedMechanisms, string(m))
	}
	switch {
	case c.stage == proving:
		response.ErrorCode, response.SupportedMechanisms = kerr.IllegalSaslState.Code, nil
		c.fail(errOutOfTurn)
	case !slices.Contains(offered, wanted):
		response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		c.fail(fmt.Errorf("it asked for mechanism %.20q, and may have %v", wanted, offered))
	default:
		c.stage, c.mechanism, c.scram = proving, wanted, nil
		c.bare.Store(request.Version == 0)
	}
}
