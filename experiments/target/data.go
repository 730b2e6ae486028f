package target

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/millrace/millrace/bench/machine"
	"github.com/millrace/millrace/experiments/target/child"
)

// sweep deletes the folder $1 when its input ends, as it does if this process
// is killed. The second try follows what a dying broker may still have written.
const sweep = `read -r _; rm -rf -- "$1"; sleep 1; rm -rf -- "$1"`

// dataFolder holds everything that one node writes.
type dataFolder struct {
	path       string // absolute
	logs       string // the broker's own data folder, inside path
	fileSystem string
	gauge      *gauge
	sweeper    *exec.Cmd // nil where there is no shell
}

func newDataFolder(parent string) (*dataFolder, error) {
	disk, err := machine.DiskOf(parent)
	if err != nil {
		return nil, err
	}
	if parent, err = filepath.Abs(parent); err != nil {
		return nil, err
	}
	path, err := os.MkdirTemp(parent, "broker-data-")
	if err != nil {
		return nil, fmt.Errorf("create a data folder: %w", err)
	}
	return &dataFolder{
		path: path, logs: filepath.Join(path, "data"), fileSystem: disk.FileSystem, gauge: newGauge(path), sweeper: startSweeper(path),
	}, nil
}

// startSweeper starts the one process that is meant to outlive this one, briefly.
func startSweeper(path string) *exec.Cmd {
	command := exec.Command("/bin/sh", "-c", sweep, "sweep", path)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	child.Forking.Lock()
	defer child.Forking.Unlock()
	// The command holds the pipe open until Wait.
	if _, err := command.StdinPipe(); err != nil || command.Start() != nil {
		return nil
	}
	return command
}

func (d *dataFolder) remove() error {
	err := os.RemoveAll(d.path)
	if d.sweeper != nil {
		_ = d.sweeper.Process.Kill()
		_ = d.sweeper.Wait() // It reports the kill.
	}
	return err
}

// checkEmpty names a partition that is still on disk. Both kinds of broker give
// one a folder named for its topic, then a hyphen, and Kafka keeps that much of
// the name while it deletes it.
func (d *dataFolder) checkEmpty() error {
	entries, err := os.ReadDir(d.logs)
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && strings.Contains(name, "-") && !strings.HasPrefix(name, internalPrefix) {
			return fmt.Errorf("the folder %s is still there", name)
		}
	}
	return err
}
