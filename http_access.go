package millrace

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"time"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/sasl"
)

// clientKey has a request's acl.Client in its context.
type clientKey struct{}

var errNoLogin = errors.New("this port needs a user and a password, by HTTP Basic authentication")

// refuseHTTP answers in the form that schema registry clients read.
func refuseHTTP(w http.ResponseWriter, r *http.Request, status int, cause error) {
	if r.ContentLength != 0 {
		// The server would read on to the end of the body, for as long as its sender likes.
		w.Header().Set("Connection", "close")
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Second))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct {
		Code    int    `json:"error_code"`
		Message string `json:"message"`
	}{status, cause.Error()})
}

// serveAuthenticated is the only way to the routes.
func (b *Broker) serveAuthenticated(w http.ResponseWriter, r *http.Request) {
	routes := b.routes.Load()
	if routes == nil {
		refuseHTTP(w, r, http.StatusServiceUnavailable, errStarting)
		return
	}
	// Otherwise any page in an operator's browser could change schemas, on loopback or with a remembered password.
	if err := new(http.CrossOriginProtection).Check(r); err != nil {
		refuseHTTP(w, r, http.StatusForbidden, err)
		return
	}
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	client := acl.Client{Address: remote.Addr().Unmap().WithZone("")}
	var err error
	switch client.Principal, err = b.principalOf(r); {
	case err == nil:
		routes.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), clientKey{}, client)))
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled):
		refuseHTTP(w, r, http.StatusServiceUnavailable, errors.New("too many passwords are being checked; try again"))
	default:
		// Many clients send their password only when asked for it.
		if !errors.Is(err, errNoLogin) {
			b.guard.Failed(client.Address, fmt.Errorf("over HTTP: %w", err))
			b.guard.DelayRefusal(r.Context())
		}
		if errors.Is(err, errNoLogin) || errors.Is(err, sasl.ErrRefused) {
			w.Header().Set("WWW-Authenticate", `Basic realm="millrace", charset="UTF-8"`)
		}
		refuseHTTP(w, r, http.StatusUnauthorized, err)
	}
}

// principalOf knows a client as the Kafka listener that the port follows would.
func (b *Broker) principalOf(r *http.Request) (string, error) {
	if b.webListener.Protocol.SASL() {
		name, password, given := r.BasicAuth()
		if !given {
			return "", errNoLogin
		}
		ctx, cancel := context.WithTimeout(r.Context(), b.settings.AuthenticationTime)
		defer cancel()
		return b.guard.CheckPassword(ctx, b.webListener.Name, name, password)
	}
	var certificate *x509.Certificate
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		certificate = r.TLS.VerifiedChains[0][0]
	}
	return b.guard.CertificatePrincipal(b.webListener.Name, certificate)
}

// permits asks the ACLs about a request that has passed serveAuthenticated.
func (b *Broker) permits(r *http.Request, operation acl.Operation, kind acl.Kind, name string) bool {
	client, known := r.Context().Value(clientKey{}).(acl.Client)
	return known && b.guard.Allows(client, operation, kind, name)
}

// demand guards a route with an operation on the cluster.
func (b *Broker) demand(operation acl.Operation, route http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if b.permits(r, operation, acl.Cluster, acl.ClusterName) {
			route.ServeHTTP(w, r)
		} else {
			refuseHTTP(w, r, http.StatusForbidden, fmt.Errorf("this needs an ACL that allows %s on the cluster", operation))
		}
	})
}
