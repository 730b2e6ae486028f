//go:build !linux

package disk

// Evict does nothing where the page cache takes no advice about a range.
func (Range) Evict() {}
