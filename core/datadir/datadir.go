// Package datadir opens a broker's data folder: it takes the lock and checks
// the format version before anything else reads the folder.
//
// It is internal to Millrace and not offered as API.
package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/millrace/millrace/core/disk"
)

// Format is the version of everything in a data folder.
const Format = 1

const (
	formatFile = "millrace.json"
	lockFile   = ".lock"
	raftFolder = "raft"
)

// The refusals of Open that a caller may tell apart. Each follows the folder's name.
var (
	ErrInUse  = errors.New("is locked: another broker is using it")
	ErrNoRaft = errors.New("has lost its " + raftFolder + " folder, without which the partitions cannot be read")
)

type formatRecord struct {
	Format int `json:"format"`
}

// Dir is a locked data folder.
type Dir struct {
	Path string
	// New is set until Seal has once been called for the folder.
	New   bool
	files disk.FS
	lock  io.Closer
}

// Open creates or opens the data folder at path. Each error is one line for the user.
func Open(files disk.FS, path string) (*Dir, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{Path: absolute, files: files}
	if err := d.open(); err != nil {
		return nil, fmt.Errorf("data folder %s %w", path, err)
	}
	return d, nil
}

func (d *Dir) open() (err error) {
	if err := d.files.MkdirAll(d.Path); err != nil {
		return fmt.Errorf("cannot be created: %w", cause(err))
	}
	// This comes before the lock too, so that a wrong folder is left untouched.
	if err := d.checkFormat(); err != nil {
		return err
	}
	d.lock, err = d.files.Lock(filepath.Join(d.Path, lockFile))
	if errors.Is(err, disk.ErrLocked) {
		return ErrInUse
	}
	if err != nil {
		return fmt.Errorf("is not writable: %w", cause(err))
	}
	if err = d.checkFormat(); err == nil && d.New {
		if err = disk.MkdirDurable(d.files, d.RaftPath()); err != nil {
			err = fmt.Errorf("is not writable: %w", cause(err))
		}
	}
	if err != nil {
		_ = d.Close()
	}
	return err
}

func (d *Dir) checkFormat() error {
	names, err := d.files.List(d.Path)
	if err != nil {
		return fmt.Errorf("cannot be read: %w", cause(err))
	}
	if d.New = !slices.Contains(names, formatFile); d.New {
		for _, name := range names {
			if !strings.HasPrefix(name, ".") && !slices.Contains([]string{"lost+found", raftFolder, formatFile + ".tmp"}, name) {
				return fmt.Errorf("holds %q but no %s: choose an empty folder, or one that Millrace made", name, formatFile)
			}
		}
		return nil
	}
	content, err := disk.ReadFile(d.files, filepath.Join(d.Path, formatFile))
	if err != nil {
		return fmt.Errorf("is not readable and writable: %w", cause(err))
	}
	var record formatRecord
	if err := json.Unmarshal(content, &record); err != nil || record.Format < 1 {
		return fmt.Errorf("has a damaged %s", formatFile)
	}
	if record.Format > Format {
		return fmt.Errorf("has format %d, which is newer than this program's %d: use a newer Millrace", record.Format, Format)
	}
	if !slices.Contains(names, raftFolder) {
		return ErrNoRaft
	}
	return nil
}

func cause(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

// Seal records that the folder is set up. From then on, anything missing from
// it is lost data.
func (d *Dir) Seal() error {
	if !d.New {
		return nil
	}
	content, err := json.Marshal(formatRecord{Format})
	if err != nil {
		return err
	}
	err = disk.ReplaceFile(d.files, filepath.Join(d.Path, formatFile), append(content, '\n'))
	d.New = err != nil
	return err
}

// RaftPath is the folder for Pebble. A partition's folder ends in a number, so
// none can have this name.
func (d *Dir) RaftPath() string { return filepath.Join(d.Path, raftFolder) }

// Close releases the lock.
func (d *Dir) Close() error { return d.lock.Close() }

// Exists tells whether a broker has set up a data folder at path.
func Exists(files disk.FS, path string) (bool, error) {
	_, err := files.Stat(filepath.Join(path, formatFile))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return false, nil
	}
	return err == nil, err
}
