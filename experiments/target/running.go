package target

import (
	"context"
	"errors"
	"time"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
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
	// ClientProperties are those without which a client cannot reach brokers that were started.
	ClientProperties() map[string]string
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

// Open starts a target, and returns once every broker takes requests and knows
// the others. ctx bounds only the start. The caller must Stop it. An External
// cluster is not contacted, since only a workload has its credentials.
func Open(ctx context.Context, spec Spec) (Running, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	if spec.Kind == External {
		return external{spec.Bootstrap, spec.MetricsURLs}, nil
	}
	started, err := startCluster(ctx, spec.withDefaults())
	if err != nil {
		return nil, err
	}
	return started, nil
}

// external is a cluster that somebody else started.
type external struct{ bootstrap, metricsURLs []string }

var errExternal = errors.New("faults and delays need brokers that the experiment started, and this cluster was already running")

func (e external) Bootstrap() []string   { return e.bootstrap }
func (e external) MetricsURLs() []string { return e.metricsURLs }

func (external) Kind() Kind                           { return External }
func (external) ClientProperties() map[string]string  { return nil }
func (external) Describe(*result.Broker)              {}
func (external) Usage() []runner.Usage                { return nil }
func (external) DataBytes() int64                     { return 0 }
func (external) FreeBytes() int64                     { return 0 }
func (external) ResetPeaks() error                    { return nil }
func (external) Kill(int32) error                     { return errExternal }
func (external) Restart(context.Context, int32) error { return errExternal }
func (external) Pause(int32) error                    { return errExternal }
func (external) Resume(int32) error                   { return errExternal }
func (external) Isolate(int32) error                  { return errExternal }
func (external) Heal() error                          { return errExternal }
func (external) Restore(context.Context) error        { return nil }
func (external) AwaitEmpty(context.Context) error     { return nil }
func (external) Stop() error                          { return nil }

func (external) SetDelay(roundTrip time.Duration) error {
	if roundTrip != 0 {
		return errExternal
	}
	return nil
}

func (external) Watch(ctx context.Context) error {
	<-ctx.Done()
	return nil
}
