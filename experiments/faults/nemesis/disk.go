package nemesis

import (
	"context"
	"slices"
	"strings"

	"github.com/millrace/millrace/experiments/faults/history"
	"github.com/millrace/millrace/experiments/faults/machine"
	"github.com/millrace/millrace/experiments/faults/testbed"
)

const (
	// MinFreeBytes is the log.min.free.bytes that a full disk is measured against.
	MinFreeBytes = 1 << 20
	// A batch's CRC starts at checksumAt, and its records at recordsAt.
	checksumAt, recordsAt = 17, 61
	maxFlips              = 3
)

// fillDisk leaves no room, so that any write fails; or a little, so that one
// fails part of the way; or so much that only the broker's own limit applies.
func (b *blow) fillDisk() bool {
	room := []int64{0, b.rng.Int64N(8 << 10), MinFreeBytes / 2}[b.rng.IntN(3)]
	b.notef("%d bytes are free", room)
	b.victim().SetRoom(room)
	b.hold()
	b.victim().SetRoom(machine.Unlimited)
	b.victim().Tend()
	return true
}

func (b *blow) holdFlushes(mode machine.FlushMode) bool {
	flushes := machine.Flushes{Mode: mode, SegmentsOnly: b.coin()}
	b.notef("segments only: %v", flushes.SegmentsOnly)
	b.victim().SetFlushes(flushes)
	b.hold()
	return b.victim().SetFlushes(machine.Flushes{}) > 0
}

func (b *blow) hangFlushes() bool {
	defer b.victim().Tend()
	return b.holdFlushes(machine.Hanging)
}

func (b *blow) failFlushes() bool {
	defer b.victim().Tend()
	return b.holdFlushes(machine.Failing)
}

func (b *blow) wipe() bool {
	b.notef("now")
	b.victim().Kill()
	b.victim().Crash(machine.Crash{Leaves: machine.Nothing})
	b.hold()
	b.bootAll()
	return true
}

// settle returns a broker's batches once it has caught up, the newest included.
func (n *Nemesis) settle(ctx context.Context, victim *testbed.Node) []machine.Extent {
	n.Cluster.AwaitHealth(ctx)
	return victim.Extents()
}

// flipBits damages a broker that is down, or one that runs. Either way a start
// follows, since a broker verifies only what it has not itself written.
func (b *blow) flipBits() (flipped bool) {
	running := b.coin()
	if !running {
		b.victim().Kill()
	} else {
		// The cleaner may have put another part of a batch where an extent was.
		b.settled = slices.DeleteFunc(b.settled, func(e machine.Extent) bool { return e.Topic == history.CompactedTopic })
	}
	for tries, wanted := len(b.settled), 1+b.rng.IntN(maxFlips); tries > 0 && wanted > 0; tries-- {
		if flip := b.pickBit(running); b.victim().FlipBit(flip) {
			b.notef("%+v, while the broker runs: %v", flip, running)
			flipped, wanted = true, wanted-1
		}
	}
	if b.hold(); running {
		b.victim().Kill()
	}
	b.bootAll()
	return flipped
}

// pickBit favours batch headers. A running broker sends what it wrote to consumers
// unread, so there the bit is one that the consumer's CRC check covers.
func (b *blow) pickBit(running bool) machine.Flip {
	extent := b.settled[b.rng.IntN(len(b.settled))]
	flip, from, to := machine.Flip{Path: extent.Path, Bit: b.rng.UintN(8)}, int64(0), extent.Bytes
	switch choice := b.rng.IntN(6); {
	case running:
		from = min(checksumAt, to-1)
	case choice == 0:
		flip.Path, flip.Position = strings.TrimSuffix(extent.Path, ".log")+".idx", b.rng.Int64N(64)
		return flip
	case choice <= 2:
		to = checksumAt
	case choice == 3:
		to = recordsAt
	}
	flip.Position = extent.Position + from + b.rng.Int64N(to-from)
	return flip
}
