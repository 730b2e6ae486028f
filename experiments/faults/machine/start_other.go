//go:build !linux

package machine

import "os/exec"

func start(command *exec.Cmd) error { return command.Start() }
