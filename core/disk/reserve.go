package disk

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"
)

const (
	// reserveFile has its name only while it is being made, so a crash gives its space back.
	reserveFile = ".reserve"
	// leastRoom is what must be free before a disk that was full counts as having room.
	leastRoom = 1 << 20
	// shortagePause is the time between tries of an operation that lacks space or a descriptor.
	shortagePause = 50 * time.Millisecond
)

// ReserveConfig describes a Reserve.
type ReserveConfig struct {
	// Bytes are set aside on the disk that holds Dir.
	Dir   string
	Bytes int64
	// Vital is the folder whose files are waited for when they are opened. Any other
	// open fails at once, so that no consumer's read is held up.
	Vital string
	// Dispensable tells the files that should rather fail than wait or use the reserve.
	Dispensable func(path string) bool
	Logger      *slog.Logger
}

// Reserve is the operating system's file tree for a broker that outlasts a lack
// of space or descriptors. An operation that meets one has lost nothing, so it is
// tried again: first with the space that was set aside, and then until it works.
// To its caller that is a slow disk, and no failure. Flushes are never repeated.
//
// It is safe for concurrent use. A nil Reserve can be asked, kept and closed.
type Reserve struct {
	OS
	config ReserveConfig
	life   atomic.Pointer[context.Context]
	spent  atomic.Bool
	// waiting counts the operations that are held up.
	waiting    atomic.Int64
	complaints rate.Sometimes

	mu sync.Mutex
	// held has the space that is set aside, or is nil.
	held File
}

// NewReserve returns a Reserve that sets nothing aside before Keep, and waits for nothing before WaitUntil.
func NewReserve(config ReserveConfig) *Reserve {
	return &Reserve{config: config, complaints: rate.Sometimes{Interval: 10 * time.Second}}
}

// WaitUntil lets operations wait for as long as life lasts.
func (r *Reserve) WaitUntil(life context.Context) {
	if r != nil {
		r.life.Store(&life)
	}
}

// Spent tells whether a write has found the disk full, and Keep has not seen room since.
func (r *Reserve) Spent() bool { return r != nil && r.spent.Load() }

// Waiting is how many operations are held up now.
func (r *Reserve) Waiting() int64 {
	if r == nil {
		return 0
	}
	return r.waiting.Load()
}

// Keep sets the space aside, if it is not and the disk has so many bytes free
// that as much again is left. It is called often.
func (r *Reserve) Keep(free int64) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held != nil || free < 2*r.config.Bytes+leastRoom {
		return
	}
	if r.config.Bytes > 0 {
		err := r.setAside()
		if outOfSpace(err) || OutOfDescriptors(err) {
			return
		}
		if err != nil {
			r.config.Logger.Debug("no disk space can be set aside", "error", err)
			r.config.Bytes = 0
		}
	}
	r.spent.Store(false)
}

func (r *Reserve) setAside() error {
	path := filepath.Join(r.config.Dir, reserveFile)
	file, err := r.OS.Create(path)
	if err != nil {
		return err
	}
	if err = os.Remove(path); err == nil {
		err = allocate(file.Descriptor(), r.config.Bytes)
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	r.held = file
	return nil
}

// Close gives the space back.
func (r *Reserve) Close() {
	if r != nil {
		r.spend()
	}
}

// spend tells whether there was space to give back.
func (r *Reserve) spend() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	// First, so that no new batch is taken into the space.
	r.spent.Store(true)
	if r.held == nil {
		return false
	}
	_ = r.held.Close() // Nothing was written to it.
	r.held = nil
	return true
}

func outOfSpace(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// outlast tells whether an operation on path that ended with err should be tried again.
func (r *Reserve) outlast(path string, err error) bool {
	if r == nil || !outOfSpace(err) && !OutOfDescriptors(err) || r.config.Dispensable(path) {
		return false
	}
	if outOfSpace(err) && r.spend() {
		return true
	}
	life := r.life.Load()
	if life == nil {
		return false
	}
	r.complaints.Do(func() {
		r.config.Logger.Error("writes are waiting for space or descriptors", "file", path, "error", err)
	})
	r.waiting.Add(1)
	defer r.waiting.Add(-1)
	select {
	case <-time.After(shortagePause):
		return true
	case <-(*life).Done():
		return false
	}
}

func (r *Reserve) patiently(path string, operation func() error) error {
	for {
		if err := operation(); !r.outlast(path, err) {
			return err
		}
	}
}

func (r *Reserve) open(path string, wait bool, open func(string) (File, error)) (File, error) {
	file, err := open(path)
	for wait && r.outlast(path, err) {
		file, err = open(path)
	}
	if err == nil {
		file.(*osFile).reserve = r
	}
	return file, err
}

// Create implements FS.
func (r *Reserve) Create(path string) (File, error) { return r.open(path, true, r.OS.Create) }

// Open implements FS.
func (r *Reserve) Open(path string) (File, error) {
	return r.open(path, filepath.Dir(path) == r.config.Vital, r.OS.Open)
}

// List implements FS.
func (r *Reserve) List(dir string) (names []string, err error) {
	err = r.patiently(dir, func() (err error) {
		names, err = r.OS.List(dir)
		return err
	})
	return names, err
}

// Rename implements FS.
func (r *Reserve) Rename(from, to string) error {
	return r.patiently(to, func() error { return r.OS.Rename(from, to) })
}

// SyncDir implements FS. Only the opening is repeated, since a second sync could hide a loss.
func (r *Reserve) SyncDir(dir string) error {
	var folder *os.File
	err := r.patiently(dir, func() (err error) {
		folder, err = os.Open(dir)
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
