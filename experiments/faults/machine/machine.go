// Package machine is a computer for one broker: a child process with a simulated
// disk, on which the broker is started, crashed and started again.
//
// The process outlives the broker's crashes, because it holds the disk. Being a
// process, it can be paused for real, and a panic in it ends only that machine.
//
// It is internal to Millrace and not offered as API.
package machine

import (
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/millrace/millrace/experiments/faults/history"
	"github.com/millrace/millrace/experiments/faults/network"
)

// roleVariable is set in the environment of a process that is a machine.
const roleVariable = "MILLRACE_FAULTS_MACHINE"

// callLimit is how long a machine may take to answer before it is taken for hung.
const callLimit = time.Minute

type pipes struct {
	io.Reader
	io.WriteCloser
}

// Main never returns in a process that New started, and otherwise does nothing.
// Every program that calls New must call it first, in main or TestMain.
func Main() {
	if os.Getenv(roleVariable) == "" {
		return
	}
	server := rpc.NewServer()
	if err := server.RegisterName("Host", newHost()); err != nil {
		panic(err)
	}
	server.ServeConn(pipes{os.Stdin, os.Stdout})
	os.Exit(0)
}

// Machine is the parent's handle. Its methods may be called concurrently, and
// wait while it is paused. An error from one means that the process has died.
type Machine struct {
	command *exec.Cmd
	client  *rpc.Client
}

// New starts a machine with an empty disk. Its brokers' logs and panics go to log.
func New(log io.Writer) (*Machine, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	command := exec.Command(program)
	command.Env, command.Stderr = append(os.Environ(), roleVariable+"=1", "GORACE=halt_on_error=1"), log
	// The kernel ends a paused process group whose parent dies.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	requests, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	replies, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := start(command); err != nil {
		return nil, err
	}
	return &Machine{command, rpc.NewClient(pipes{replies, requests})}, nil
}

// Close ends the process, and returns once all of its log is written.
func (m *Machine) Close() {
	_ = m.command.Process.Kill()
	_ = m.command.Wait()
}

// DumpStacks makes the process write its goroutines to the log and exit.
func (m *Machine) DumpStacks() {
	_ = m.command.Process.Signal(syscall.SIGQUIT)
}

// LogStacks makes the process write its goroutines to the log, and go on.
func (m *Machine) LogStacks() error { return do(m, "LogStacks", None{}) }

// Pause stops every thread of the process.
func (m *Machine) Pause() error { return m.command.Process.Signal(syscall.SIGSTOP) }

// Resume ends a pause.
func (m *Machine) Resume() error { return m.command.Process.Signal(syscall.SIGCONT) }

func call[Reply any](m *Machine, method string, request any) (reply Reply, err error) {
	defer time.AfterFunc(callLimit, m.DumpStacks).Stop()
	err = m.client.Call("Host."+method, request, &reply)
	return reply, err
}

// None stands for no request or no reply.
type None = struct{}

func do(m *Machine, method string, request any) error {
	_, err := call[None](m, method, request)
	return err
}

// Boot starts a broker, and returns as soon as it has bound its ports.
func (m *Machine) Boot(boot Boot) (network.Listeners, error) {
	return call[network.Listeners](m, "Boot", boot)
}

// Status describes the latest broker.
func (m *Machine) Status() (Status, error) { return call[Status](m, "Status", None{}) }

// Shutdown closes the broker in good order, and returns how that went.
func (m *Machine) Shutdown() (Status, error) { return call[Status](m, "Shutdown", None{}) }

// Crash takes the disk from the broker at an instant, and leaves the next broker
// what such a crash leaves. The broker must have been cut off the network first.
func (m *Machine) Crash(crash Crash) error { return do(m, "Crash", crash) }

// SetFlushes changes what flushes do, until the next call or crash. It returns
// how many the setting before had affected.
func (m *Machine) SetFlushes(flushes Flushes) (int, error) {
	return call[int](m, "SetFlushes", flushes)
}

// SetRoom leaves the disk room for so many more bytes. It lasts through crashes.
func (m *Machine) SetRoom(bytes int64) error { return do(m, "SetRoom", bytes) }

// Extents lists the batches that are now in the segment files.
func (m *Machine) Extents() ([]Extent, error) { return call[[]Extent](m, "Extents", None{}) }

// FlipBit damages the disk, and tells whether the byte was still there.
func (m *Machine) FlipBit(flip Flip) (bool, error) { return call[bool](m, "FlipBit", flip) }

// Replicas returns the content of the segment files, with Broker unset.
func (m *Machine) Replicas() ([]history.Replica, error) {
	return call[[]history.Replica](m, "Replicas", None{})
}

// FlushAll flushes the segment files of a broker that has crashed. What a power
// loss takes after that is what a failed flush had left only in the cache.
func (m *Machine) FlushAll() error { return do(m, "FlushAll", None{}) }
