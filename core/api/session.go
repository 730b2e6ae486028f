package api

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/sasl"
	"github.com/millrace/millrace/core/wire"
)

// stage is how far a client is in proving who it is.
//
//	stranger ─ SaslHandshake → proving ─ SaslAuthenticate → known
//	                              ↑──── SaslHandshake, to renew ───┘
//
// A client of a listener without SASL begins known. Any failure leaves it shutOut.
type stage int

const (
	stranger stage = iota
	proving
	known
	shutOut
)

var (
	errShutOut = errors.New("it failed to authenticate")
	errExpired = errors.New("it did not authenticate again within connections.max.reauth.ms")
)

// session is one connection, and implements wire.Handler.
type session struct {
	*Handler
	connection wire.Connection
	// client, and exempt if no ACL can refuse it, are fixed once it has authenticated.
	client acl.Client
	exempt bool
	// authenticated and bare are read while Serve runs. bare is set while frames are SASL's own tokens.
	authenticated, bare atomic.Bool

	stage     stage
	mechanism sasl.Mechanism
	scram     *sasl.Scram
	// expires is zero if the client need not authenticate again.
	expires time.Time
}

// Open implements wire.Service.
func (h *Handler) Open(connection wire.Connection) wire.Handler {
	s := &session{Handler: h, connection: connection, client: acl.Client{Address: connection.Remote.Addr().Unmap()}}
	if connection.Protocol.SASL() {
		return s
	}
	if principal, err := h.Guard.CertificatePrincipal(connection.Listener, connection.Certificate); err != nil {
		s.fail(err)
	} else {
		s.recognise(principal)
	}
	return s
}

func (s *session) recognise(principal string) {
	if s.stage = known; !s.authenticated.Load() {
		s.client.Principal, s.exempt = principal, s.Settings.Policy.Exempts(principal)
		s.authenticated.Store(true)
	}
}

func (s *session) fail(cause error) {
	s.stage = shutOut
	s.Guard.Failed(s.client.Address, cause)
}

// Authenticated implements wire.Handler.
func (s *session) Authenticated() bool { return s.authenticated.Load() }

// inGoodStanding tells whether any request may be served.
func (s *session) inGoodStanding() bool {
	return s.stage == known && (s.expires.IsZero() || time.Now().Before(s.expires))
}

// checkStanding says why the connection must close in place of serving a row.
func (s *session) checkStanding(r *route) error {
	switch {
	case s.inGoodStanding(), s.stage != shutOut && r.rule.open:
		return nil
	case s.stage == known:
		return errExpired
	case s.stage == shutOut:
		return errShutOut
	}
	err := fmt.Errorf("it sent %s without having logged in, and listener %s needs SASL", r.key.Name(), s.connection.Listener)
	s.fail(err)
	return err
}

// Admit implements wire.Handler.
func (s *session) Admit(key int16) wire.Admission {
	if s.bare.Load() {
		return wire.Admission{MaxBytes: smallRequest, Bare: true}
	}
	if r := routeOf(key); r != nil {
		return wire.Admission{MaxBytes: r.maxBytes, Pipelined: r.key == kmsg.Produce}
	}
	return wire.Admission{}
}

// TryServe implements wire.Handler. It takes the two requests that come at the
// rate of records, for which waking a goroutine would be a large part of the cost.
func (s *session) TryServe(e wire.Exchange) bool {
	if !s.inGoodStanding() {
		return false
	}
	head := readHeader(e.Frame())
	c := call{session: s, route: routeOf(head.key), ctx: e.Context()}
	switch {
	case !c.route.serves(head.version):
	case c.route.key == kmsg.Produce:
		return c.tryProduce(e, head)
	case c.route.key == kmsg.OffsetCommit:
		return c.tryOffsetCommit(e, head)
	}
	return false
}

// Serve implements wire.Handler.
func (s *session) Serve(e wire.Exchange) {
	if s.bare.Load() {
		call{session: s, ctx: e.Context()}.bareToken(e)
		return
	}
	head := readHeader(e.Frame())
	r := routeOf(head.key)
	switch err := s.checkStanding(r); {
	case err != nil:
		refuse(e, err)
	case r.serves(head.version):
		r.serve(call{session: s, route: r, ctx: e.Context(), clientID: clientIDOf(e.Frame())}, e, head)
	case r.key == kmsg.ApiVersions:
		e.ReleaseFrame()
		e.Respond(head.encode(unsupportedAPIVersions()))
	default:
		refuse(e, fmt.Errorf("it sent version %d of %s, which is served from %d to %d", head.version, r.key.Name(), r.oldest, r.newest))
	}
}
