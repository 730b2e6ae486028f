// Package access is a broker's one judge of who a client is and what it may do,
// for Kafka's requests and for HTTP. It joins the settings to the users and ACLs
// of the metadata.
//
// It is internal to Millrace and not offered as API.
package access

import (
	"context"
	"crypto/x509"
	"log/slog"
	"net/netip"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/principal"
	"github.com/millrace/millrace/core/settings"
)

// A client that keeps trying must not fill the log, so each kind of refusal gets
// complaintBurst lines, and then one every complaintInterval. All are counted.
const complaintBurst, complaintInterval = 20, time.Second

// Guard is safe for concurrent use.
type Guard struct {
	settings  *settings.Broker
	image     func() *metadata.Image
	logger    *slog.Logger
	passwords passwords

	// Failures counts the clients that did not prove who they are, and Denials the
	// operations that were asked for and not allowed.
	Failures, Denials         atomic.Int64
	failureLines, denialLines *rate.Limiter
}

// New returns a guard that goes by the latest image.
func New(given *settings.Broker, image func() *metadata.Image, logger *slog.Logger) *Guard {
	g := &Guard{settings: given, image: image, logger: logger}
	g.failureLines, g.denialLines = rate.NewLimiter(rate.Every(complaintInterval), complaintBurst), rate.NewLimiter(rate.Every(complaintInterval), complaintBurst)
	g.passwords.start()
	return g
}

// Principal is what ACLs call a user.
func Principal(name string) string { return "User:" + name }

// CertificatePrincipal names the holder of a certificate that TLS has verified, by
// a listener's rules. Without a certificate that is acl.Anonymous.
func (g *Guard) CertificatePrincipal(listener string, certificate *x509.Certificate) (string, error) {
	if certificate == nil {
		return acl.Anonymous, nil
	}
	name, err := principal.DistinguishedName(certificate.RawSubject)
	if err == nil {
		name, err = g.settings.LoginOn(listener).Rules.Apply(name)
	}
	if err != nil {
		return "", err
	}
	return Principal(name), nil
}

// Failed counts and logs a client that did not prove who it is.
func (g *Guard) Failed(client netip.Addr, cause error) {
	if g.Failures.Add(1); g.failureLines.Allow() {
		g.logger.Warn("a client failed to authenticate", "client", client, "cause", cause)
	}
}

// DelayRefusal comes before the answer to a failed login, to slow down guessing.
// It returns early if ctx ends.
func (g *Guard) DelayRefusal(ctx context.Context) {
	select {
	case <-time.After(g.settings.FailureDelay):
	case <-ctx.Done():
	}
}

// Allows decides an operation that a client asked for, and logs a denial. It
// never blocks, and without an authorizer it allows everything.
func (g *Guard) Allows(client acl.Client, operation acl.Operation, kind acl.Kind, name string) bool {
	if g.WouldAllow(client, operation, kind, name) {
		return true
	}
	g.Denied(client, operation, kind, name)
	return false
}

// WouldAllow is Allows for what a client did not ask for by name, such as the
// items of a list. It logs nothing.
func (g *Guard) WouldAllow(client acl.Client, operation acl.Operation, kind acl.Kind, name string) bool {
	return g.settings.Policy.Allows(g.image().ACLs, client, operation, kind, name)
}

// Denied counts and logs an operation that was not allowed.
func (g *Guard) Denied(client acl.Client, operation acl.Operation, kind acl.Kind, name string) {
	if g.Denials.Add(1); g.denialLines.Allow() {
		g.logger.Info("denied", "principal", client.Principal, "client", client.Address, "operation", operation.String(),
			"resource", kind.String(), "name", name[:min(len(name), acl.MaxText)])
	}
}
