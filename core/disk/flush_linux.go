package disk

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

func (f *osFile) Flush() error {
	for {
		err := unix.Fdatasync(f.descriptor)
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: "flush", Path: f.Name(), Err: err}
		}
	}
}
