// Package probe measures the ceilings of a machine and of the links between machines.
//
// It is internal to Millrace and not offered as API.
package probe

import (
	"context"
	"errors"
	"net"

	"github.com/millrace/millrace/bench/ceilings"
)

// Options say where and how thoroughly to measure.
type Options struct {
	// Dir is an existing folder on the disk to measure. Empty leaves the disk out.
	Dir string
	// Quick takes about 2 s in place of about 30.
	Quick bool
	// Progress, if not nil, is told what is about to be measured.
	Progress func(step string)
}

// Measure returns the ceilings of this machine, as one Host without a name. It
// removes what it wrote however it ends. To describe several machines, name
// each one's Hosts[0], gather them in one Ceilings and add the Links.
func Measure(ctx context.Context, options Options) (*ceilings.Ceilings, error) {
	return nil, errors.ErrUnsupported
}

// ServeLink answers the probes that reach listener and know key, until ctx
// ends. It closes listener, and returns nil once every connection is closed.
func ServeLink(ctx context.Context, listener net.Listener, key string) error {
	return errors.ErrUnsupported
}

// MeasureLink measures the path from this machine to a ServeLink at address.
// The key crosses the network as it is: make one for the occasion. A quick
// measurement takes about half a second, and a full one about 3 s.
func MeasureLink(ctx context.Context, address, key string, quick bool) (ceilings.Path, error) {
	return ceilings.Path{}, errors.ErrUnsupported
}
