package simdisk

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// SectorSize is the unit that a disk writes whole or not at all.
const SectorSize = 512

// PowerLoss returns a new Disk with what survives a power cut at this instant,
// and detaches d. The same operations and the same rng give the same result.
//
// A file keeps its flushed bytes, unless unflushed changes overwrote them. Of
// those changes it keeps none, all, the first few with the last one torn, or
// any of their sectors and truncations, at any size that it had on the way.
//
// A folder keeps any of its unsynced changes, with the two orderings that
// journalling file systems give and that Pebble relies on: changes to one name
// land in order, and a rename is atomic and lands after all earlier changes in
// its folder. A move to another folder is a separate change in each.
//
// With a nil rng, nothing survives that was not flushed or synced.
func (d *Disk) PowerLoss(rng *rand.Rand) *Disk {
	return d.detach(func() *folder {
		return (&powerCut{rng: rng, survivors: map[node]node{}}).survive(d.root).(*folder)
	})
}

// Kill returns the Disk that a new process would find if the one using d died
// at this instant, and detaches d. All that was written is there, and what was
// unflushed still is.
func (d *Disk) Kill() *Disk {
	return d.detach(func() *folder { return copies{}.of(d.root).(*folder) })
}

// Detached reports whether PowerLoss or Kill has been called. A detached Disk
// goes on working, so that its broker can be closed, but nothing done to it
// reaches its successor. So an acknowledgement binds the successor exactly if
// Detached is still false after it has been received.
func (d *Disk) Detached() bool { return d.detached.Load() }

// detach builds a successor with d's capacity and no hook.
func (d *Disk) detach(buildRoot func() *folder) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.detached.Store(true)
	next := &Disk{root: buildRoot(), capacity: d.capacity}
	next.adopt(next.root, map[*folder]bool{})
	return next
}

// adopt counts the names and the space of the files in a new tree.
func (d *Disk) adopt(dir *folder, seen map[*folder]bool) {
	if seen[dir] {
		return
	}
	seen[dir] = true
	for _, child := range dir.entries {
		switch child := child.(type) {
		case *folder:
			d.adopt(child, seen)
		case *file:
			if child.references++; child.references == 1 {
				d.used += int64(len(child.cached))
			}
		}
	}
}

// copies maps nodes to their deep copies.
type copies map[node]node

func (c copies) of(n node) node {
	if c[n] != nil {
		return c[n]
	}
	switch n := n.(type) {
	case *file:
		c[n] = &file{cached: slices.Clone(n.cached), flushed: slices.Clone(n.flushed), unflushed: slices.Clone(n.unflushed)}
	case *folder:
		dir := newFolder()
		c[n] = dir
		for name, child := range n.entries {
			dir.entries[name] = c.of(child)
		}
		for name, child := range n.synced {
			dir.synced[name] = c.of(child)
		}
		for _, change := range n.unsynced {
			change.target = c.of(change.target)
			dir.unsynced = append(dir.unsynced, change)
		}
	}
	return c[n]
}

type powerCut struct {
	rng       *rand.Rand
	survivors map[node]node
}

func (p *powerCut) coin() bool { return p.rng.IntN(2) == 0 }

func (p *powerCut) survive(n node) node {
	if p.survivors[n] != nil {
		return p.survivors[n]
	}
	switch n := n.(type) {
	case *file:
		content := p.content(n)
		p.survivors[n] = &file{cached: content, flushed: slices.Clone(content)}
	case *folder:
		dir, entries := newFolder(), p.entries(n)
		p.survivors[n] = dir
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			dir.entries[name] = p.survive(entries[name])
		}
		dir.synced = maps.Clone(dir.entries)
	}
	return p.survivors[n]
}

func (p *powerCut) entries(dir *folder) map[string]node {
	entries := maps.Clone(dir.synced)
	if p.rng == nil || len(dir.unsynced) == 0 {
		return entries
	}
	// The later a change, the sooner it is decided: keeping it may need earlier ones.
	var kept []entryChange
	needed, needAll := map[string]bool{}, false
	for _, change := range slices.Backward(dir.unsynced[:p.rng.IntN(len(dir.unsynced)+1)]) {
		if len(kept) == 0 || needAll || needed[change.name] || needed[change.renamedFrom] || p.coin() {
			kept = append(kept, change)
			needed[change.name] = true
			needAll = needAll || change.renamedFrom != ""
		}
	}
	for _, change := range slices.Backward(kept) {
		change.apply(entries)
	}
	return entries
}

func (p *powerCut) content(f *file) []byte {
	content := slices.Clone(f.flushed)
	if p.rng == nil || len(f.unflushed) == 0 {
		return content
	}
	switch p.rng.IntN(6) {
	case 0:
		return content
	case 1:
		return applyAll(content, f.unflushed)
	case 2, 3:
		return p.torn(content, f.unflushed)
	default:
		return p.scattered(content, f.unflushed)
	}
}

func applyAll(content []byte, changes []dataChange) []byte {
	for _, change := range changes {
		content = change.apply(content)
	}
	return content
}

// torn keeps the first few changes, and a prefix of the next write. That write
// may have grown the file all the same.
func (p *powerCut) torn(content []byte, changes []dataChange) []byte {
	whole := p.rng.IntN(len(changes))
	content = applyAll(content, changes[:whole])
	last := changes[whole]
	if last.truncates {
		return content
	}
	if p.coin() {
		content = resize(content, last.sizeAfter(int64(len(content))))
	}
	last.bytes = last.bytes[:p.rng.IntN(len(last.bytes))]
	return last.apply(content)
}

// scattered lets each sector of each write, and each truncation, land or not.
func (p *powerCut) scattered(content []byte, changes []dataChange) []byte {
	sizes := []int64{int64(len(content))}
	for _, change := range changes {
		sizes = append(sizes, change.sizeAfter(sizes[len(sizes)-1]))
		if change.truncates && p.coin() {
			content = change.apply(content)
		}
		for position, rest := change.position, change.bytes; len(rest) > 0; {
			n := min(int64(len(rest)), SectorSize-position%SectorSize)
			if p.rng.IntN(4) > 0 {
				content = dataChange{position: position, bytes: rest[:n]}.apply(content)
			}
			position, rest = position+n, rest[n:]
		}
	}
	if p.coin() {
		return resize(content, sizes[len(sizes)-1])
	}
	return resize(content, sizes[p.rng.IntN(len(sizes))])
}
