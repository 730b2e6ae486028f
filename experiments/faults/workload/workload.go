// Package workload runs franz-go producers, consumers and group members against a
// cluster, and writes all that they do into a history.
//
// It is internal to Millrace and not offered as API.
package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/experiments/faults/history"
)

// Config says where the cluster is.
type Config struct {
	Seed       uint64
	Partitions int
	Brokers    []string
	Dial       func(ctx context.Context, network, address string) (net.Conn, error)
	Recorder   *history.Recorder
	// SteadyGroup keeps members from leaving, so that only a fault can cause a rebalance.
	SteadyGroup bool
}

// Workload is the clients of one run.
type Workload struct {
	config    Config
	producers []*producer
	members   []*member

	stopProducing, stopConsuming context.CancelFunc
	producing, consuming         sync.WaitGroup
}

// Start starts the clients. They run until Finish or Close.
func Start(config Config) (*Workload, error) {
	w := &Workload{config: config}
	var producing, consuming context.Context
	producing, w.stopProducing = context.WithCancel(context.Background())
	consuming, w.stopConsuming = context.WithCancel(context.Background())
	for i, identity := range producers {
		p, err := w.newProducer(identity, rand.New(rand.NewPCG(config.Seed, uint64(i))))
		if err != nil {
			w.Close()
			return nil, err
		}
		w.producers = append(w.producers, p)
		w.producing.Go(func() { p.run(producing) })
	}
	if err := w.startGroup(consuming); err != nil {
		w.Close()
		return nil, err
	}
	w.consuming.Go(func() { w.consume(consuming, "follower") })
	w.consuming.Go(func() { w.reread(consuming) })
	return w, nil
}

// newClient shortens the client's waits, so that it meets each state of a
// cluster whose faults last a second or two.
func (w *Workload) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(w.config.Brokers...), kgo.Dialer(w.config.Dial), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(100 * time.Millisecond), kgo.MetadataMaxAge(2 * time.Second),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
		kgo.RequestTimeoutOverhead(time.Second),
		// Otherwise a connection that dies young is taken for a wrong TLS setting.
		kgo.AlwaysRetryEOF(),
	}, options...)...)
}

// Finish is for a cluster that has healed. It waits for the records in flight,
// has each partition take one more, and stops the consumers and the group.
func (w *Workload) Finish(ctx context.Context) error {
	w.stopProducing()
	w.producing.Wait()
	var errs []error
	for _, p := range w.producers {
		errs = append(errs, p.flush(ctx))
	}
	last := w.producers[0]
	for partition := range history.Partition(w.config.Partitions) {
		last.send(partition)
	}
	errs = append(errs, last.flush(ctx))
	w.stopConsuming()
	w.consuming.Wait()
	return errors.Join(errs...)
}

// Close stops the clients. It may follow Finish.
func (w *Workload) Close() {
	w.stopProducing()
	w.stopConsuming()
	w.producing.Wait()
	w.consuming.Wait()
	for _, p := range w.producers {
		p.client.Close()
	}
	for _, m := range w.members {
		m.client.Close()
	}
}

// sleep waits, and tells whether ctx is still going.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
