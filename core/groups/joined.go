package groups

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/groups/classic"
)

// A classic member is stored only once its leader has assigned, and stays for its
// session even if its client goes. So the store's limit does not bound what has joined.
const (
	// maxJoinedBytes bounds the classic groups of one shard.
	maxJoinedBytes = 96 << 20
	// rejoinBytes more are for members that come again with more than before, so
	// that newcomers cannot drive them out.
	rejoinBytes = 32 << 20
)

// joined is the memory of a shard's classic groups. It is counted only near the limit.
type joined struct {
	// atMost is the last count, and what joins may have added since.
	atMost  int
	counted time.Time
}

// countJoined needs mu.
func (s *Shard) countJoined(now time.Time) {
	s.joined = joined{counted: now}
	for id, g := range s.groups {
		if g, is := g.(*classic.Group); is {
			s.joined.atMost += len(id) + g.Size()
		}
	}
}

// makeRoom sets aside what a join may add, or refuses it. It needs mu.
func (s *Shard) makeRoom(id string, g *classic.Group, join classic.Join, now time.Time) error {
	growth, known := g.Growth(join)
	limit := maxJoinedBytes + rejoinBytes
	if !known {
		growth, limit = growth+len(id), maxJoinedBytes
	}
	fits := func() bool { return growth == 0 || s.joined.atMost+growth <= limit }
	if !fits() && now.Sub(s.joined.counted) >= tickInterval {
		s.countJoined(now)
	}
	if !fits() {
		return kerr.GroupMaxSizeReached
	}
	s.joined.atMost += growth
	return nil
}
