// Package hosts spreads a measurement over the agents that a hosts file lists.
//
// It is internal to Millrace and not offered as API.
package hosts

import (
	"context"
	"errors"

	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/experiments/target"
)

// File is a hosts file that has been checked.
type File struct{}

// Load reads a hosts file. It reaches no host.
func Load(path string) (*File, error) { return nil, errors.ErrUnsupported }

// Fleet is a session with every agent of a hosts file.
type Fleet struct{}

// Connect fails within seconds if an agent cannot be reached. ctx bounds only
// the connecting. The caller must Close the fleet.
func Connect(ctx context.Context, file *File) (*Fleet, error) { return nil, errors.ErrUnsupported }

// Check stands in for Spec.Check: it says why these hosts could not run a
// target, and starts nothing. Parent, Executable and KafkaHome are the agents' own.
func (f *Fleet) Check(ctx context.Context, spec target.Spec) error { return errors.ErrUnsupported }

// Open stands in for target.Open. One target is open at a time.
func (f *Fleet) Open(ctx context.Context, spec target.Spec) (target.Running, error) {
	return nil, errors.ErrUnsupported
}

// Factory is for runner.Options. It serves one run at a time, of either driver.
func (f *Fleet) Factory() driver.Factory { return nil }

// Ceilings measures every host, and the links between them.
func (f *Fleet) Ceilings(ctx context.Context, quick bool) (*ceilings.Ceilings, error) {
	return nil, errors.ErrUnsupported
}

// Close makes the agents stop whatever still runs, and delete its data.
func (f *Fleet) Close() error { return nil }
