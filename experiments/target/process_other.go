//go:build !linux

package target

import (
	"syscall"

	"github.com/millrace/millrace/bench/runner"
)

// childAttributes keep Ctrl-C from reaching the broker before its clients have stopped.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// Usage is not measured on this system, which has no /proc.
func (b *Broker) Usage() (runner.Usage, bool) { return runner.Usage{}, false }
