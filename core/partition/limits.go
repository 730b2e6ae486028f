package partition

import (
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/refusal"
)

// Limits is what all the partitions of a broker may hold together.
type Limits struct {
	// Reserve may be nil. MaxProducers bounds Producers, unless it is 0.
	Reserve      *disk.Reserve
	MaxProducers int64
	// Producers counts each producer once for every replica that remembers it.
	Producers atomic.Int64

	open atomic.Int64
}

// OutOfSpace tells whether new batches are being refused for lack of space.
func (s *Shared) OutOfSpace() bool { return s.DiskFull.Load() || s.Reserve.Spent() }

// MaxOpen is how many replicas the limit on open files has room for. Each takes a
// descriptor, and if they took all, no client could connect to delete one.
func MaxOpen() int { return disk.DescriptorLimit() / 8 * 5 }

// admitReplica counts one more as open, if there are descriptors for it.
func (l *Limits) admitReplica() error {
	if most := MaxOpen(); l.open.Add(1) > int64(most) {
		l.open.Add(-1)
		return fmt.Errorf("%w, which has room for %d replicas", disk.ErrDescriptorsScarce, most)
	}
	if disk.DescriptorsScarce() {
		l.open.Add(-1)
		return disk.ErrDescriptorsScarce
	}
	return nil
}

// admitProducer refuses a stranger while the broker remembers all that it may. A
// follower takes what its leader took, so the count can pass the limit.
func (l *Limits) admitProducer() error {
	if l.MaxProducers > 0 && l.Producers.Load() >= l.MaxProducers {
		return refusal.New(kerr.PolicyViolation,
			"the broker remembers producer.id.max.count producers, %d: reuse producers, raise that, or lower producer.id.expiration.ms", l.MaxProducers)
	}
	return nil
}

// share is a replica's part of the Limits. It is under the partition's mu.
type share struct {
	producers int
	released  bool
}

// countProducers needs mu, and follows a change of the table.
func (p *Partition) countProducers() {
	if more := len(p.producers) - p.share.producers; more != 0 && !p.share.released {
		p.share.producers += more
		p.shared.Producers.Add(int64(more))
	}
}

// releaseShare needs mu.
func (p *Partition) releaseShare() {
	if !p.share.released {
		p.share.released = true
		p.shared.Producers.Add(-int64(p.share.producers))
		p.shared.open.Add(-1)
	}
}
