package disk

import "golang.org/x/sys/unix"

// largestFolio is the most that the page cache holds as one piece. It frees only
// the pieces that lie wholly within a range.
const largestFolio = 2 << 20

// Evict advises the kernel to free its cached copy of the range, and of the end
// of what precedes it. What is not flushed, or is being sent, stays.
func (r Range) Evict() {
	if r.Length > 0 && r.File.Descriptor() >= 0 {
		before := r.Position % largestFolio
		_ = unix.Fadvise(r.File.Descriptor(), r.Position-before, r.Length+before, unix.FADV_DONTNEED) // It is only advice.
	}
}
