//go:build interop && linux

package operations

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience bounds one block of the page.
const patience = 2 * time.Minute

// machine is a set of namespaces without names. They vanish with their first
// process, and so does every process and interface in them, however the test ends.
type machine struct {
	name, folder string
	first        *exec.Cmd
	powerOff     func()
}

func boot(t *testing.T, all, name string) *machine {
	t.Helper()
	m := &machine{name: name, folder: filepath.Join(all, name), first: exec.Command("testdata/boot", all, name)}
	// Go makes every mount private when it unshares them, so none reaches the real machine.
	m.first.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	m.first.Stderr = t.Output()
	input, err := m.first.StdinPipe()
	must(t, err)
	output, err := m.first.StdoutPipe()
	must(t, err)
	if err = m.first.Start(); errors.Is(err, syscall.EPERM) {
		t.Skip("making namespaces needs root, or CAP_SYS_ADMIN and CAP_NET_ADMIN:", err)
	}
	must(t, err)
	m.powerOff = sync.OnceFunc(func() { _, _ = input.Close(), m.first.Wait() })
	t.Cleanup(func() {
		if m.powerOff(); t.Failed() {
			t.Logf("the journal of %s:\n%s", name, m.journal())
		}
	})
	if line, err := bufio.NewReader(output).ReadString('\n'); line != "ready\n" {
		t.Fatalf("%s did not boot: %q, %v", name, line, err)
	}
	return m
}

func (m *machine) journal() string {
	text, _ := os.ReadFile(filepath.Join(m.folder, "var", "journal")) // There is none before a start.
	return string(text)
}

// try runs a script as root, in root's home, and stops at its first failure.
func (m *machine) try(ctx context.Context, script string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	command := exec.CommandContext(ctx, "nsenter", "--net", "--mount", "--pid", "--target", strconv.Itoa(m.first.Process.Pid),
		"/bin/bash", "-euo", "pipefail", "-c", "cd\n"+script)
	command.Env, command.WaitDelay = []string{"HOME=/root", "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}, time.Second
	output, err := command.CombinedOutput()
	return string(output), errors.Join(err, ctx.Err())
}

func (m *machine) run(t *testing.T, script string) string {
	t.Helper()
	output, err := m.try(t.Context(), script)
	if err != nil {
		t.Fatalf("on %s: %v\n%s\n--- printed:\n%s", m.name, err, script, output)
	}
	return output
}

// plugIn joins a host to the bridge of the workstation.
func plugIn(t *testing.T, workstation, host *machine, number int) {
	t.Helper()
	port := fmt.Sprintf("port%d", host.first.Process.Pid)
	// This enters only the network namespace, so that it knows the host's process by its id.
	add := fmt.Sprintf("--net --target %d ip link add name %s type veth peer name eth0 netns %d", workstation.first.Process.Pid, port, host.first.Process.Pid)
	if output, err := exec.Command("nsenter", strings.Fields(add)...).CombinedOutput(); err != nil {
		t.Fatalf("nsenter %s: %v\n%s", add, err, output)
	}
	workstation.run(t, fmt.Sprintf("ip link set %s master switch up", port))
	host.run(t, fmt.Sprintf("ip link set eth0 address 02:00:00:00:00:0%d up; ip address add 192.0.2.%[1]d/24 dev eth0", number))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
