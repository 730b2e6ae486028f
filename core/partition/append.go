package partition

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/producer"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/segmentlog"
)

// maxUnflushedBytes is how far a partition's log may run ahead of its disk.
// Past it batches stay queued, and so hold the byte budget that stops their
// connections from being read.
const maxUnflushedBytes = 64 << 20

// maxWrites bounds the ends of writes that a leader remembers while its high
// watermark is held up. Later writes become visible together.
const maxWrites = 4096

var (
	errNotLeader = refusal.New(kerr.NotLeaderForPartition, "this broker does not lead the partition")
	errDiskFull  = refusal.New(kerr.KafkaStorageError, "the broker's disk has less than log.min.free.bytes free")
	errTimedOut  = refusal.New(kerr.RequestTimedOut, "the batch was appended, but not confirmed within the request's timeout")
)

// Client hears of an Append. Each method is called once, Consumed first, from
// any goroutine with no lock held, and must not block.
type Client interface {
	// Consumed says that the partition is done with the batch's bytes.
	Consumed()
	// Answered says that the Append's result is set.
	Answered()
}

// Append is one batch on its way into the log.
type Append struct {
	// Batch has passed batch.Accept, or is a marker.
	Batch batch.Batch
	// Permit lets a transactional batch begin a transaction in this partition.
	Permit producer.Permit
	// Forced is set for a marker that comes from an operator, and not from the coordinator.
	Forced bool
	// AcksAll waits, at most until Deadline, for the mark at which consumers see
	// the batch. Otherwise the answer comes when it is in the leader's log.
	// Transactional batches and markers always wait, and until they are durable too.
	AcksAll  bool
	Deadline time.Time
	Client   Client
	// Held lets the batch wait for others to share its write, until Release.
	Held bool

	// The result. For a repeated batch it is the original's.
	Err        error
	BaseOffset batch.Offset
	AppendTime batch.Timestamp
	LogStart   batch.Offset

	epoch         batch.Epoch
	transactional bool
	end           batch.Offset
}

// leaderState is what a replica holds only while it leads.
//
// Batches get their offsets as they join the queue. That is sound because the
// queue is written whole and in order, or dropped whole when leadership ends.
type leaderState struct {
	queue []*Append
	// held is how many at the end of the queue need not be written yet.
	held int
	next batch.Offset
	// ahead is the state, with the queue counted, of each producer in the queue.
	ahead producer.Table

	// waiting has been written, or repeats something, and awaits its mark.
	waiting []*Append
	// writes holds the end of each write past visible, the high watermark.
	writes   []segmentlog.Mark
	appended batch.Offset
	visible  segmentlog.Mark

	// awaited holds the end of each write for a transaction that is not durable yet.
	// All such writes below durable are.
	awaited []segmentlog.Mark
	durable batch.Offset
	closing []closing
}

// Append queues a batch. It never blocks, and batches are written in the order
// of the calls.
func (p *Partition) Append(a *Append) {
	a.transactional = a.Batch.Transactional()
	a.AcksAll = a.AcksAll || a.transactional
	held := a.Held
	p.mu.Lock()
	repeat, err := p.admit(a)
	p.mu.Unlock()
	if err == nil && !repeat {
		if !held {
			p.group.Queued()
		}
		return
	}
	a.Batch, a.Err = nil, err
	a.Client.Consumed()
	if err != nil {
		a.Client.Answered()
		return
	}
	p.await(a.epoch, a)
}

// Release ends the wait of the batches that are Held.
func (p *Partition) Release() {
	p.mu.Lock()
	held := p.leader.held
	p.leader.held = 0
	p.mu.Unlock()
	if held > 0 {
		p.group.Queued()
	}
}

// unavailable returns the passing reason, if any, why a batch cannot be taken.
func (p *Partition) unavailable(a *Append) error {
	switch {
	case !p.status.Leading:
		return errNotLeader
	case p.shared.OutOfSpace() && !a.Batch.Control(): // A marker is small, and consumers wait for it.
		return errDiskFull
	case a.AcksAll && p.status.Shortfall > 0:
		return refusal.New(kerr.NotEnoughReplicas, "the partition has %d fewer replicas in sync than min.insync.replicas", p.status.Shortfall)
	}
	return nil
}

func (p *Partition) admit(a *Append) (repeat bool, err error) {
	if err := p.unavailable(a); err != nil {
		p.turnAway(a.Batch)
		return false, err
	}
	b, leader := a.Batch, &p.leader
	a.epoch = p.status.Epoch
	var state producer.State
	if b.ProducerID() >= 0 {
		if state = p.producerAhead(b.ProducerID()); b.Control() {
			repeat, err = p.admitMarker(a, &state)
		} else {
			repeat, err = p.admitRecords(a, &state)
		}
		if repeat || err != nil {
			return repeat, err
		}
	}
	b.Stamp(leader.next, p.status.Epoch)
	if b.ProducerID() >= 0 {
		leader.ahead[b.ProducerID()] = state.After(b, 0)
	}
	a.BaseOffset, a.AppendTime, a.end = leader.next, b.AppendTime(), b.NextOffset()
	leader.next = a.end
	leader.queue = append(leader.queue, a)
	if leader.held++; !a.Held {
		leader.held = 0
	}
	return false, nil
}

// producerAhead returns a producer's state with the queue counted.
func (p *Partition) producerAhead(id batch.ProducerID) producer.State {
	if state, queued := p.leader.ahead[id]; queued {
		return state
	}
	return p.producers[id]
}

func (p *Partition) admitRecords(a *Append, state *producer.State) (repeat bool, err error) {
	b := a.Batch
	if !state.Known() && p.turnedAway.overtakes(b) {
		return false, refusal.New(kerr.OutOfOrderSequenceNumber, "producer %d has yet to send an earlier batch again", b.ProducerID())
	}
	if !state.Known() {
		if err := p.shared.admitProducer(); err != nil {
			p.turnAway(b)
			return false, err
		}
	}
	original, repeat, err := state.Check(b)
	if repeat || err != nil {
		a.BaseOffset, a.AppendTime = original.BaseOffset, original.AppendTime
		a.end = original.BaseOffset + batch.Offset(original.LastOffsetDelta) + 1
		// The log is flushed at once for the original only if that was transactional too.
		a.transactional = a.transactional && (state.Open || state.Ended > a.BaseOffset)
		return repeat, err
	}
	if err = state.CheckTransaction(b, a.Permit); errors.Is(err, kerr.NotEnoughReplicas) {
		p.turnAway(b)
	}
	return false, err
}

func (p *Partition) turnAway(b batch.Batch) {
	if state := p.producers[b.ProducerID()]; b.ProducerID() >= 0 && !b.Control() && !state.Known() {
		p.turnedAway.note(b)
	}
}

// Waiting is how many batches are ready to be written.
func (p *Partition) Waiting() int {
	if _, unflushed := p.log.Flushed(); unflushed > maxUnflushedBytes {
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.leader.queue) - p.leader.held
}

// Take appends to batches up to limit of those queued in an epoch. The caller
// must pass them to Write or Abandon before it takes more.
func (p *Partition) Take(batches []batch.Batch, epoch batch.Epoch, limit int) []batch.Batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.status.Epoch != epoch {
		return batches
	}
	queue := p.leader.queue
	n := min(limit, len(queue))
	for _, a := range queue[:n] {
		batches = append(batches, a.Batch)
	}
	p.taken = append(p.taken, queue[:n]...)
	p.leader.queue = queue[:copy(queue, queue[n:])]
	p.leader.held = min(p.leader.held, len(p.leader.queue))
	clear(queue[len(p.leader.queue):])
	return batches
}
