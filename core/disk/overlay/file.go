package overlay

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"sync"
	"time"
)

const pageSize = 4096

// content is a file's bytes: its pages, else the start of the real file, else zeros.
type content struct {
	// origin is the real file's path, and info describes that. A created file has neither.
	origin string
	info   fs.FileInfo

	mu sync.RWMutex
	// inherited is how much of the real file no truncation has taken.
	inherited, size int64
	pages           map[int64][]byte
}

// file implements disk.File.
type file struct {
	*content
	below *os.File
}

func (c *content) Size() (int64, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.size, nil
}

func (c *content) Truncate(size int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.size, c.inherited = size, min(c.inherited, size)
	maps.DeleteFunc(c.pages, func(start int64, _ []byte) bool { return start >= size })
	if page := c.pages[size-size%pageSize]; page != nil {
		clear(page[size%pageSize:])
	}
	return nil
}

// readBelow fills into with what lies under the pages. It needs mu.
func (f *file) readBelow(into []byte, position int64) error {
	inherited := into[:max(min(int64(len(into)), f.inherited-position), 0)]
	if clear(into[len(inherited):]); len(inherited) == 0 {
		return nil
	}
	_, err := f.below.ReadAt(inherited, position)
	return err
}

func (f *file) ReadAt(into []byte, position int64) (int, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	n := max(min(int64(len(into)), f.size-position), 0)
	if err := f.readBelow(into[:n], position); err != nil {
		return 0, err
	}
	for start := position - position%pageSize; len(f.pages) > 0 && n > 0 && start < position+n; start += pageSize {
		if page := f.pages[start]; page != nil {
			copy(into[max(start-position, 0):n], page[max(position-start, 0):])
		}
	}
	if int(n) < len(into) {
		return int(n), io.EOF
	}
	return int(n), nil
}

func (f *file) WriteVectorAt(parts [][]byte, position int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pages == nil {
		f.pages = map[int64][]byte{}
	}
	for _, part := range parts {
		for len(part) > 0 {
			start := position - position%pageSize
			if f.pages[start] == nil {
				page := make([]byte, pageSize)
				if err := f.readBelow(page, start); err != nil {
					return err
				}
				f.pages[start] = page
			}
			n := copy(f.pages[start][position-start:], part)
			part, position = part[n:], position+int64(n)
			f.size = max(f.size, position)
		}
	}
	return nil
}

func (*file) Flush() error    { return nil }
func (*file) Descriptor() int { return -1 }

func (f *file) Close() error {
	if f.below == nil {
		return nil
	}
	return f.below.Close()
}

type fileInfo struct {
	name string
	size int64
}

func (i fileInfo) Name() string     { return i.name }
func (i fileInfo) Size() int64      { return i.size }
func (fileInfo) Mode() fs.FileMode  { return 0o600 }
func (fileInfo) ModTime() time.Time { return time.Time{} }
func (fileInfo) IsDir() bool        { return false }
func (fileInfo) Sys() any           { return nil }
