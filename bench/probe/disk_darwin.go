package probe

import (
	"os"

	"golang.org/x/sys/unix"
)

// flush empties the drive's own cache too: Sync uses F_FULLFSYNC here.
func flush(file *os.File) error { return file.Sync() }

func bypassCache(file *os.File) error {
	_, err := unix.FcntlInt(file.Fd(), unix.F_NOCACHE, 1)
	return err
}
