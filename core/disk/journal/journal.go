// Package journal lets small appends to many files share one flush.
//
// Its FS is a disk.FS that keeps the same promises. While several files are being
// flushed at once, a flush of a few appended bytes copies them to a journal file
// and flushes only that. Every few seconds the files themselves are flushed and
// the journal is deleted. After a crash, Open writes what it holds back.
//
// A copy must never land on other bytes than those it was taken from. So before a
// file is cut, overwritten or replaced, it is flushed and its copies are made void.
//
// It is internal to Millrace and not offered as API.
package journal

import (
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/core/disk"
)

const (
	// MaxFlushes bounds the files being flushed at once. Each takes a thread, and
	// a file system merges those that overlap.
	MaxFlushes = 16
	// The journal is used for crowdedTime after a crowd of flushes were under way at once.
	crowdedTime = 100 * time.Millisecond
	// MaxCopied is the most that one flush copies. More is not worth writing twice.
	MaxCopied = 64 << 10
)

// FS is safe for concurrent use. Every change to the files that it journals must
// go through it.
type FS struct {
	disk.FS
	// Files whose names end in suffix may be journalled. They lie under dir, as the journal does.
	dir, suffix string
	crowd       int64
	slots       chan struct{}
	logger      *slog.Logger
	opened      time.Time
	// flushing counts the calls of Flush in progress, and crowdedUntil is a time since opened.
	flushing, crowdedUntil atomic.Int64
	copied                 atomic.Int64

	// The locks nest in this order. retiring is held while volumes are retired, and
	// committing while a round is written. mu is never held across I/O.
	retiring, committing, mu sync.Mutex
	// volumes is oldest first, and only the last may take more.
	volumes  []*volume
	numbered uint64
	// handles has the open files that may be journalled, while their paths still name them.
	handles map[string][]*file
	// failed has the paths in volumes whose own flush has failed, so that the
	// journal may hold their only copy.
	failed map[string]error
	// spare is the memory of an earlier round.
	spare  []byte
	closed bool
}

// Open restores what a crash left in the journal in dir, which is absolute. The
// journal is then used while crowd flushes overlap, or never if that is 0.
func Open(files disk.FS, dir, suffix string, crowd int, logger *slog.Logger) (*FS, error) {
	j := &FS{
		FS: files, dir: dir, suffix: suffix, crowd: int64(crowd), logger: logger, slots: make(chan struct{}, MaxFlushes), opened: time.Now(),
		handles: map[string][]*file{}, failed: map[string]error{},
	}
	if err := j.replay(); err != nil {
		return nil, err
	}
	return j, nil
}

// Close empties the journal. After an error it stays for the next Open.
func (j *FS) Close() error {
	j.mu.Lock()
	j.closed = true
	j.mu.Unlock()
	return j.retire()
}

// Copied is how many flushes have gone through the journal.
func (j *FS) Copied() int64 { return j.copied.Load() }

// Space implements disk.Measurable, if the files below do.
func (j *FS) Space(dir string) (free, total int64, err error) {
	if below, can := j.FS.(disk.Measurable); can {
		return below.Space(dir)
	}
	return 0, 0, errors.ErrUnsupported
}

// Create implements disk.FS.
func (j *FS) Create(path string) (disk.File, error) {
	if err := j.release(path, false); err != nil {
		return nil, err
	}
	return j.adopt(path, j.FS.Create)
}

// Open implements disk.FS.
func (j *FS) Open(path string) (disk.File, error) { return j.adopt(path, j.FS.Open) }

// Rename implements disk.FS.
func (j *FS) Rename(from, to string) error {
	if err := errors.Join(j.release(from, true), j.release(to, true)); err != nil {
		return err
	}
	return j.FS.Rename(from, to)
}

// Remove implements disk.FS. Copies of a file that is gone are passed over, so they may stay.
func (j *FS) Remove(path string) error {
	j.disown(path, false)
	return j.removed(path, j.FS.Remove(path))
}

// RemoveAll implements disk.FS.
func (j *FS) RemoveAll(path string) error {
	j.disown(path, true)
	return j.removed(path, j.FS.RemoveAll(path))
}

func (j *FS) removed(path string, err error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for failed := range j.failed {
		if err == nil && within(failed, path) {
			delete(j.failed, failed)
		}
	}
	return err
}

func within(path, tree string) bool {
	rest, found := strings.CutPrefix(path, tree)
	return found && (rest == "" || rest[0] == filepath.Separator)
}

// disown keeps the files now open at a path, or in a tree, out of the journal.
func (j *FS) disown(path string, tree bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.handles, path)
	if tree {
		for open := range j.handles {
			if within(open, path) {
				delete(j.handles, open)
			}
		}
	}
}

// release prepares a path, or a tree, to name other bytes.
func (j *FS) release(path string, tree bool) error {
	j.disown(path, tree)
	return j.forget(path, tree)
}

// forget returns once no copy from a path, or from a tree, can be written back.
// It touches no other file, unless the journal itself cannot be written.
func (j *FS) forget(path string, tree bool) error {
	j.mu.Lock()
	paths := j.named(path, tree)
	j.mu.Unlock()
	if len(paths) == 0 {
		return nil
	}
	if err := j.flushAll(paths); err != nil || j.void(paths) {
		return err
	}
	return j.retire()
}

// named returns the paths in the volumes that are a path, or lie in a tree. It needs mu.
func (j *FS) named(path string, tree bool) (paths []string) {
	for _, v := range j.volumes {
		if !tree {
			if v.paths[path] {
				return []string{path}
			}
			continue
		}
		for named := range v.paths {
			if within(named, path) {
				paths = append(paths, named)
			}
		}
	}
	return paths
}

// crowded counts a flush as begun, and tells whether it has company.
func (j *FS) crowded() bool {
	now := time.Since(j.opened)
	if j.flushing.Add(1) >= j.crowd && j.crowd > 0 {
		j.crowdedUntil.Store(int64(now + crowdedTime))
	}
	return int64(now) < j.crowdedUntil.Load()
}

// flushItself flushes a file in one of the slots. A failure is final for a path
// that the journal names, since a second flush could succeed without the data.
func (j *FS) flushItself(path string, opened disk.File) error {
	j.slots <- struct{}{}
	err := opened.Flush()
	<-j.slots
	j.mu.Lock()
	defer j.mu.Unlock()
	if err != nil && len(j.named(path, false)) > 0 {
		j.failed[path] = err
	}
	if err == nil {
		return j.failed[path]
	}
	return err
}
