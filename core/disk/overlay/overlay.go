// Package overlay shows the operating system's files and keeps every change to
// them in memory. Recovery can then run on a data folder, and leave it as it was.
//
// It is internal to Millrace and not offered as API.
package overlay

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/millrace/millrace/core/disk"
)

// FS implements disk.FS for clean, absolute paths. It opens nothing for writing,
// and makes and removes no folders. It is safe for concurrent use.
type FS struct {
	mu sync.Mutex
	// known has each path that was opened or changed. Nil stands for one that is gone.
	known map[string]*content
}

// New returns a tree without changes.
func New() *FS { return &FS{known: map[string]*content{}} }

// find needs mu.
func (o *FS) find(path string) (*content, error) {
	c, known := o.known[path]
	if known && c == nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	if !known {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		c = &content{info: info, origin: path, inherited: info.Size(), size: info.Size()}
		o.known[path] = c
	}
	return c, nil
}

// Create implements disk.FS.
func (o *FS) Create(path string) (disk.File, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.known[path] = new(content)
	return &file{content: o.known[path]}, nil
}

// Open implements disk.FS.
func (o *FS) Open(path string) (disk.File, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	c, err := o.find(path)
	if err != nil {
		return nil, err
	}
	opened := &file{content: c}
	if c.origin != "" {
		if opened.below, err = os.Open(c.origin); err != nil {
			return nil, err
		}
	}
	return opened, nil
}

// Stat implements disk.FS.
func (o *FS) Stat(path string) (fs.FileInfo, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	c, err := o.find(path)
	if err != nil {
		return nil, err
	}
	if c.info != nil && c.info.IsDir() {
		return c.info, nil
	}
	size, _ := c.Size()
	return fileInfo{filepath.Base(path), size}, nil
}

// List implements disk.FS.
func (o *FS) List(dir string) ([]string, error) {
	names, err := disk.OS{}.List(dir)
	if err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for path, c := range o.known {
		if filepath.Dir(path) != dir || path == dir {
			continue
		}
		name := filepath.Base(path)
		if at, listed := slices.BinarySearch(names, name); listed && c == nil {
			names = slices.Delete(names, at, at+1)
		} else if !listed && c != nil {
			names = slices.Insert(names, at, name)
		}
	}
	return names, nil
}

// Rename implements disk.FS, for files.
func (o *FS) Rename(from, to string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	c, err := o.find(from)
	if err == nil {
		o.known[from] = nil
		o.known[to] = c
	}
	return err
}

// Remove implements disk.FS, for files.
func (o *FS) Remove(path string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, err := o.find(path)
	if err == nil {
		o.known[path] = nil
	}
	return err
}

// RemoveAll is not supported.
func (*FS) RemoveAll(string) error { return errors.ErrUnsupported }

// MkdirAll does nothing.
func (*FS) MkdirAll(string) error { return nil }

// SyncDir does nothing.
func (*FS) SyncDir(string) error { return nil }

// FreeBytes implements disk.FS.
func (*FS) FreeBytes(string) (int64, error) { return math.MaxInt64, nil }

// Lock shares the lock with other readers, so that no broker can take it. Nobody
// holds a file that is missing, as from a backup.
func (*FS) Lock(path string) (io.Closer, error) {
	lock, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return io.NopCloser(nil), nil
	}
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB); err != nil {
		_ = lock.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = disk.ErrLocked
		}
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return lock, nil
}
