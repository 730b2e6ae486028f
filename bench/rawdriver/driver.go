// Package rawdriver loads a broker through Kafka's protocol with no client
// library on the path of a record, so that what limits a run is the broker.
//
// A producer buffers descriptions of records, not their bytes. Only when a batch
// goes to the socket is it copied from a stock that was encoded ahead, and given
// its stamps, time, sequence number and CRC. A consumer audits records where
// they lie in the response. Neither knows which broker it is talking to.
//
// It is internal to Millrace and not offered as API.
package rawdriver

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/bench/schedule"
	"github.com/millrace/millrace/bench/workload"
)

// Driver makes raw producers and consumers.
type Driver struct{}

var _ driver.Driver = Driver{}

// Check reports the first client property of a workload that the raw driver
// cannot honour.
func Check(load *workload.Workload) error {
	config, err := load.Client()
	switch {
	case err != nil:
		return err
	case config.MaxBlockMs != clientprops.Unlimited:
		return errors.New("the raw driver always waits for room in its buffer: leave max.block.ms out, or use the client driver")
	case config.MaxPollRecords != clientprops.Unlimited:
		return errors.New("the raw driver audits a whole fetch at once: leave max.poll.records out, or use the client driver")
	}
	return nil
}

// NewProducer implements driver.Driver.
func (Driver) NewProducer(ctx context.Context, run driver.Run, id int, out *driver.Outbox) (driver.Producer, error) {
	common, err := share(ctx, run)
	if err != nil {
		return nil, err
	}
	p := newProducer(common, id, out)
	if err := p.connect(ctx); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// NewConsumer implements driver.Driver.
func (Driver) NewConsumer(ctx context.Context, run driver.Run, group, member int, in *driver.Inbox) (driver.Consumer, error) {
	common, err := share(ctx, run)
	if err != nil {
		return nil, err
	}
	c, err := newConsumer(ctx, common, group, member, in)
	if err != nil {
		common.release()
		return nil, err
	}
	return c, nil
}

// shared is what the clients of one run in this process have in common, so that
// hundreds of them need one stock and one watch on the cluster.
type shared struct {
	run     driver.Run
	stock   func() *stock // made by the first call
	cluster *cluster

	open      context.Context // ends with the last client
	close     context.CancelFunc
	following sync.WaitGroup

	discovery sync.Once
	failure   error // of the discovery
	clients   int   // under the mutex of runs
}

// runs holds those that have an open client. Each has a schedule of its own.
var runs = struct {
	sync.Mutex
	bySchedule map[*schedule.Schedule]*shared
}{bySchedule: map[*schedule.Schedule]*shared{}}

// share returns what a new client shares with the others of its run. The client must release it.
func share(ctx context.Context, run driver.Run) (*shared, error) {
	runs.Lock()
	s := runs.bySchedule[run.Schedule]
	if s == nil {
		s = &shared{run: run, stock: sync.OnceValue(func() *stock { return newStock(run) })}
		s.open, s.close = context.WithCancel(context.Background())
		runs.bySchedule[run.Schedule] = s
	}
	s.clients++
	runs.Unlock()

	s.discovery.Do(func() {
		if s.failure = Check(run.Workload); s.failure != nil {
			return
		}
		if s.cluster, s.failure = discover(ctx, run); s.failure == nil {
			s.following.Go(func() { s.cluster.follow(s.open) })
		}
	})
	if s.failure != nil {
		s.release()
		return nil, s.failure
	}
	return s, nil
}

func (s *shared) release() {
	runs.Lock()
	s.clients--
	last := s.clients == 0
	if last {
		delete(runs.bySchedule, s.run.Schedule)
	}
	runs.Unlock()
	if last {
		s.close()
		s.following.Wait()
	}
}

// backoff is retry.backoff.ms, but never so short that a dead broker makes a client spin.
func (s *shared) backoff() time.Duration { return milliseconds(max(s.run.Client.RetryBackoffMs, 1)) }
