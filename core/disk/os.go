package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

const (
	fileMode   = 0o640
	folderMode = 0o750
	// maxVector is the most slices that one pwritev takes (IOV_MAX).
	maxVector = 1024
)

// OS is the operating system's file tree.
type OS struct{}

// Create implements FS.
func (OS) Create(path string) (File, error) { return openFile(path, os.O_CREATE|os.O_TRUNC) }

// Open implements FS.
func (OS) Open(path string) (File, error) { return openFile(path, 0) }

// Stat implements FS.
func (OS) Stat(path string) (fs.FileInfo, error) { return os.Stat(path) }

// MkdirAll implements FS.
func (OS) MkdirAll(dir string) error { return os.MkdirAll(dir, folderMode) }

// Rename implements FS.
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements FS.
func (OS) Remove(path string) error { return os.Remove(path) }

// RemoveAll implements FS.
func (OS) RemoveAll(path string) error { return os.RemoveAll(path) }

// List implements FS.
func (OS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// SyncDir implements FS.
func (OS) SyncDir(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Lock implements FS with flock, which also keeps out a second broker in the
// same process.
func (OS) Lock(path string) (io.Closer, error) {
	file, err := openFile(path, os.O_CREATE)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(file.Descriptor(), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = file.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ErrLocked
		}
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return file, nil
}

// FreeBytes implements FS.
func (o OS) FreeBytes(dir string) (int64, error) {
	free, _, err := o.Space(dir)
	return free, err
}

// Space implements Measurable.
func (OS) Space(dir string) (free, total int64, err error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, 0, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return int64(stat.Bavail * uint64(stat.Bsize)), int64(stat.Blocks * uint64(stat.Bsize)), nil
}

type osFile struct {
	*os.File
	descriptor int
	// reserve is nil, unless a write that finds the disk full is to be repeated.
	reserve *Reserve
}

func openFile(path string, flags int) (File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|flags, fileMode)
	if err != nil {
		return nil, err
	}
	return &osFile{File: file, descriptor: int(file.Fd())}, nil
}

func (f *osFile) Descriptor() int { return f.descriptor }

func (f *osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f *osFile) WriteVectorAt(parts [][]byte, position int64) error {
	for parts = Advance(parts, 0); len(parts) > 0; {
		written, err := unix.Pwritev(f.descriptor, parts[:min(len(parts), maxVector)], position)
		if errors.Is(err, unix.EINTR) || err != nil && f.reserve.outlast(f.Name(), err) {
			continue
		}
		if err != nil {
			return &fs.PathError{Op: "write", Path: f.Name(), Err: err}
		}
		position += int64(written)
		parts = Advance(parts, written)
	}
	return nil
}

// Advance drops the first n bytes of a vector, and any empty slices after them.
func Advance(parts [][]byte, n int) [][]byte {
	for len(parts) > 0 && n >= len(parts[0]) {
		n -= len(parts[0])
		parts = parts[1:]
	}
	if len(parts) > 0 {
		parts[0] = parts[0][n:]
	}
	return parts
}
