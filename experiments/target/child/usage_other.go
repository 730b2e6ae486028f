//go:build !linux

package child

import "syscall"

func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

// ResetPeak has nothing to reset where memory is not measured.
func (c *Child) ResetPeak() error { return nil }

// Usage is not measured on this system, which has no /proc.
func (c *Child) Usage() (Usage, bool) { return Usage{}, false }
