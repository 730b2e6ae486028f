package crash

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/core/disk/simdisk"
)

const (
	topic      = "crash"
	partitions = 3
)

var errSevered = errors.New("the broker has crashed")

// route leads clients to one life of a broker. A broker runs on after its disk
// is detached, so the route goes dead at that instant, as the network would:
// whatever a client hears was said before the crash.
type route struct {
	address string
	disk    *simdisk.Disk
}

type routedConn struct {
	net.Conn
	disk *simdisk.Disk
}

func (c routedConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if c.disk.Detached() {
		return 0, &net.OpError{Op: "read", Net: "tcp", Err: net.ErrClosed}
	}
	return n, err
}

// newClient returns a client that dials the current route, whatever address it was told.
func newClient(t *testing.T, current *atomic.Pointer[route], options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(current.Load().address),
		kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
			to := current.Load()
			if to.disk.Detached() {
				return nil, &net.OpError{Op: "dial", Net: network, Err: errSevered}
			}
			conn, err := new(net.Dialer).DialContext(ctx, network, to.address)
			if err != nil {
				return nil, err
			}
			return routedConn{conn, to.disk}, nil
		}),
		// Otherwise a broker that stops during the handshake is taken for one that wants SASL.
		kgo.AlwaysRetryEOF(),
		kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.ProducerBatchMaxBytes(1000),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MetadataMinAge(10 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 5 * time.Millisecond }),
	}, options...)...)
	check(t, err)
	return client
}

// producer is a client with one writer for each partition.
type producer struct {
	*kgo.Client
	ledger  *ledger
	name    string
	durable bool
	writers []int

	unanswered   sync.WaitGroup
	acknowledged atomic.Int64
	// failure is the first error with which the client gave up on a record.
	failure atomic.Pointer[error]
}

func newProducer(client *kgo.Client, l *ledger, name string, durable bool) *producer {
	p := &producer{Client: client, ledger: l, name: name, durable: durable}
	for partition := range int32(partitions) {
		p.writers = append(p.writers, l.newWriter(partition))
	}
	return p
}

// write sends bursts until ctx ends, each once the last is answered. After the
// first few it slows down, so that a long life does not make a long log.
func (p *producer) write(ctx context.Context, writer int, rng *rand.Rand) {
	const fastBursts = 25
	pace := time.NewTicker(25 * time.Millisecond)
	defer pace.Stop()
	for burst := 0; ctx.Err() == nil; burst++ {
		answers := make(chan struct{}, 1+rng.IntN(6))
		for range cap(answers) {
			p.unanswered.Add(1)
			p.Produce(context.WithoutCancel(ctx), p.ledger.next(writer), func(r *kgo.Record, err error) {
				defer p.unanswered.Done()
				if err == nil {
					p.ledger.told(r, p.durable, p.name)
					p.acknowledged.Add(1)
				} else {
					p.failure.CompareAndSwap(nil, &err)
				}
				answers <- struct{}{}
			})
		}
		for range cap(answers) {
			select {
			case <-answers:
			case <-ctx.Done():
			}
		}
		if burst >= fastBursts {
			select {
			case <-pace.C:
			case <-ctx.Done():
			}
		}
	}
}

// close returns once the ledger has all that the producer was told.
func (p *producer) close() {
	p.Close()
	p.unanswered.Wait()
}

func consume(ctx context.Context, consumer *kgo.Client, l *ledger, durable bool) {
	for ctx.Err() == nil {
		consumer.PollFetches(ctx).EachRecord(func(r *kgo.Record) { l.told(r, durable, "a consumer") })
	}
}
