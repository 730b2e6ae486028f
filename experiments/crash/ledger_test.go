package crash

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// recordID names a record. One writer sends to one partition, counting from 0.
type recordID struct{ writer, sequence int }

func (id recordID) key() []byte { return fmt.Appendf(nil, "%d/%d", id.writer, id.sequence) }

// value is a function of the id, of up to a few sectors.
func (id recordID) value() []byte {
	return bytes.Repeat(id.key(), 1+(id.writer*31+id.sequence*17)%97)
}

func identify(r *kgo.Record) (id recordID, intact bool) {
	_, err := fmt.Sscanf(string(r.Key), "%d/%d", &id.writer, &id.sequence)
	return id, err == nil && bytes.Equal(r.Key, id.key()) && bytes.Equal(r.Value, id.value())
}

type place struct {
	partition int32
	offset    int64
}

// promise says that a record stays at its place.
type promise struct {
	id recordID
	// durable promises outlast a power loss, and the others only a kill.
	durable bool
	source  string
}

type fault string

const (
	lost       fault = "lost"
	damaged    fault = "damaged"
	phantom    fault = "phantom"
	duplicated fault = "duplicated"
	reordered  fault = "reordered"
	epochFell  fault = "epoch fell"
)

type violation struct {
	fault  fault
	detail string
}

type writerState struct {
	partition int32
	sent      int
}

// ledger is the checker. It knows only what clients sent and were told, and
// nothing of how the broker works.
type ledger struct {
	// trimmed excuses records below a log's start, for topics with retention.
	trimmed bool

	mu         sync.Mutex
	writers    []writerState
	promises   map[place]promise
	epochs     map[int32]int32
	violations []violation
}

func newLedger() *ledger { return &ledger{promises: map[place]promise{}, epochs: map[int32]int32{}} }

func (l *ledger) report(f fault, format string, args ...any) {
	l.violations = append(l.violations, violation{f, fmt.Sprintf(format, args...)})
}

// verdict returns the violations so far, and how many promises stand.
func (l *ledger) verdict() ([]violation, int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.violations), len(l.promises)
}

func (l *ledger) newWriter(partition int32) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writers = append(l.writers, writerState{partition: partition})
	return len(l.writers) - 1
}

// next returns a writer's next record, which counts as sent.
func (l *ledger) next(writer int) *kgo.Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	id := recordID{writer, l.writers[writer].sent}
	l.writers[writer].sent++
	return &kgo.Record{Partition: l.writers[writer].partition, Key: id.key(), Value: id.value()}
}

// told takes note of a record that a client had acknowledged or served.
func (l *ledger) told(r *kgo.Record, durable bool, source string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.note(r, durable, source)
}

func (l *ledger) note(r *kgo.Record, durable bool, source string) (id recordID, genuine bool) {
	at := place{r.Partition, r.Offset}
	id, intact := identify(r)
	if !intact {
		l.report(damaged, "%s gave %.40q: %.40q at %v", source, r.Key, r.Value, at)
		return id, false
	}
	if id.writer >= len(l.writers) || l.writers[id.writer].partition != at.partition || id.sequence >= l.writers[id.writer].sent {
		l.report(phantom, "%s gave %v at %v, where it was never sent", source, id, at)
		return id, false
	}
	earlier, promised := l.promises[at]
	if promised && earlier.id != id {
		l.report(lost, "%s gave %v at %v, where %s had given %v", source, id, at, earlier.source, earlier.id)
	}
	if !earlier.durable {
		l.promises[at] = promise{id, durable, source}
	}
	return id, true
}

// powerLost voids the promises that were good only against a kill.
func (l *ledger) powerLost() {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.promises, func(_ place, p promise) bool { return !p.durable })
}

// allFlushed makes every promise durable, as a clean stop must.
func (l *ledger) allFlushed() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for at, p := range l.promises {
		p.durable = true
		l.promises[at] = p
	}
}

// audit checks a whole partition, read while nothing was producing. The reading
// is itself a promise.
func (l *ledger) audit(partition, epoch int32, log rawclient.Log, durable bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if epoch < l.epochs[partition] {
		l.report(epochFell, "partition %d has epoch %d after %d", partition, epoch, l.epochs[partition])
	}
	l.epochs[partition] = epoch
	end := log.Start + int64(len(log.Records))
	for at, p := range l.promises {
		if at.partition == partition && (at.offset >= end || at.offset < log.Start && !l.trimmed) {
			l.report(lost, "%s gave %v at %v, and the log holds offsets %d up to %d", p.source, p.id, at, log.Start, end)
		}
	}
	seen, following, lastEpoch := map[recordID]bool{}, map[int]int{}, int32(0)
	for i, r := range log.Records {
		if r.Offset != log.Start+int64(i) {
			l.report(damaged, "partition %d has offset %d in the place of %d", partition, r.Offset, log.Start+int64(i))
			return
		}
		if r.LeaderEpoch < lastEpoch || r.LeaderEpoch > epoch {
			l.report(epochFell, "partition %d in epoch %d has epoch %d after %d at offset %d", partition, epoch, r.LeaderEpoch, lastEpoch, r.Offset)
		}
		id, genuine := l.note(r, durable, "an audit")
		switch {
		case !genuine:
		case seen[id]:
			l.report(duplicated, "%v is in partition %d again at offset %d", id, partition, r.Offset)
		case id.sequence < following[id.writer]:
			l.report(reordered, "%v follows sequence %d in partition %d", id, following[id.writer]-1, partition)
		}
		seen[id], following[id.writer], lastEpoch = true, id.sequence+1, r.LeaderEpoch
	}
}

// unreadable takes note of a partition that the broker will not serve.
func (l *ledger) unreadable(partition int32, cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.report(lost, "partition %d cannot be read: %v", partition, cause)
}
