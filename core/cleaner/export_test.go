package cleaner

// Collide gives all keys one of two hashes.
func (c *Cleaner) Collide() { c.hash = func(key []byte) uint64 { return uint64(len(key) % 2) } }
