//go:build !linux

package disk

// Flush relies on Sync, which on macOS is F_FULLFSYNC: a plain fsync there
// leaves the data in the drive's cache.
func (f *osFile) Flush() error { return f.Sync() }
