// Package disk is the file layer under everything that a broker stores, so
// that tests can put one in its place that loses power or fails.
//
// It is internal to Millrace and not offered as API.
package disk

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"
)

// ErrLocked is what Lock returns while another holder has the lock.
var ErrLocked = errors.New("locked by another process")

// FS is a tree of files. Its errors match fs.ErrNotExist and fs.ErrExist as the
// operating system's do. A name that is created, renamed or removed survives a
// power loss only once SyncDir has returned for the folder that holds it.
type FS interface {
	// Create opens an empty file, emptying any that has the name.
	Create(path string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(path string) (File, error)
	Stat(path string) (fs.FileInfo, error)
	// List returns the names in a folder, sorted.
	List(dir string) ([]string, error)
	MkdirAll(dir string) error
	Rename(from, to string) error
	// Remove takes away a name. Files that are open stay readable.
	Remove(path string) error
	RemoveAll(path string) error
	SyncDir(dir string) error
	// Lock holds the named file, which it creates, until the result is closed
	// or the process ends.
	Lock(path string) (io.Closer, error)
	// FreeBytes is how much more can be written on the disk that holds dir.
	FreeBytes(dir string) (int64, error)
}

// Measurable is an FS that knows the size of its disk.
type Measurable interface {
	// Space returns the free and the total bytes of the disk that holds dir.
	Space(dir string) (free, total int64, err error)
}

// File is an open file. Its methods may be called concurrently.
type File interface {
	io.ReaderAt
	io.Closer
	// WriteVectorAt writes the slices back to back, whole, or returns an error.
	// It may change the elements of parts, but not the bytes.
	WriteVectorAt(parts [][]byte, position int64) error
	Truncate(size int64) error
	Size() (int64, error)
	// Flush returns once all that was written before the call survives a power
	// loss. After an error nothing is known of that data, even if a later Flush
	// succeeds.
	Flush() error
	// Descriptor is what sendfile reads from, or -1 if the kernel does not
	// know the file.
	Descriptor() int
}

type contextKey struct{}

// WithFS makes a broker started with the returned context keep its data in files.
func WithFS(ctx context.Context, files FS) context.Context {
	return context.WithValue(ctx, contextKey{}, files)
}

// FromContext returns the FS given to WithFS, or else the operating system's.
func FromContext(ctx context.Context) FS {
	if files, ok := ctx.Value(contextKey{}).(FS); ok {
		return files
	}
	return OS{}
}

// ReadFile returns the whole of a small file.
func ReadFile(files FS, path string) (content []byte, err error) {
	file, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(file, 0, size))
}

// ReplaceFile stores a small file durably. A crash leaves the old content or the new.
func ReplaceFile(files FS, path string, content []byte) error {
	temporary := path + ".tmp"
	file, err := files.Create(temporary)
	if err != nil {
		return err
	}
	if err := errors.Join(file.WriteVectorAt([][]byte{content}, 0), file.Flush(), file.Close()); err != nil {
		return err
	}
	if err := files.Rename(temporary, path); err != nil {
		return err
	}
	return files.SyncDir(filepath.Dir(path))
}

// MkdirDurable creates a folder and any missing parents, so that they survive a
// power loss.
func MkdirDurable(files FS, dir string) error {
	if err := files.MkdirAll(dir); err != nil {
		return err
	}
	// Any of them may be new, made by the user a moment ago or by a process that
	// was killed. One that cannot be synced is someone else's, and no newer.
	for depth := 0; dir != filepath.Dir(dir); depth++ {
		dir = filepath.Dir(dir)
		if err := files.SyncDir(dir); err != nil {
			if depth == 0 && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.EROFS) {
				return err
			}
			break
		}
	}
	return nil
}
