// Package wire declares what passes between the network layer and the request
// handlers, so that neither imports the other.
//
// It is internal to Millrace and not offered as API.
package wire

import (
	"context"
	"net/netip"

	"github.com/millrace/millrace/core/disk"
)

// Admission says how frames of one request type are taken in.
type Admission struct {
	// MaxBytes is the largest frame accepted. Zero refuses the type.
	MaxBytes int
	// Pipelined requests start as soon as the one before them has started.
	// Others wait until every earlier response has been sent, and no large
	// frame is read behind them.
	Pipelined bool
	// Bare frames have no request header, like the tokens that follow version 0 of
	// SaslHandshake. They may be as short as the two bytes that were taken for a key.
	Bare bool
}

// Handler answers the requests of one connection. TryServe and Serve are called
// one at a time, in the order of the frames. Admit and Authenticated may be called
// while Serve runs, and must not block.
type Handler interface {
	// Authenticated must be true before the response that ends a login is given.
	// Until then the connection is held to the limits for strangers, and each frame
	// is admitted only after the one before it is answered. Once true, it is not asked again.
	Authenticated() bool
	Admit(apiKey int16) Admission
	// TryServe is called on an event loop for a request that may start at once,
	// and must not block. If it returns false it has done nothing, and Serve is called.
	TryServe(Exchange) bool
	// Serve may block until the exchange's context ends.
	Serve(Exchange)
}

// Exchange is one request and the place of its response. The handler must call
// ReleaseFrame once, and one of Respond and Abort once, from any goroutine.
type Exchange interface {
	// Frame is the request without its length prefix. The handler may change it.
	Frame() []byte
	// ReleaseFrame returns the frame's memory, and its share of the byte budget.
	ReleaseFrame()
	// Defer runs work, which must not block, once the other requests that are
	// ready have been started, or after a few milliseconds. Only TryServe may call it.
	Defer(work func())
	// Respond never blocks, and takes over the response. The zero Response
	// sends nothing.
	Respond(Response)
	// Abort closes the connection once earlier responses have been sent.
	Abort(cause error)
	// Context ends when the client or the broker goes away.
	Context() context.Context
	// LocalAddress is the address by which the client reached the broker.
	LocalAddress() netip.AddrPort
	RemoteAddress() netip.AddrPort
}

// Response is an encoded response with its length prefix, and with gaps that
// are filled from files as it is sent.
type Response struct {
	Bytes   []byte
	Splices []Splice
	// Last, if not nil, is why the connection closes once this response is sent.
	Last error
}

// Splice puts a file range before Bytes[At]. Splices are in order of At.
type Splice struct {
	At    int
	Range disk.Range
}

// Release gives up the response's files.
func (r Response) Release() {
	for _, splice := range r.Splices {
		splice.Range.Release()
	}
}
