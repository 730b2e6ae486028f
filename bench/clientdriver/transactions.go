package clientdriver

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// identifyTimeout is how long a cluster has to give a producer its id. A new Kafka
	// first creates the topic of its transactions.
	identifyTimeout = 30 * time.Second
	identifyBackoff = 100 * time.Millisecond
)

var errRecordFailed = errors.New("one of its records failed")

// versionWatch tells the versions of KIP-890 apart. Only in the first does a client add partitions.
type versionWatch struct{ added atomic.Bool }

func (w *versionWatch) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.AddPartitionsToTxn.Int16() {
		w.added.Store(true)
	}
}

func (w *versionWatch) version() int {
	if w.added.Load() {
		return 1
	}
	return 2
}

// identify gets the producer's id, so that a broker without transactions fails the run before it starts.
func (p *producer) identify(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, identifyTimeout)
	defer cancel()
	for {
		_, _, err := p.client.ProducerID(ctx)
		if err == nil {
			// franz-go looks a topic up only in a transaction, so the first begins here.
			return p.client.BeginTransaction()
		}
		if ctx.Err() != nil || !kerr.IsRetriable(err) && !errors.Is(err, kerr.ConcurrentTransactions) {
			return fmt.Errorf("the broker gave no producer id for transactions, which it may not serve: %w", err)
		}
		time.Sleep(identifyBackoff)
	}
}

// transact ends the open transaction if it is full or its time is up. It returns how many
// records the one that is open then has room for, which is 0 after a failure, and the time.
func (p *producer) transact(now time.Duration) (room int64, _ time.Duration) {
	if p.transactor.Room(now) == 0 {
		p.endTransaction()
		now = p.run.Schedule.Now()
	}
	return p.transactor.Room(now), now
}

// endTransaction waits for the records of the open transaction, ends it and begins the next.
func (p *producer) endTransaction() {
	t, plan := p.transactor, p.run.Schedule
	if !t.Open() {
		return
	}
	if p.flush(); t.Failed() {
		t.Abandon(errRecordFailed)
		return
	}
	asked := plan.Now()
	if err := p.client.EndTransaction(p.open, kgo.TransactionEndTry(t.Commits())); err != nil {
		t.Abandon(err)
		return
	}
	t.Speaks(p.watch.version())
	t.End(asked, plan.Now())
	if err := p.client.BeginTransaction(); err != nil {
		p.run.Abort(fmt.Errorf("begin a transaction: %w", err))
	}
}
