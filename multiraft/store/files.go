package store

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/cockroachdb/pebble/vfs"

	"github.com/millrace/millrace/core/disk"
)

// pebbleFS puts Pebble on the broker's file layer, so that one power loss takes
// its files and the segments together.
type pebbleFS struct{ disk.FS }

func (p pebbleFS) file(path string, open func(string) (disk.File, error)) (vfs.File, error) {
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	return &pebbleFile{File: file, files: p.FS, path: path}, nil
}

func (p pebbleFS) Create(path string) (vfs.File, error) { return p.file(path, p.FS.Create) }

func (p pebbleFS) Open(path string, _ ...vfs.OpenOption) (vfs.File, error) {
	return p.file(path, p.FS.Open)
}

func (p pebbleFS) OpenDir(path string) (vfs.File, error) {
	if _, err := p.Stat(path); err != nil {
		return nil, err
	}
	return pebbleFolder{files: p.FS, path: path}, nil
}

func (p pebbleFS) ReuseForWrite(old, path string) (vfs.File, error) {
	if err := p.Rename(old, path); err != nil {
		return nil, err
	}
	return p.Open(path)
}

// Link is needed only to ingest tables and take checkpoints, which the store never does.
func (pebbleFS) Link(string, string) error { return errors.ErrUnsupported }

// Lock does nothing, since the data folder's lock covers the store.
func (pebbleFS) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

func (p pebbleFS) MkdirAll(dir string, _ fs.FileMode) error { return p.FS.MkdirAll(dir) }
func (pebbleFS) PathBase(path string) string                { return filepath.Base(path) }
func (pebbleFS) PathJoin(parts ...string) string            { return filepath.Join(parts...) }
func (pebbleFS) PathDir(path string) string                 { return filepath.Dir(path) }

func (p pebbleFS) GetDiskUsage(dir string) (vfs.DiskUsage, error) {
	free, err := p.FreeBytes(dir)
	return vfs.DiskUsage{AvailBytes: uint64(free)}, err
}

type pebbleFile struct {
	disk.File
	files    disk.FS
	path     string
	position int64
}

func (f *pebbleFile) Read(into []byte) (int, error) {
	n, err := f.ReadAt(into, f.position)
	f.position += int64(n)
	if n > 0 && errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

func (f *pebbleFile) Write(data []byte) (int, error) {
	if err := f.WriteVectorAt([][]byte{data}, f.position); err != nil {
		return 0, err
	}
	f.position += int64(len(data))
	return len(data), nil
}

func (f *pebbleFile) Stat() (fs.FileInfo, error) { return f.files.Stat(f.path) }
func (f *pebbleFile) Sync() error                { return f.Flush() }

type pebbleFolder struct {
	files disk.FS
	path  string
}

func (pebbleFolder) Close() error                      { return nil }
func (pebbleFolder) Read([]byte) (int, error)          { return 0, fs.ErrInvalid }
func (pebbleFolder) ReadAt([]byte, int64) (int, error) { return 0, fs.ErrInvalid }
func (pebbleFolder) Write([]byte) (int, error)         { return 0, fs.ErrInvalid }
func (f pebbleFolder) Stat() (fs.FileInfo, error)      { return f.files.Stat(f.path) }
func (f pebbleFolder) Sync() error                     { return f.files.SyncDir(f.path) }
