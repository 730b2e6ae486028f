package rawdriver

import (
	"errors"
	"fmt"
	"time"

	"github.com/millrace/millrace/bench/driver"
)

var errRecordFailed = errors.New("one of its records failed")

// transactions is the part of a producer that divides its records into transactions. As in
// any client, one has ended before the next takes a record. The producer's mutex guards it,
// but for the coordinator, which belongs to the goroutine in coordinate.
type transactions struct {
	*driver.Transactor
	coordinator coordinator
	wake        chan struct{}

	// first is the identity of a lane's first batch in the current epoch.
	first identity
	// joined has the lanes of the open transaction. The coordinator has yet to be told of
	// those from told on, in version 1.
	joined []*lane
	told   int
	ending bool // all its records have outcomes, and it takes no more
}

func newTransactions(p *producer) *transactions {
	t := p.out.Transactor
	return &transactions{Transactor: t, coordinator: coordinator{shared: p.shared, id: t.ID(), alive: p.alive, turn: p.id}, wake: make(chan struct{}, 1)}
}

// room returns how many records the producer may offer now.
func (p *producer) room(now time.Duration) int64 {
	if p.transactions == nil {
		return int64(never)
	}
	return p.transactions.Room(now)
}

// join brings a lane into the open transaction, before its first batch there.
func (t *transactions) join(l *lane) {
	if l.joined {
		return
	}
	l.joined, t.joined = true, append(t.joined, l)
	if l.next.producerID != t.first.producerID || l.next.epoch != t.first.epoch {
		l.next = t.first
	}
	if t.coordinator.version == 1 {
		l.barred = true
		nudge(t.wake)
	}
}

// advanceTransaction has the open transaction ended once nothing more can come of it.
func (p *producer) advanceTransaction(now time.Duration) {
	t := p.transactions
	if t.Failed() {
		p.active = false
	}
	if t.Open() && !t.ending && p.buffered == 0 && (!p.active || t.Room(now) == 0) {
		t.ending = true
		nudge(t.wake)
	}
}

// coordinate sends the coordinator's requests until the producer is closed.
func (p *producer) coordinate() {
	t := p.transactions
	defer t.coordinator.hangUp()
	for {
		select {
		case <-t.wake:
		case <-p.alive.Done():
			return
		}
		var untold []int32
		p.mutex.Lock()
		for _, l := range t.joined[t.told:] {
			if l.barred {
				untold = append(untold, l.id)
			}
		}
		t.told = len(t.joined)
		ending := t.ending
		p.mutex.Unlock()

		if ending {
			p.endTransaction()
		} else if len(untold) > 0 {
			p.admit(untold)
		}
	}
}

// admit lets lanes send, once the coordinator knows of them.
func (p *producer) admit(lanes []int32) {
	if err := p.transactions.coordinator.add(lanes); err != nil {
		if p.alive.Err() == nil {
			p.run.Abort(fmt.Errorf("add partitions to a transaction: %w", err))
		}
		return
	}
	p.change(func(time.Duration) {
		for _, id := range lanes {
			p.lanes[id].barred = false
			p.enlist(&p.lanes[id])
		}
	})
}

// endTransaction reads the transaction without the mutex, since nothing changes one that is ending.
func (p *producer) endTransaction() {
	t, asked, err := p.transactions, p.run.Schedule.Now(), errRecordFailed
	if !t.Failed() {
		err = t.coordinator.end(t.Commits())
	}
	p.change(func(now time.Duration) {
		if err != nil {
			t.Abandon(err)
		} else {
			t.End(asked, now)
		}
		for _, l := range t.joined {
			l.joined = false
		}
		t.joined, t.told, t.ending = t.joined[:0], 0, false
		t.first = identity{t.coordinator.producerID, t.coordinator.epoch, 0}
	})
}
