package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"

	"github.com/millrace/millrace/core/settings"
)

// Peers is mutual TLS between brokers. It implements peer.Security.
//
// Clients' certificates often come from the brokers' authority, so being trusted
// is not enough. Both ends also check that the other's is a broker's.
type Peers struct {
	*Keeper
	subjects []*regexp.Regexp
	clients  []*Keeper
}

// OpenPeers reads the stores of the peer port. clients are the keepers of the other ports.
func OpenPeers(listener string, given settings.TLS, subjects []string, clients []*Keeper, logger *slog.Logger) (*Peers, error) {
	if !given.Trust.Given() {
		return nil, fmt.Errorf("brokers use mutual TLS on listener %s, and need ssl.truststore.location to check each other", listener)
	}
	given.ClientAuth = settings.CertificateRequired
	p := &Peers{Keeper: &Keeper{listener: listener, given: given, logger: logger, usable: servesBothEnds}, clients: clients}
	for _, subject := range subjects {
		p.subjects = append(p.subjects, subjectPattern(subject))
	}
	return p, p.open()
}

// servesBothEnds finds at once what would otherwise be a cluster that never forms.
func servesBothEnds(config *tls.Config) error {
	usages := config.Certificates[0].Leaf.ExtKeyUsage
	has := func(usage x509.ExtKeyUsage) bool { return slices.Contains(usages, usage) }
	if len(usages) == 0 || has(x509.ExtKeyUsageAny) || has(x509.ExtKeyUsageServerAuth) && has(x509.ExtKeyUsageClientAuth) {
		return nil
	}
	return fmt.Errorf("the certificate of %q needs both serverAuth and clientAuth as its extended key usage, since brokers dial each other", Subject(config.Certificates[0].Leaf))
}

// Server returns the configuration for a connection that a peer has opened.
func (p *Peers) Server() *tls.Config {
	config := p.Config().Clone()
	config.VerifyConnection = func(state tls.ConnectionState) error { return p.checkBroker(config, state.PeerCertificates) }
	return config
}

// Client returns the configuration for dialling a peer.
func (p *Peers) Client(address string) *tls.Config {
	config, host := p.Config().Clone(), ""
	if p.given.CheckHost {
		host, _, _ = net.SplitHostPort(address)
	}
	// Go would keep back a certificate that the peer does not list an authority for, and so hide the cause.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &config.Certificates[0], nil }
	// Go cannot skip the host alone, so the chain is verified here.
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := verify(state.PeerCertificates, config.ClientCAs, x509.ExtKeyUsageServerAuth, host); err != nil {
			return err
		}
		return p.checkBroker(config, state.PeerCertificates)
	}
	return config
}

// checkBroker takes a chain that has been verified.
func (p *Peers) checkBroker(own *tls.Config, chain []*x509.Certificate) error {
	mine, subject := own.Certificates[0].Leaf, Subject(chain[0])
	switch {
	case chain[0].Equal(mine), subject != "" && subject == Subject(mine):
	case slices.ContainsFunc(p.subjects, func(pattern *regexp.Regexp) bool { return pattern.MatchString(subject) }):
	case len(p.subjects) == 0 && p.given.OwnTrust && !slices.ContainsFunc(p.clients, func(k *Keeper) bool { return k.sharesAuthority(chain, own.ClientCAs) }):
	default:
		return fmt.Errorf("the certificate of %q is trusted, but is not a broker's: if it should be, add it to %s", subject, settings.PeerSubjectsName)
	}
	return nil
}

// sharesAuthority tells whether the listener trusts a chain that peers trust. It tries the
// issuers that the peers' store supplies, since a client could leave those out to seem unknown.
func (k *Keeper) sharesAuthority(chain []*x509.Certificate, peers *x509.CertPool) bool {
	authorities := k.Config().ClientCAs
	if authorities == nil {
		return false
	}
	options := x509.VerifyOptions{Roots: authorities, Intermediates: peers.Clone(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
	for _, issuer := range chain[1:] {
		options.Intermediates.AddCert(issuer)
	}
	_, err := chain[0].Verify(options)
	return err == nil
}
