package disk

import "golang.org/x/sys/unix"

// allocate takes so many bytes of the disk for a file, without writing them.
func allocate(descriptor int, bytes int64) error { return unix.Fallocate(descriptor, 0, 0, bytes) }
