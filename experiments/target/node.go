package target

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/schedule"
	"github.com/millrace/millrace/experiments/target/child"
)

// program is what differs between the kinds of broker.
type program interface {
	start() (*life, error)
	// stop ends a process whose data is about to be deleted.
	stop(*child.Child) error
	describe(*result.Broker)
}

// life is one process of a node.
type life struct {
	*child.Child
	awaitReady func(context.Context) error
}

// Node is one broker of either kind, with temporary data. Its methods may be
// called from several goroutines, and mean what those of Running do.
type Node struct {
	spec    NodeSpec
	program program
	data    *dataFolder
	// death ends, with the reason as its cause, when a process ends unasked.
	death context.Context
	die   context.CancelCauseFunc

	mutex   sync.Mutex
	life    *life // nil while killed
	stopped bool
	spent   runner.Usage // by earlier lives
	began   time.Time
	ready   time.Duration // the first time
}

// StartNode starts the process, and does not wait for it to be ready, since
// voters wait for each other. ctx bounds only the start. The caller must Stop it.
func StartNode(ctx context.Context, spec NodeSpec) (*Node, error) {
	n := &Node{spec: spec.withDefaults()}
	err := n.spec.validate()
	if err != nil {
		return nil, err
	}
	if n.data, err = newDataFolder(spec.Local.Parent); err != nil {
		return nil, err
	}
	n.death, n.die = context.WithCancelCause(context.Background())
	if spec.Kind == Kafka {
		n.program, err = prepareKafka(ctx, n.spec, n.data)
	} else {
		n.program, err = prepareMillrace(n.spec, n.data)
	}
	if err == nil {
		n.began = time.Now()
		_, err = n.begin()
	}
	if err != nil {
		_ = n.Stop() // The first failure is the cause.
		return nil, err
	}
	return n, nil
}

// begin starts a process, where there is none.
func (n *Node) begin() (*life, error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.stopped {
		return nil, fmt.Errorf("%s has been stopped", n.spec.name())
	}
	if n.life != nil {
		return nil, fmt.Errorf("%s cannot restart, as it has not been killed", n.spec.name())
	}
	started, err := n.program.start()
	if err != nil {
		return nil, err
	}
	n.life = started
	go func() {
		reason := started.ExitReason()
		if n.current() == started {
			n.die(fmt.Errorf("%s died: %w", started.Name, reason))
		}
	}()
	return started, nil
}

func (n *Node) current() *life {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.life
}

func (n *Node) errDown() error { return fmt.Errorf("%s is not running", n.spec.name()) }

// AwaitReady returns nil once the broker takes requests.
func (n *Node) AwaitReady(ctx context.Context) error {
	running := n.current()
	if running == nil {
		return n.errDown()
	}
	if err := running.awaitReady(ctx); err != nil {
		return err
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.ready == 0 {
		n.ready = time.Since(n.began)
	}
	return nil
}

// Address is where clients reach the broker.
func (n *Node) Address() string { return n.spec.Reach.Client }

// MetricsURL is empty for a broker that serves no metrics.
func (n *Node) MetricsURL() string {
	if n.spec.Kind != Millrace || n.spec.Listen.HTTP == "" {
		return ""
	}
	return "http://" + n.spec.Reach.HTTP + "/metrics"
}

// Describe fills in what is known of the broker without a run. It names no path or address.
func (n *Node) Describe(broker *result.Broker) {
	n.program.describe(broker)
	broker.Kind, broker.FileSystem = string(n.spec.Kind), n.data.fileSystem
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.ready > 0 {
		broker.ReadyMs = new(milliseconds(n.ready))
	}
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// Usage returns what all the node's processes have used, and false if that is not known.
func (n *Node) Usage() (runner.Usage, bool) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.usage()
}

func (n *Node) usage() (runner.Usage, bool) {
	if n.life == nil {
		return n.spent, n.spent != runner.Usage{}
	}
	now, known := n.life.Usage()
	return runner.Usage{
		CPU: n.spent.CPU + now.CPU, WrittenBytes: n.spent.WrittenBytes + now.WrittenBytes,
		RSSBytes: now.RSSBytes, PeakRSSBytes: max(n.spent.PeakRSSBytes, now.PeakRSSBytes),
	}, known
}

// DataBytes returns the disk space that the broker's data takes, at a small and bounded cost.
func (n *Node) DataBytes() int64 { return n.data.gauge.read() }

// FreeBytes returns the room for more data, or 0 if that is not known.
func (n *Node) FreeBytes() int64 { return freeBytes(n.data.path) }

// ResetPeaks makes peak memory start again from what is resident now, and counts the data afresh.
func (n *Node) ResetPeaks() error {
	n.data.gauge.reset()
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.spent.PeakRSSBytes = 0; n.life == nil {
		return nil
	}
	return n.life.ResetPeak()
}

// Watch returns why the broker ended without being asked to, or nil once ctx ends.
func (n *Node) Watch(ctx context.Context) error {
	select {
	case <-n.death.Done():
	case <-ctx.Done():
	}
	return context.Cause(n.death)
}

// Kill is kill -9. It returns once the process has ended.
func (n *Node) Kill() error {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.life == nil {
		return n.errDown()
	}
	if usage, known := n.usage(); known {
		n.spent, n.spent.RSSBytes = usage, 0
	}
	n.life.Kill()
	n.life = nil
	return nil
}

// Restart starts a killed broker on the same data and ports, and returns once it takes requests.
func (n *Node) Restart(ctx context.Context) error {
	started, err := n.begin()
	if err != nil {
		return err
	}
	return started.awaitReady(ctx)
}

// Pause is SIGSTOP.
func (n *Node) Pause() error { return n.signal(syscall.SIGSTOP) }

// Resume is SIGCONT.
func (n *Node) Resume() error { return n.signal(syscall.SIGCONT) }

func (n *Node) signal(signal syscall.Signal) error {
	if running := n.current(); running == nil || running.Process.Signal(signal) != nil {
		return n.errDown()
	}
	return nil
}

// Restore resumes or restarts the broker if it needs that, and returns once it
// has started. One that died unasked is not restarted, and its death is the
// error. Restore the nodes of a cluster together, as they wait for each other.
func (n *Node) Restore(ctx context.Context) error {
	if err := context.Cause(n.death); err != nil {
		return err
	}
	if n.current() == nil {
		return n.Restart(ctx)
	}
	if err := n.Resume(); err != nil {
		return err
	}
	return n.AwaitReady(ctx)
}

// AwaitEmpty returns once the broker has no files of any topic but its internal ones.
func (n *Node) AwaitEmpty(ctx context.Context) error {
	if err := schedule.Poll(ctx, pollInterval, settleTimeout, func(context.Context) error { return n.data.checkEmpty() }); err != nil {
		return fmt.Errorf("%s did not delete its data: %w", n.spec.name(), err)
	}
	return nil
}

// Stop ends the process and deletes the data. It reports a Millrace that did
// not exit cleanly. It may be called again.
func (n *Node) Stop() (err error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.stopped {
		return nil
	}
	if n.life != nil {
		err = n.program.stop(n.life.Child)
	}
	n.life, n.stopped = nil, true
	return errors.Join(err, n.data.remove())
}
