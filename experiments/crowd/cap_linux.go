package main

import "golang.org/x/sys/unix"

// capMemory makes a process's allocations fail past a size, which ends a Go program.
func capMemory(pid int, bytes int64) error {
	return unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: uint64(bytes), Max: uint64(bytes)}, nil)
}
