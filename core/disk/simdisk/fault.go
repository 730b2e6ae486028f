package simdisk

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
)

// Kind is a kind of operation.
type Kind string

// The operations that a Hook sees. Stat includes Size and FreeBytes, and Remove
// includes RemoveAll. Close is not among them.
const (
	Create   Kind = "create"
	Open     Kind = "open"
	Stat     Kind = "stat"
	List     Kind = "list"
	Mkdir    Kind = "mkdir"
	Rename   Kind = "rename"
	Remove   Kind = "remove"
	SyncDir  Kind = "syncdir"
	Lock     Kind = "lock"
	Read     Kind = "read"
	Write    Kind = "write"
	Truncate Kind = "truncate"
	Flush    Kind = "flush"
)

// Op is an operation that is about to happen. Path is the old name in a Rename,
// and for an open file the name that it was opened by.
type Op struct {
	Kind Kind
	Path string
}

func (op Op) wrap(err error) error {
	if err == nil || errors.Is(err, ErrSkip) {
		return nil
	}
	return &fs.PathError{Op: string(op.Kind), Path: op.Path, Err: err}
}

// Hook runs before each operation, on the caller's goroutine and with no lock
// held, so it may block or call the Disk. An error fails the operation.
type Hook func(Op) error

// ErrSkip from a Hook makes an operation report success and do nothing. Use
// it only on those that return nothing but an error.
var ErrSkip = errors.New("skip this operation")

// SetHook replaces the hook. Nil removes it.
func (d *Disk) SetHook(hook Hook) { d.hook.Store(&hook) }

func (d *Disk) intercept(op Op) error {
	if hook := d.hook.Load(); hook != nil && *hook != nil {
		return (*hook)(op)
	}
	return nil
}

// Match selects operations.
type Match func(Op) bool

// On selects operations of the given kinds whose path ends in suffix.
func On(suffix string, kinds ...Kind) Match {
	return func(op Op) bool { return slices.Contains(kinds, op.Kind) && strings.HasSuffix(op.Path, suffix) }
}

// In narrows a selection to paths with an element of the given name.
func (m Match) In(folder string) Match {
	return func(op Op) bool { return m(op) && slices.Contains(elements(op.Path), folder) }
}

// Mutations selects the operations that change what a power loss may leave.
func Mutations(op Op) bool {
	return op.Kind != Open && op.Kind != Stat && op.Kind != List && op.Kind != Read
}

// Chain runs hooks in order until one returns an error.
func Chain(hooks ...Hook) Hook {
	return func(op Op) error {
		for _, hook := range hooks {
			if err := hook(op); err != nil {
				return err
			}
		}
		return nil
	}
}

// Fail fails every selected operation with err.
func Fail(match Match, err error) Hook {
	return func(op Op) error {
		if match(op) {
			return err
		}
		return nil
	}
}

// Skip makes the selected operations do nothing. Given flushes, it is a disk that lies.
func Skip(match Match) Hook { return Fail(match, ErrSkip) }

// Nth selects only the nth operation that match selects, counting from 1.
func Nth(n int, match Match) Match {
	var seen atomic.Int64
	return func(op Op) bool { return match(op) && seen.Add(1) == int64(n) }
}

// CutPower returns a hook that cuts the power just before the first selected
// operation, and the channel on which what survives then arrives.
func (d *Disk) CutPower(match Match, rng *rand.Rand) (Hook, <-chan *Disk) {
	survivor := make(chan *Disk, 1)
	cut := sync.OnceFunc(func() { survivor <- d.PowerLoss(rng) })
	return func(op Op) error {
		if match(op) {
			cut()
		}
		return nil
	}, survivor
}

// Gate holds operations until it is opened. Install its Hook method.
type Gate struct {
	match           Match
	reached, opened chan struct{}
	reach, open     sync.Once
}

// NewGate returns a closed gate for the selected operations.
func NewGate(match Match) *Gate {
	return &Gate{match: match, reached: make(chan struct{}), opened: make(chan struct{})}
}

// Hook blocks a selected operation until Open is called.
func (g *Gate) Hook(op Op) error {
	if g.match(op) {
		g.reach.Do(func() { close(g.reached) })
		<-g.opened
	}
	return nil
}

// Reached is closed once an operation has come to the gate.
func (g *Gate) Reached() <-chan struct{} { return g.reached }

// Open lets all operations through from now on. It may be called again.
func (g *Gate) Open() { g.open.Do(func() { close(g.opened) }) }

// SetCapacity sets how many bytes all files may hold together. Writes past that
// fail with ENOSPC.
func (d *Disk) SetCapacity(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = bytes
}

// FlipBit damages one bit (0 to 7) of a flushed byte, in the cache too.
func (d *Disk) FlipBit(path string, position int64, bit uint) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	f, err := d.findFile(path)
	if err == nil && (position < 0 || position >= int64(min(len(f.flushed), len(f.cached))) || bit > 7) {
		err = syscall.EINVAL
	}
	if err != nil {
		return &fs.PathError{Op: "flip a bit of", Path: path, Err: err}
	}
	f.flushed[position] ^= 1 << bit
	f.cached[position] ^= 1 << bit
	return nil
}
