package main

import (
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// unknownPlace is the offset in a partition whose start has not been learnt.
const unknownPlace = -1

// readPlaces is where a consumer is in each partition that it holds. The group's
// callbacks share it with the loop that prints.
type readPlaces struct {
	sync.Mutex
	// next is the offset after the last record that was written out.
	next map[int32]kgo.EpochOffset
	// settled is false while a group is deciding who holds what.
	settled bool
	// uncommitted tells that records have been written since the last commit,
	// and forfeited that their partitions were then lost, and none assigned since.
	uncommitted, forfeited bool
}

// placeStep is a move to the offset after a record. That is a move back if the
// client has had to start again. One that only skips a gap never is.
type placeStep struct {
	kgo.EpochOffset
	skips bool
}

// advance moves in the partitions that are still held.
func (p *readPlaces) advance(steps map[int32]placeStep) {
	p.Lock()
	defer p.Unlock()
	for partition, step := range steps {
		if place, held := p.next[partition]; held && (!step.skips || step.Offset > place.Offset) {
			p.next[partition], p.uncommitted = step.EpochOffset, true
		}
	}
}

// reached tells whether every partition that is held has been read to its span's end.
func (p *readPlaces) reached(spans map[int32]logSpan) bool {
	p.Lock()
	defer p.Unlock()
	for partition, place := range p.next {
		if span, known := spans[partition]; known && place.Offset < span.end {
			return false
		}
	}
	return p.settled
}

// skipDeleted moves up to each partition's start. If one that is held has none
// listed, it returns that partition's error, or else unlisted.
func (p *readPlaces) skipDeleted(starts map[int32]kadm.ListedOffset, unlisted error) (err error) {
	p.Lock()
	defer p.Unlock()
	if len(starts) == 0 {
		return fmt.Errorf("the cluster has stopped answering: %w", unlisted)
	}
	for partition, place := range p.next {
		start, listed := starts[partition]
		if !listed {
			start.Err = unlisted
		}
		if start.Err != nil {
			// The cause is not wrapped: one broker that lacks a partition does not make the topic unknown.
			err = fmt.Errorf("partition %d cannot be read: %s", partition, start.Err.Error())
		} else if place.Offset != unknownPlace && place.Offset < start.Offset {
			p.next[partition] = kgo.EpochOffset{Epoch: -1, Offset: start.Offset}
		}
	}
	return err
}
