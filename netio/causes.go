package netio

import (
	"errors"
	"fmt"
	"io"
	"syscall"
)

// reason is why the broker refused or cut a connection.
type reason uint8

const (
	tooManyConnections reason = iota
	tooManyFromAddress
	noDescriptors
	failedHandshake
	unauthenticated
	badRequest
	idle
	stalled
	unread
	reasons
)

var reasonNames = [reasons]string{
	"max_connections", "max_connections_per_ip", "descriptors", "handshake", "unauthenticated", "bad_request", "idle", "stalled", "unread",
}

// closing is an error with the reason under which it is counted.
type closing struct {
	error
	reason reason
}

func (c closing) Unwrap() error { return c.error }

func (r reason) because(format string, args ...any) error {
	return closing{fmt.Errorf(format, args...), r}
}

var (
	errIdle      = idle.because("it made no progress for connections.max.idle.ms")
	errStalled   = stalled.because("it left a request half sent while others waited for memory")
	errHalfSent  = stalled.because("it left a request half sent for socket.request.read.timeout.ms")
	errUnread    = unread.because("it was not reading, and unread responses had passed queued.max.response.bytes")
	errSlowLogin = unauthenticated.because("it did not authenticate within connection.authentication.timeout.ms")
	errLongLogin = unauthenticated.because("it sent more than is taken before authentication: %d bytes in a request, or %d in all", freeBytes, strangerBytes)
	errDisplaced = unauthenticated.because("it had not authenticated, and its place was needed")
)

// Closed counts the connections that were refused or cut, by a fixed set of reasons.
func (s *Server) Closed() map[string]int64 {
	counts := map[string]int64{}
	for r, name := range reasonNames {
		counts[name] = s.closed[r].Load()
	}
	return counts
}

// report counts and logs the first cause of a connection's end, unless the client simply left.
func (c *connection) report(cause error) {
	if cause != nil && !hungUp(cause) && !c.reported.Swap(true) {
		c.server.complain("closing a client's connection", cause, "client", c.remote)
	}
}

func hungUp(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
}

// streamEnded tells a reader's errors that only say that there is no more to read.
func streamEnded(err error) bool {
	return errors.Is(err, errEnded) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// complain counts a cause, and logs at most one line a second for each reason, so
// that clients can neither flood the log nor hide one another.
func (s *Server) complain(message string, cause error, attributes ...any) {
	r := reasons
	if known, counted := errors.AsType[closing](cause); counted {
		r = known.reason
		s.closed[r].Add(1)
	}
	if r != idle && s.complaintDue(r) {
		s.logger.Warn(message, append(attributes, "cause", cause)...)
	}
}

// refusal gives a reason to a handler's cause for ending the connection.
func (c *connection) refusal(cause error) error {
	switch {
	case errors.Is(cause, errEnded):
		return nil
	case c.authenticated.Load():
		return closing{cause, badRequest}
	}
	return closing{cause, unauthenticated}
}
