package target

import (
	"context"
	"errors"
	"time"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/workload"
)

// Running is a target that takes requests, and lives through many runs. Its
// methods may be called from several goroutines. Those of an External target
// measure nothing, and return an error if asked for a fault.
type Running interface {
	// Usage keeps counting across a Kill and a Restart.
	runner.Processes

	Kind() Kind
	// Bootstrap has each broker's address for clients, in order of id.
	Bootstrap() []string
	// MetricsURLs has each broker's /metrics, or nothing.
	MetricsURLs() []string
	// FreeBytes is the room for more data, or 0 if that is not known.
	FreeBytes() int64
	// ResetPeaks makes peak memory start again from what is resident now.
	ResetPeaks() error
	// Watch returns why a broker ended without being asked to, or nil once ctx ends.
	Watch(ctx context.Context) error

	// Kill is kill -9. It returns once the process has ended.
	Kill(id int32) error
	// Restart starts a killed broker on the same data and ports, and returns once it takes requests.
	Restart(ctx context.Context, id int32) error
	// Pause is SIGSTOP, and Resume is SIGCONT.
	Pause(id int32) error
	Resume(id int32) error
	// Isolate holds all traffic between a broker and the other brokers and
	// controllers, in both directions, until Heal. Clients still reach it.
	Isolate(id int32) error
	Heal() error
	// SetDelay replaces Spec.Delay.
	SetDelay(roundTrip time.Duration) error
	// Restore heals, resumes and restarts whatever needs it. It leaves the delay as it is.
	Restore(ctx context.Context) error
	// AwaitEmpty returns once no broker has files of any topic but its internal ones.
	AwaitEmpty(ctx context.Context) error

	// Stop ends every process and deletes the data. It may be called again.
	Stop() error
}

var errNotYet = errors.New("this target cannot be started yet")

// Open starts a target, and returns once every broker takes requests and knows
// the others. ctx bounds only the start. The caller must Stop it.
func Open(context.Context, Spec) (Running, error) { return nil, errNotYet }

// MeasureOn makes one of many runs on a target. It sets the options that say
// where the brokers are, checks the free disk, resets peak memory, and fails the
// run if a broker dies unasked. Afterwards it undoes the run's faults, and waits
// until its data has left the disk. It returns as runner.Run does.
func MeasureOn(context.Context, Running, workload.Workload, runner.Options) (*result.Result, error) {
	return nil, errNotYet
}
