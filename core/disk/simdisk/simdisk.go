// Package simdisk is a disk in memory that keeps the promises of disk.FS and no
// more, for tests that cut the power, kill a broker or fail its writes.
//
// It is internal to Millrace and not offered as API.
package simdisk

import (
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/millrace/millrace/core/disk"
)

// DefaultCapacity is the size of a new Disk.
const DefaultCapacity = 1 << 40

// Disk is a disk.FS. Relative paths start at its root. All its methods may be
// called concurrently, and from a Hook.
type Disk struct {
	hook     atomic.Pointer[Hook]
	detached atomic.Bool

	mu       sync.Mutex
	root     *folder
	capacity int64
	used     int64 // bytes in files that have a name or are open
	handles  int
}

var _ disk.FS = (*Disk)(nil)

// New returns a Disk that holds an empty root folder.
func New() *Disk { return &Disk{root: newFolder(), capacity: DefaultCapacity} }

// do runs one operation under the lock, unless the hook refuses it.
func (d *Disk) do(op Op, run func() error) error {
	if err := d.intercept(op); err != nil {
		return op.wrap(err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return op.wrap(run())
}

func elements(path string) []string {
	return strings.FieldsFunc(filepath.Clean("/"+path), func(r rune) bool { return r == '/' })
}

func (d *Disk) find(path string) (node, error) {
	var at node = d.root
	for _, name := range elements(path) {
		parent, ok := at.(*folder)
		if !ok {
			return nil, syscall.ENOTDIR
		}
		if at, ok = parent.entries[name]; !ok {
			return nil, syscall.ENOENT
		}
	}
	return at, nil
}

func (d *Disk) findFolder(path string) (*folder, error) {
	found, err := d.find(path)
	if err != nil {
		return nil, err
	}
	if dir, ok := found.(*folder); ok {
		return dir, nil
	}
	return nil, syscall.ENOTDIR
}

func (d *Disk) findFile(path string) (*file, error) {
	found, err := d.find(path)
	if err != nil {
		return nil, err
	}
	if f, ok := found.(*file); ok {
		return f, nil
	}
	return nil, syscall.EISDIR
}

// findParent returns the folder that holds path, and path's name in it.
func (d *Disk) findParent(path string) (*folder, string, error) {
	dir, name := filepath.Split(filepath.Clean("/" + path))
	if name == "" {
		return nil, "", syscall.EISDIR
	}
	parent, err := d.findFolder(dir)
	return parent, name, err
}

func (d *Disk) findOrCreate(path string) (*file, error) {
	parent, name, err := d.findParent(path)
	if err != nil {
		return nil, err
	}
	if parent.entries[name] == nil {
		parent.change(entryChange{name: name, target: &file{references: 1}})
	}
	return d.findFile(path)
}

// release drops one name or handle of a node, and frees a file with none left.
func (d *Disk) release(n node) {
	if f, ok := n.(*file); ok {
		if f.references--; f.references == 0 {
			d.used -= int64(len(f.cached))
		}
	}
}

// Create implements disk.FS.
func (d *Disk) Create(path string) (opened disk.File, err error) {
	err = d.do(Op{Kind: Create, Path: path}, func() error {
		f, err := d.findOrCreate(path)
		if err != nil {
			return err
		}
		opened = d.open(f, path)
		if len(f.cached) == 0 {
			return nil
		}
		return d.change(f, dataChange{truncates: true})
	})
	return opened, err
}

// Open implements disk.FS.
func (d *Disk) Open(path string) (opened disk.File, err error) {
	err = d.do(Op{Kind: Open, Path: path}, func() error {
		f, err := d.findFile(path)
		if err == nil {
			opened = d.open(f, path)
		}
		return err
	})
	return opened, err
}

// Stat implements disk.FS.
func (d *Disk) Stat(path string) (info fs.FileInfo, err error) {
	err = d.do(Op{Kind: Stat, Path: path}, func() error {
		found, err := d.find(path)
		if err == nil {
			info = describe(filepath.Base(path), found)
		}
		return err
	})
	return info, err
}

// List implements disk.FS.
func (d *Disk) List(dir string) (names []string, err error) {
	err = d.do(Op{Kind: List, Path: dir}, func() error {
		found, err := d.findFolder(dir)
		if err == nil {
			names = slices.Sorted(maps.Keys(found.entries))
		}
		return err
	})
	return names, err
}

// MkdirAll implements disk.FS.
func (d *Disk) MkdirAll(dir string) error {
	return d.do(Op{Kind: Mkdir, Path: dir}, func() error {
		at := d.root
		for _, name := range elements(dir) {
			if at.entries[name] == nil {
				at.change(entryChange{name: name, target: newFolder()})
			}
			next, ok := at.entries[name].(*folder)
			if !ok {
				return syscall.ENOTDIR
			}
			at = next
		}
		return nil
	})
}

// Rename implements disk.FS. Like os.Rename, it never replaces a folder.
func (d *Disk) Rename(from, to string) error {
	return d.do(Op{Kind: Rename, Path: from}, func() error {
		moved, err := d.find(from)
		if err != nil {
			return err
		}
		source, oldName, err := d.findParent(from)
		if err != nil {
			return err
		}
		destination, newName, err := d.findParent(to)
		if err != nil {
			return err
		}
		replaced := destination.entries[newName]
		switch {
		case isFolder(replaced):
			return syscall.EEXIST
		case replaced == moved:
			return nil
		case isFolder(moved) && replaced != nil:
			return syscall.ENOTDIR
		case strings.HasPrefix(filepath.Clean("/"+to), filepath.Clean("/"+from)+"/"):
			return syscall.EINVAL
		case source == destination:
			source.change(entryChange{name: newName, target: moved, renamedFrom: oldName})
		default:
			source.change(entryChange{name: oldName})
			destination.change(entryChange{name: newName, target: moved})
		}
		d.release(replaced)
		return nil
	})
}

// Remove implements disk.FS.
func (d *Disk) Remove(path string) error {
	return d.do(Op{Kind: Remove, Path: path}, func() error {
		parent, name, err := d.findParent(path)
		if err != nil {
			return err
		}
		if parent.entries[name] == nil {
			return syscall.ENOENT
		}
		if dir, ok := parent.entries[name].(*folder); ok && len(dir.entries) > 0 {
			return syscall.ENOTEMPTY
		}
		d.removeTree(parent, name)
		return nil
	})
}

// RemoveAll implements disk.FS. It is one removal for each name, so a power
// loss may bring back any part of the tree.
func (d *Disk) RemoveAll(path string) error {
	return d.do(Op{Kind: Remove, Path: path}, func() error {
		parent, name, err := d.findParent(path)
		if err == syscall.ENOENT { //nolint:errorlint // findParent wraps nothing.
			return nil
		}
		if err == nil && parent.entries[name] != nil {
			d.removeTree(parent, name)
		}
		return err
	})
}

func (d *Disk) removeTree(parent *folder, name string) {
	if dir, ok := parent.entries[name].(*folder); ok {
		for _, child := range slices.Sorted(maps.Keys(dir.entries)) {
			d.removeTree(dir, child)
		}
	}
	d.release(parent.entries[name])
	parent.change(entryChange{name: name})
}

// SyncDir implements disk.FS.
func (d *Disk) SyncDir(dir string) error {
	return d.do(Op{Kind: SyncDir, Path: dir}, func() error {
		found, err := d.findFolder(dir)
		if err == nil {
			found.synced, found.unsynced = maps.Clone(found.entries), nil
		}
		return err
	})
}

// Lock implements disk.FS. Locks belong to one Disk: none is held on what
// PowerLoss or Kill returns.
func (d *Disk) Lock(path string) (lock io.Closer, err error) {
	err = d.do(Op{Kind: Lock, Path: path}, func() error {
		f, err := d.findOrCreate(path)
		if err != nil {
			return err
		}
		if f.lockedBy != nil {
			return disk.ErrLocked
		}
		f.lockedBy = d.open(f, path)
		lock = f.lockedBy
		return nil
	})
	return lock, err
}

// FreeBytes implements disk.FS.
func (d *Disk) FreeBytes(dir string) (free int64, err error) {
	err = d.do(Op{Kind: Stat, Path: dir}, func() error {
		_, err := d.find(dir)
		if err == nil {
			free = max(d.capacity-d.used, 0)
		}
		return err
	})
	return free, err
}

// OpenFiles counts the files and locks that have not been closed.
func (d *Disk) OpenFiles() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.handles
}
