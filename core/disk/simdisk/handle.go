package simdisk

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"syscall"
)

// handle is an open file. Its path is the one it was opened by.
type handle struct {
	disk   *Disk
	file   *file
	path   string
	closed bool
}

func (d *Disk) open(f *file, path string) *handle {
	f.references++
	d.handles++
	return &handle{disk: d, file: f, path: path}
}

// change alters a file in the cache. A write that does not fit stores the part
// that does, as a short write would.
func (d *Disk) change(f *file, c dataChange) (err error) {
	if c.position < 0 {
		return syscall.EINVAL
	}
	size := int64(len(f.cached))
	if excess := c.sizeAfter(size) - size - max(d.capacity-d.used, 0); excess > 0 {
		if excess >= int64(len(c.bytes)) {
			return syscall.ENOSPC
		}
		c.bytes, err = c.bytes[:int64(len(c.bytes))-excess], syscall.ENOSPC
	}
	f.cached = c.apply(f.cached)
	f.unflushed = append(f.unflushed, c)
	d.used += int64(len(f.cached)) - size
	return err
}

func (h *handle) do(kind Kind, run func() error) error {
	return h.disk.do(Op{Kind: kind, Path: h.path}, func() error {
		if h.closed {
			return fs.ErrClosed
		}
		return run()
	})
}

func (h *handle) ReadAt(into []byte, position int64) (n int, err error) {
	err = h.do(Read, func() error {
		if position < 0 {
			return syscall.EINVAL
		}
		n = copy(into, h.file.cached[min(position, int64(len(h.file.cached))):])
		return nil
	})
	if err == nil && n < len(into) {
		err = io.EOF
	}
	return n, err
}

func (h *handle) WriteVectorAt(parts [][]byte, position int64) error {
	return h.do(Write, func() error {
		bytes := slices.Concat(parts...)
		if len(bytes) == 0 {
			return nil
		}
		return h.disk.change(h.file, dataChange{position: position, bytes: bytes})
	})
}

func (h *handle) Truncate(size int64) error {
	return h.do(Truncate, func() error {
		return h.disk.change(h.file, dataChange{position: size, truncates: true})
	})
}

func (h *handle) Size() (size int64, err error) {
	err = h.do(Stat, func() error {
		size = int64(len(h.file.cached))
		return nil
	})
	return size, err
}

// Flush covers only the changes made before the call, however long a hook holds
// it. If it fails, it forgets them as Linux does: reads still see them, and no
// later flush stores them.
func (h *handle) Flush() error {
	d, f, op := h.disk, h.file, Op{Kind: Flush, Path: h.path}
	d.mu.Lock()
	covered, closed := f.retired+len(f.unflushed), h.closed
	d.mu.Unlock()
	if closed {
		return op.wrap(fs.ErrClosed)
	}
	err := d.intercept(op)
	if errors.Is(err, ErrSkip) {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for ; f.retired < covered; f.retired++ {
		if err == nil {
			f.flushed = f.unflushed[0].apply(f.flushed)
		}
		f.unflushed[0], f.unflushed = dataChange{}, f.unflushed[1:]
	}
	return op.wrap(err)
}

func (h *handle) Descriptor() int { return -1 }

func (h *handle) Close() error {
	h.disk.mu.Lock()
	defer h.disk.mu.Unlock()
	if h.closed {
		return &fs.PathError{Op: "close", Path: h.path, Err: fs.ErrClosed}
	}
	h.closed = true
	if h.file.lockedBy == h {
		h.file.lockedBy = nil
	}
	h.disk.handles--
	h.disk.release(h.file)
	return nil
}
