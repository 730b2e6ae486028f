package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// stalledWriteTime is how long a write may go on after an interruption.
const stalledWriteTime = 500 * time.Millisecond

var errOutputClosed = errors.New("the output was closed")

// recordOutput is standard output for a command that has to commit when its
// reader leaves or stalls, and so must not be killed or held by it.
type recordOutput struct {
	stdout     io.Writer
	brokenPipe chan os.Signal
}

// newRecordOutput catches SIGPIPE until close.
func newRecordOutput(stdout io.Writer) *recordOutput {
	output := &recordOutput{stdout, make(chan os.Signal, 1)}
	signal.Notify(output.brokenPipe, syscall.SIGPIPE)
	return output
}

func (o *recordOutput) close() { signal.Stop(o.brokenPipe) }

// write returns nil only if all was written. After an error the chunk may still
// be in use, and nothing more may be written.
func (o *recordOutput) write(ctx context.Context, chunk []byte) (err error) {
	if err := ctx.Err(); err != nil || len(chunk) == 0 {
		return err
	}
	done := make(chan error, 1)
	go func() {
		_, err := o.stdout.Write(chunk)
		done <- err
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case err = <-done:
		case <-time.After(stalledWriteTime):
			err = ctx.Err()
		}
	}
	if errors.Is(err, syscall.EPIPE) {
		return errOutputClosed
	}
	return err
}

// readerLeft tells, without writing, whether the output is a pipe that nobody reads.
func (o *recordOutput) readerLeft() (left bool) {
	if fileMode(o.stdout)&os.ModeNamedPipe == 0 {
		return false
	}
	if pipe, err := o.stdout.(*os.File).SyscallConn(); err == nil {
		_ = pipe.Control(func(fd uintptr) {
			state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
			_, _ = unix.Poll(state, 0) // A failure reports no events.
			left = state[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
		})
	}
	return left
}
