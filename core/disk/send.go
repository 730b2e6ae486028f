package disk

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/millrace/millrace/core/buffer"
)

// copyChunk is how much passes through memory at once when sendfile cannot be used.
const copyChunk = 128 << 10

// SendSome writes the start of the range to a non-blocking socket, and takes
// what it wrote off the range. It returns EAGAIN if the socket is full. It may
// wait for the disk, so it is not for an event loop.
func (r *Range) SendSome(socket int) error {
	var sent int
	var err error
	if file := r.File.Descriptor(); file >= 0 {
		position := r.Position
		sent, err = unix.Sendfile(socket, file, &position, int(r.Length))
	} else {
		sent, err = r.copySome(socket)
	}
	if sent == 0 && err == nil {
		err = io.ErrUnexpectedEOF
	}
	r.report(err)
	// macOS reports a partial send together with EAGAIN.
	r.Position, r.Length = r.Position+int64(max(sent, 0)), r.Length-int64(max(sent, 0))
	if err == unix.EINTR { //nolint:errorlint // System calls return bare codes.
		return nil
	}
	return err
}

func (r *Range) copySome(socket int) (int, error) {
	chunk := buffer.Get(int(min(r.Length, copyChunk)))
	defer chunk.Release()
	if n, err := r.File.ReadAt(chunk.Bytes, r.Position); n < len(chunk.Bytes) {
		return 0, err
	}
	return unix.Write(socket, chunk.Bytes)
}

// CopyTo reads the whole range into a slice of its length.
func (r *Range) CopyTo(into []byte) error {
	_, err := r.File.ReadAt(into, r.Position)
	r.report(err)
	return err
}

// report passes on the errors that are the file's, and not a socket's.
func (r *Range) report(err error) {
	if err != nil && r.File.Unreadable != nil && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, unix.EIO)) {
		r.File.Unreadable()
	}
}
