//go:build !linux

package netio

// cork does nothing, since clearing TCP_NOPUSH on macOS does not send what it held.
func cork(int, bool) {}
