// Package target starts and stops brokers on this machine, each as a process of
// its own, for experiments and for `millrace cluster`.
//
// It is internal to Millrace and not offered as API.
package target

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	startTimeout = 60 * time.Second
	stopTimeout  = 15 * time.Second // from SIGTERM to SIGKILL
)

// Broker is one process of `millrace serve`.
type Broker struct {
	Launch
	Process *os.Process

	// These are set once AwaitReady has returned nil.
	Address    string
	MetricsURL string // empty without Launch.HTTP
	ReadyAfter time.Duration

	log       tail
	announced chan struct{}
	exited    chan struct{}
	exit      error // set before exited is closed
}

// Start starts the process, without waiting for it to be ready. The caller must
// Stop or Kill it.
func (l Launch) Start() (*Broker, error) {
	b := &Broker{Launch: l, announced: make(chan struct{}), exited: make(chan struct{})}
	command := exec.Command(l.Executable, l.Args()...)
	if !l.InheritSettings {
		command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "MILLRACE_") })
	}
	command.SysProcAttr = childAttributes()
	output, stdout := io.Pipe()
	if command.Stdout, command.Stderr = stdout, &b.log; l.Log != nil {
		command.Stderr = io.MultiWriter(&b.log, l.Log)
	}

	began := time.Now()
	started := make(chan error)
	go func() {
		// Linux signals the child when the thread that started it ends, so that thread is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		starting.Lock()
		err := command.Start()
		starting.Unlock()
		started <- err
		if err == nil {
			b.exit = command.Wait()
			close(b.exited)
			_ = stdout.Close()
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", b.name(), err)
	}
	b.Process = command.Process
	go func() {
		b.readAnnouncement(output, began)
		_, _ = io.Copy(io.Discard, output)
	}()
	return b, nil
}

// readAnnouncement reads until the broker has given its addresses.
func (b *Broker) readAnnouncement(output io.Reader, began time.Time) {
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if address, ok := strings.CutPrefix(lines.Text(), "ready: "); ok {
			b.Address, b.ReadyAfter = address, time.Since(began)
		} else if address, ok := strings.CutPrefix(lines.Text(), "http: "); ok {
			b.MetricsURL = "http://" + address + "/metrics"
		}
		if b.Address != "" && (b.HTTP == "" || b.MetricsURL != "") {
			close(b.announced)
			return
		}
	}
}

func (b *Broker) name() string {
	if b.PeerListen == "" {
		return "the broker"
	}
	return fmt.Sprintf("broker %d", b.ID)
}

// AwaitReady returns nil once the broker takes requests.
func (b *Broker) AwaitReady(ctx context.Context) error {
	select {
	case <-b.announced:
		return nil
	case <-b.exited:
		return fmt.Errorf("%s did not start: %w", b.name(), b.ExitReason())
	case <-time.After(startTimeout):
		return fmt.Errorf("%s was not ready after %v", b.name(), startTimeout)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Exited is closed once the process has ended and its log has been read.
func (b *Broker) Exited() <-chan struct{} { return b.exited }

// ExitReason waits for the process to end, and says how it did. It is never nil.
func (b *Broker) ExitReason() error {
	<-b.exited
	status := cmp.Or(b.exit, errors.New("exit status 0"))
	// What a process last wrote has no bearing on a signal that ended it.
	if exit, ok := errors.AsType[*exec.ExitError](status); ok && !exit.Exited() || b.log.reason() == "" {
		return status
	}
	return fmt.Errorf("%s (%w)", b.log.reason(), status)
}

// Stop ends the process, by force if it must. It reports one that did not exit cleanly.
func (b *Broker) Stop() error {
	// Signals fail only if the process has already ended. A paused one must run to act on the first.
	_ = b.Process.Signal(syscall.SIGTERM)
	_ = b.Process.Signal(syscall.SIGCONT)
	select {
	case <-b.exited:
	case <-time.After(stopTimeout):
		b.Kill()
		return fmt.Errorf("%s had not stopped after %v, and was killed", b.name(), stopTimeout)
	}
	if b.exit != nil {
		return fmt.Errorf("%s did not stop cleanly: %w", b.name(), b.ExitReason())
	}
	return nil
}

// Kill ends the process at once, and waits for that.
func (b *Broker) Kill() {
	_ = b.Process.Kill() // It fails if the process has already ended.
	<-b.exited
}

// StartAll starts brokers together, as voters must be, and returns once all
// take requests. If one fails, none is left running.
func StartAll(ctx context.Context, launches []Launch) ([]*Broker, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	var brokers []*Broker
	var waits sync.WaitGroup
	for _, launch := range launches {
		broker, err := launch.Start()
		if err != nil {
			abort(err)
			break
		}
		brokers = append(brokers, broker)
		waits.Go(func() {
			if err := broker.AwaitReady(ctx); err != nil {
				abort(err)
			}
		})
	}
	waits.Wait()
	if err := context.Cause(ctx); err != nil {
		_ = StopAll(brokers) // The first failure is the cause.
		return nil, err
	}
	return brokers, nil
}

// StopAll stops brokers together.
func StopAll(brokers []*Broker) error {
	failures := make([]error, len(brokers))
	var stops sync.WaitGroup
	for i, broker := range brokers {
		stops.Go(func() { failures[i] = broker.Stop() })
	}
	stops.Wait()
	return errors.Join(failures...)
}
