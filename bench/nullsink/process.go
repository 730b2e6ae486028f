package nullsink

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

const (
	// ReadyPrefix begins the line on which `millrace bench sink` prints its address.
	ReadyPrefix = "ready: "
	// TetherFlag makes `millrace bench sink` exit when its standard input
	// closes, so that it cannot outlive the process that started it.
	TetherFlag = "until-stdin-closes"

	startTimeout = 20 * time.Second
)

// Process is a sink in a process of its own, whose CPU is not the generator's.
type Process struct {
	command *exec.Cmd
	address string
}

// Start runs `millrace bench sink` from the given executable, on a free port of
// loopback, and returns once it takes requests. The process ends with ctx, and
// must be stopped even then.
func Start(ctx context.Context, executable string) (*Process, error) {
	command := exec.CommandContext(ctx, executable, "bench", "sink", "--listen", "127.0.0.1:0", "--"+TetherFlag)
	var complaint bytes.Buffer
	command.Stderr, command.WaitDelay = &complaint, time.Second
	_, tethering := command.StdinPipe() // The command keeps it open until Wait.
	stdout, err := command.StdoutPipe()
	if err = errors.Join(tethering, err); err == nil {
		err = command.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the null sink: %w", err)
	}

	p := &Process{command: command}
	late := time.AfterFunc(startTimeout, func() { _ = stdout.Close() })
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	late.Stop()
	var ready bool
	if p.address, ready = strings.CutPrefix(strings.TrimSpace(line), ReadyPrefix); !ready {
		p.Stop()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, fmt.Errorf("the null sink did not become ready: %q", strings.TrimSpace(line+complaint.String()))
	}
	return p, nil
}

// Address returns the HOST:PORT that the sink listens on.
func (p *Process) Address() string { return p.address }

// Stop ends the process, and waits for it. A sink has nothing to save.
func (p *Process) Stop() {
	_ = p.command.Process.Kill()
	_ = p.command.Wait()
}
