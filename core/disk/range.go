package disk

import "sync/atomic"

// Shared is a file that closes when its last holder releases it, so that a
// segment can be deleted while its bytes are on their way to a socket.
type Shared struct {
	File
	// Unreadable, if its owner sets it before sharing, is called when a Range
	// proves to be missing from the file, or the disk cannot read it. It may block.
	Unreadable func()
	holders    atomic.Int32
}

// Share takes over file. The caller is the first holder.
func Share(file File) *Shared {
	shared := &Shared{File: file}
	shared.holders.Store(1)
	return shared
}

// Hold adds a holder. Only a holder may call it.
func (s *Shared) Hold() *Shared {
	s.holders.Add(1)
	return s
}

// Release ends one hold. An error from closing is dropped: whatever had to be
// durable was flushed, and the flush reported on it.
func (s *Shared) Release() {
	if s.holders.Add(-1) == 0 {
		_ = s.Close()
	}
}

// Range is a run of bytes in a file, with one hold on it. The zero Range is empty.
type Range struct {
	File     *Shared
	Position int64
	Length   int64
}

// Release gives up the range's hold on its file.
func (r Range) Release() {
	if r.File != nil {
		r.File.Release()
	}
}
