package rawdriver

import (
	"context"
	"slices"
	"sync"

	"github.com/millrace/millrace/bench/driver"
)

// cursor is a consumer's place in one lane. It belongs to the fetcher that has
// the lane, and passes to the next once that one has stopped.
type cursor struct {
	lane   int32
	offset int64 // the next to fetch
	told   int64 // the offset that the broker's fetch session holds
	// lastEpoch is the leader's epoch in the last batch that was read, or -1.
	lastEpoch int32
}

// assignment is a lane that a fetcher reads, under one epoch of its leader.
type assignment struct {
	*cursor
	epoch int32
}

// consumer reads its lanes with one fetcher for each broker that leads some.
type consumer struct {
	*shared
	group *membership // nil under fixed assignment

	// auditing lets one fetcher at a time use the inbox, as one application would.
	auditing sync.Mutex
	in       *driver.Inbox

	steering sync.Mutex
	reading  context.Context // nil unless Read is running
	cursors  []*cursor       // in the order of their lanes
	fetchers map[string]*fetcher
	early    map[string]*connection // made before Read, and not yet used
}

func newConsumer(ctx context.Context, common *shared, group, member int, in *driver.Inbox) (*consumer, error) {
	c := &consumer{shared: common, in: in, fetchers: map[string]*fetcher{}, early: map[string]*connection{}}
	if c.run.Subscribe {
		var err error
		c.group, err = join(c, group, member)
		return c, err
	}
	for _, lane := range c.run.LanesOf(member) {
		c.cursors = append(c.cursors, &cursor{lane: lane, lastEpoch: -1})
	}
	for address := range c.assignments() {
		// A leader that is down is no failure yet: its fetcher waits for the next.
		if broker, err := connect(ctx, c.run.Client, address); err == nil {
			broker.closeWith(c.open)
			c.early[address] = broker
		}
	}
	return c, nil
}

// Read implements driver.Consumer.
func (c *consumer) Read(ctx context.Context) {
	for ctx.Err() == nil {
		replaced := c.cluster.layout().replaced
		c.steer(func() { c.reading = ctx })
		select {
		case <-replaced:
		case <-ctx.Done():
		}
	}
	c.steer(func() { c.reading = nil })
}

// Close implements driver.Consumer.
func (c *consumer) Close() {
	if c.group != nil {
		c.group.leave()
	}
	for _, broker := range c.early {
		broker.close()
	}
	c.release()
}

// steer makes a change, and then replaces the fetchers whose lanes are no longer
// the right ones. When it returns, no lane that was taken away is being read.
func (c *consumer) steer(change func()) {
	c.steering.Lock()
	defer c.steering.Unlock()
	change()
	var wanted map[string][]assignment
	if c.reading != nil {
		wanted = c.assignments()
	}
	for address, running := range c.fetchers {
		if !slices.Equal(running.lanes, wanted[address]) {
			running.stop()
			delete(c.fetchers, address)
		}
	}
	for address, lanes := range wanted {
		if c.fetchers[address] == nil {
			c.fetchers[address] = startFetcher(c, address, lanes, c.early[address])
			delete(c.early, address)
		}
	}
}

// assignments returns the consumer's lanes by the address of their leader.
func (c *consumer) assignments() map[string][]assignment {
	byLeader, leaders := map[string][]assignment{}, c.cluster.layout().leaders
	for _, place := range c.cursors {
		leader := leaders[place.lane]
		byLeader[leader.address] = append(byLeader[leader.address], assignment{place, leader.epoch})
	}
	return byLeader
}

// note keeps the cause of a fetch that will be tried again.
func (c *consumer) note(cause error) {
	c.auditing.Lock()
	defer c.auditing.Unlock()
	c.in.Fail(cause)
}
