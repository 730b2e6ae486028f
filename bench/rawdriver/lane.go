package rawdriver

import (
	"math"
	"time"
)

// never is later than any time of a run.
const never = time.Duration(math.MaxInt64)

// lane is a producer's state for one partition. It does no I/O.
type lane struct {
	id   int32
	link *link // to its leader

	head, tail *batch // those that wait to be sent, in the order of their records
	inFlight   int
	listed     bool // it is among its link's waiting lanes
	resting    bool // for retry.backoff.ms
	// proven says that the leader took the last batch. Until then only one is in
	// flight, so that none can overtake a batch which is to be retried.
	proven bool
	// joined says that it is in the open transaction, and barred that the coordinator has yet to know.
	joined, barred bool

	next     identity // of the next batch that is sent for the first time
	renumber bool     // the broker lacks a sequence number, so the epoch must end
}

// sendable reports whether the head may go in the next request.
func (l *lane) sendable() bool {
	return l.head != nil && !l.resting && !l.barred && (l.inFlight == 0 || l.proven && !l.renumber)
}

// readyAt returns when the head has lingered enough to cause a request.
func (l *lane) readyAt(linger time.Duration) time.Duration {
	if l.head.closed {
		return 0
	}
	return l.head.firstDue + linger
}

func (l *lane) push(b *batch) {
	if b.next = nil; l.head == nil {
		l.head = b
	} else {
		l.tail.next = b
	}
	l.tail = b
}

func (l *lane) pop() *batch {
	b := l.head
	if l.head = b.next; l.head == nil {
		l.tail = nil
	}
	return b
}

// putBack queues a batch that is to be retried, before all later ones.
func (l *lane) putBack(b *batch) {
	place := &l.head
	for *place != nil && (*place).sequence < b.sequence {
		place = &(*place).next
	}
	if b.next, *place = *place, b; b.next == nil {
		l.tail = b
	}
}

// waitsBefore reports whether an earlier batch than b is to be retried.
func (l *lane) waitsBefore(b *batch) bool { return l.head != nil && l.head.sequence < b.sequence }

// launch takes the head for a request. With idempotence a batch keeps its
// sequence number through retries, unless the epoch ends: then, as in Java's
// producer, the lane starts again from 0 in the next.
func (l *lane) launch() *batch {
	if l.renumber {
		l.renumber, l.next.epoch, l.next.sequence = false, l.next.epoch+1, 0
		for b := l.head; b != nil; b = b.next {
			b.identity = anonymous
		}
	}
	b := l.pop()
	if b.identity == anonymous && l.next != anonymous {
		b.identity = l.next
		l.next.sequence = (l.next.sequence + int32(b.count)) & math.MaxInt32 // It wraps to 0.
	}
	b.closed, b.answered = true, false
	b.attempts++
	l.inFlight++
	return b
}
