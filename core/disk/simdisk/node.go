package simdisk

import (
	"io/fs"
	"time"
)

// node is a *file or a *folder.
type node interface{ mode() fs.FileMode }

// file is a file's bytes twice over: as reads see them, and as the platter has them.
type file struct {
	cached    []byte
	flushed   []byte
	unflushed []dataChange
	// retired counts the changes that have left unflushed.
	retired    int
	references int // names and open handles
	lockedBy   *handle
}

// dataChange writes bytes at position, or makes position the size. Nothing
// alters bytes once the change is made.
type dataChange struct {
	position  int64
	bytes     []byte
	truncates bool
}

func (c dataChange) sizeAfter(size int64) int64 {
	if c.truncates {
		return c.position
	}
	return max(size, c.position+int64(len(c.bytes)))
}

func (c dataChange) apply(content []byte) []byte {
	content = resize(content, c.sizeAfter(int64(len(content))))
	copy(content[c.position:], c.bytes)
	return content
}

func resize(content []byte, size int64) []byte {
	if size <= int64(len(content)) {
		return content[:size]
	}
	return append(content, make([]byte, size-int64(len(content)))...)
}

// folder is a folder's names, as lookups see them and as SyncDir left them.
type folder struct {
	entries  map[string]node
	synced   map[string]node
	unsynced []entryChange
}

// entryChange points name at target, or removes it if target is nil. A rename
// removes renamedFrom in the same step.
type entryChange struct {
	name        string
	target      node
	renamedFrom string
}

func (c entryChange) apply(entries map[string]node) {
	delete(entries, c.renamedFrom)
	if c.target == nil {
		delete(entries, c.name)
	} else {
		entries[c.name] = c.target
	}
}

func newFolder() *folder { return &folder{entries: map[string]node{}, synced: map[string]node{}} }

func (f *folder) change(c entryChange) {
	c.apply(f.entries)
	f.unsynced = append(f.unsynced, c)
}

func (*file) mode() fs.FileMode   { return 0o640 }
func (*folder) mode() fs.FileMode { return fs.ModeDir | 0o750 }

func isFolder(n node) bool { return n != nil && n.mode().IsDir() }

type fileInfo struct {
	name string
	size int64
	mode fs.FileMode
}

func describe(name string, n node) fileInfo {
	info := fileInfo{name: name, mode: n.mode()}
	if f, ok := n.(*file); ok {
		info.size = int64(len(f.cached))
	}
	return info
}

func (i fileInfo) Name() string       { return i.name }
func (i fileInfo) Size() int64        { return i.size }
func (i fileInfo) Mode() fs.FileMode  { return i.mode }
func (i fileInfo) IsDir() bool        { return i.mode.IsDir() }
func (i fileInfo) ModTime() time.Time { return time.Time{} }
func (i fileInfo) Sys() any           { return nil }
