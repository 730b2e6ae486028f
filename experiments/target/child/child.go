// Package child runs processes that, on Linux, cannot outlive this one, and
// says what they used and why they ended.
//
// It is internal to Millrace and not offered as API.
package child

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"
)

const (
	stopTimeout = 15 * time.Second // from SIGTERM to SIGKILL
	// outputTimeout bounds the wait for output that a process has left to its own children.
	outputTimeout = 5 * time.Second
)

// Forking is held while a process starts. Until its exec a child holds every
// socket of its parent, so a port that is only being tried is tried under this lock.
var Forking sync.Mutex

// Usage is what a process has used since it started.
type Usage struct {
	CPU                    time.Duration
	RSSBytes, PeakRSSBytes int64
	WrittenBytes           int64 // sent or due to be sent to a disk
}

// Child is a process that has started.
type Child struct {
	// Name is what errors call it.
	Name    string
	Process *os.Process

	log    tail
	exited chan struct{}
	exit   error // set before exited is closed
}

// Start starts a server, which Ctrl-C does not reach, so that its clients can
// stop first. The end of its standard error is kept, and of its standard output
// too if the command sends that nowhere. The caller must Stop or Kill it.
func Start(name string, command *exec.Cmd) (*Child, error) {
	command.SysProcAttr = attributes()
	command.SysProcAttr.Setpgid = true
	return start(name, command)
}

// Run runs a task to its end, or that of ctx. Ctrl-C reaches it.
func Run(ctx context.Context, name string, command *exec.Cmd) error {
	command.SysProcAttr = attributes()
	c, err := start(name, command)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, c.Kill)()
	if <-c.exited; c.exit == nil {
		return nil
	}
	return cmp.Or(context.Cause(ctx), fmt.Errorf("%s failed: %w", name, c.ExitReason()))
}

func start(name string, command *exec.Cmd) (*Child, error) {
	c := &Child{Name: name, exited: make(chan struct{})}
	if command.Stderr == nil {
		command.Stderr = &c.log
	} else {
		command.Stderr = io.MultiWriter(&c.log, command.Stderr)
	}
	if command.Stdout == nil {
		command.Stdout = command.Stderr
	}
	command.WaitDelay = outputTimeout
	started := make(chan error)
	go func() {
		// Linux signals the child when the thread that started it ends, so that thread is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		Forking.Lock()
		err := command.Start()
		Forking.Unlock()
		started <- err
		if err == nil {
			c.exit = command.Wait()
			close(c.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	c.Process = command.Process
	return c, nil
}

// Exited is closed once the process has ended and its log has been read.
func (c *Child) Exited() <-chan struct{} { return c.exited }

// ExitReason waits for the process to end, and says how it did. It is never nil.
func (c *Child) ExitReason() error {
	<-c.exited
	status := cmp.Or(c.exit, errors.New("exit status 0"))
	// What a process last wrote has no bearing on a signal that ended it.
	if exit, ok := errors.AsType[*exec.ExitError](status); ok && !exit.Exited() || c.log.reason() == "" {
		return status
	}
	return fmt.Errorf("%s (%w)", c.log.reason(), status)
}

// Await calls ready with a context that ends if the process does, or after
// patience, and then gives that as the reason for ready's failure.
func (c *Child) Await(ctx context.Context, patience time.Duration, ready func(context.Context) error) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	go func() {
		select {
		case <-c.exited:
			abort(fmt.Errorf("%s did not start: %w", c.Name, c.ExitReason()))
		case <-time.After(patience):
			abort(fmt.Errorf("%s was not ready after %v", c.Name, patience))
		case <-ctx.Done():
		}
	}()
	if err := ready(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// Stop ends the process, by force if it must. It reports one that did not exit cleanly.
func (c *Child) Stop() error {
	// Signals fail only if the process has already ended. A paused one must run to act on the first.
	_ = c.Process.Signal(syscall.SIGTERM)
	_ = c.Process.Signal(syscall.SIGCONT)
	select {
	case <-c.exited:
	case <-time.After(stopTimeout):
		c.Kill()
		return fmt.Errorf("%s had not stopped after %v, and was killed", c.Name, stopTimeout)
	}
	if c.exit != nil {
		return fmt.Errorf("%s did not stop cleanly: %w", c.Name, c.ExitReason())
	}
	return nil
}

// Kill ends the process at once, and waits for that.
func (c *Child) Kill() {
	_ = c.Process.Kill() // It fails if the process has already ended.
	<-c.exited
}
