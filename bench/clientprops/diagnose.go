package clientprops

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// diagnosisTimeout bounds the questions that Diagnose puts to a broker.
const diagnosisTimeout = 2 * time.Second

// MismatchError is a failure to connect whose cause is known to lie in TLS or
// SASL, so that trying again would not help.
type MismatchError struct {
	Cause string
	Err   error
}

func (e *MismatchError) Error() string { return fmt.Sprintf("%s (%v)", e.Cause, e.Err) }
func (e *MismatchError) Unwrap() error { return e.Err }

// MostTelling returns the first MismatchError among the failures at several
// addresses, or else the first that is not nil.
func MostTelling(failures []error) (first error) {
	for _, failure := range failures {
		if _, known := errors.AsType[*MismatchError](failure); known {
			return failure
		} else if first == nil {
			first = failure
		}
	}
	return first
}

// Diagnose turns the failure of a first request to an address into a
// MismatchError if it can, and otherwise returns it as it is. A broker that
// wants another protocol just hangs up, so Diagnose may connect again to learn
// which it speaks. It sends no password.
func (c *Config) Diagnose(ctx context.Context, address string, failure error) error {
	if failure == nil {
		return nil
	}
	cause := c.Security.causeIn(failure)
	if network, ok := errors.AsType[*net.OpError](failure); cause == "" && (!ok || network.Op != "dial") && !isKafkaError(failure) {
		ctx, cancel := context.WithTimeout(ctx, diagnosisTimeout)
		defer cancel()
		cause = c.causeAt(ctx, address)
	}
	if cause == "" {
		return failure
	}
	return &MismatchError{cause, failure}
}

func isKafkaError(err error) bool {
	_, is := errors.AsType[*kerr.Error](err)
	return is
}

// causeIn returns the cause that an error itself gives away, if any.
func (s *Security) causeIn(err error) string {
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	_, misnamed := errors.AsType[x509.HostnameError](err)
	_, invalid := errors.AsType[*tls.CertificateVerificationError](err)
	switch alert := alertIn(err); {
	case untrusted:
		return "the broker's certificate is from an authority that this client does not trust: check ssl.truststore.location"
	case misnamed:
		return "the broker's certificate is for another host: use a name that it lists"
	case invalid:
		return "the broker's certificate is not valid"
	case strings.Contains(alert, "protocol version"):
		return "the broker takes none of ssl.enabled.protocols"
	case !strings.Contains(alert, "certificate") && !strings.Contains(alert, "handshake failure"):
	case s.tls.keyStore+s.tls.chain == "":
		return "the broker wants a client certificate: give ssl.keystore.location"
	default:
		return "the broker does not accept this client's certificate"
	}
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return "the broker refused the user name or the password for " + s.mechanism
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return "the broker does not offer sasl.mechanism=" + s.mechanism
	case errors.Is(err, kerr.IllegalSaslState):
		return "the broker takes no login: " + useProtocol(s.Encrypts(), false)
	}
	return ""
}

// alertIn returns the text of the TLS alert that the other side sent. Go has no exported type for one.
func alertIn(err error) string {
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "remote error" {
		return network.Err.Error()
	}
	return ""
}

// causeAt finds out why a broker hung up.
func (c *Config) causeAt(ctx context.Context, address string) string {
	s := &c.Security
	err := greet(ctx, c.Dialer(), address)
	switch cause := s.causeIn(err); {
	case cause != "":
		return cause
	case err == nil && s.logsIn():
		return "the broker hung up during the login: check security.protocol, sasl.mechanism and the password"
	case err == nil:
		return "the broker hung up after its greeting, as one does that wants a login: " + useProtocol(s.Encrypts(), true)
	case s.Encrypts():
		if greet(ctx, new(net.Dialer).DialContext, address) == nil {
			return "the broker does not speak TLS there: " + useProtocol(false, s.logsIn())
		}
		return ""
	}
	err = greet(ctx, new(tls.Dialer).DialContext, address)
	if _, presented := errors.AsType[*tls.CertificateVerificationError](err); presented || err == nil || alertIn(err) != "" {
		return "the broker speaks TLS there: use security.protocol=SSL or SASL_SSL"
	}
	return ""
}

func useProtocol(encrypts, logsIn bool) string {
	protocols := map[[2]bool]string{
		{false, false}: protocolPlaintext, {true, false}: protocolSSL, {false, true}: protocolSASLPlaintext, {true, true}: protocolSASLSSL,
	}
	return "use security.protocol=" + protocols[[2]bool{encrypts, logsIn}]
}

// greeting is ApiVersions v0, which a broker answers before any login: size, key, version, correlation id, and an empty client id.
const greeting = "\x00\x00\x00\x0a" + "\x00\x12" + "\x00\x00" + "mill" + "\x00\x00"

// greet returns nil if the address answers in Kafka's protocol.
func greet(ctx context.Context, dial func(ctx context.Context, network, address string) (net.Conn, error), address string) error {
	socket, err := dial(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	_, _ = io.WriteString(socket, greeting) // If it fails, the read tells more: an alert may be waiting.
	var header [8]byte
	if _, err := io.ReadFull(socket, header[:]); err != nil {
		return err
	}
	if string(header[4:]) != "mill" {
		return errors.New("the answer is not in Kafka's protocol")
	}
	return nil
}
