package runner

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/driver"
)

// A new leader may lack records that the old one acknowledged, and even some
// that consumers read; their offsets are then used again. What a run lost is
// therefore found by reading its whole log once more, after it has settled.

const (
	// markTimeout is how long one client tries to write the markers. The next
	// starts from another broker, since a cut-off one names itself as the leader.
	markTimeout = 3 * time.Second
	// quietTime is how long a log must stand still before unanswered records are given up for.
	quietTime = 500 * time.Millisecond
	// maxFinalReaders is the most consumers that the fresh read uses.
	maxFinalReaders = 4
)

// markEnds finds where the log ends after a failover, or returns nil if the run
// has failed. End offsets cannot tell: a deposed leader still gives them, and a
// true one leaves out what its followers have yet to confirm. But once a marker
// is acknowledged at acks=all, all that lies before it is final and can be read.
func (r *run) markEnds(ctx context.Context) *extent {
	if r.client.Acks == clientprops.AcksNone {
		r.await(ctx, "settling", quietTime, func() (int64, bool) {
			ends, _ := r.topics.offsets(ctx, logEnd, glanceTimeout) // No answer counts as standing still.
			return sum(ends), false
		})
	}
	var marked *extent
	var failure error
	r.await(ctx, "settling", r.patience(), func() (int64, bool) {
		marked, r.observed.finalLeaders, failure = r.mark(ctx)
		return 0, failure == nil
	})
	if failure != nil {
		r.abort(fmt.Errorf("the log cannot be audited, as no write at acks=all succeeded for %v after the run: %w", r.patience(), failure))
	}
	return marked
}

// answering collects the addresses of the brokers that acknowledge a batch.
type answering struct {
	mutex     sync.Mutex
	addresses map[string]bool
}

func (a *answering) OnProduceBatchWritten(broker kgo.BrokerMetadata, _ string, _ int32, _ kgo.ProduceBatchMetrics) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.addresses[net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))] = true
}

// mark writes a marker to every lane, and returns with their ends the brokers that lead them now.
func (r *run) mark(ctx context.Context) (*extent, []string, error) {
	ctx, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	seeds, leaders := slices.Clone(r.topics.addresses), &answering{addresses: map[string]bool{}}
	rand.Shuffle(len(seeds), func(a, b int) { seeds[a], seeds[b] = seeds[b], seeds[a] })
	client, err := kgo.NewClient(append(r.adminOptions(), kgo.SeedBrokers(seeds...), kgo.WithHooks(leaders),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.DisableIdempotentWrite(), kgo.ProduceRequestTimeout(markTimeout),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MaxBufferedRecords(r.load.Lanes()))...)
	if err != nil {
		return nil, nil, err
	}
	closeClient := sync.OnceFunc(client.Close)
	defer closeClient()
	context.AfterFunc(ctx, closeClient) // Nothing else ends a request that is in flight.

	markers := make([]*kgo.Record, r.load.Lanes())
	for lane := range markers {
		topic, partition := r.shared.Place(int32(lane))
		markers[lane] = &kgo.Record{Topic: topic, Partition: partition, Value: []byte(audit.Marker)}
		if r.load.Keys.Keyed() { // A compacted topic refuses a record without a key.
			markers[lane].Key = []byte(audit.Marker)
		}
	}
	if err := client.ProduceSync(ctx, markers...).FirstErr(); err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("no answer in %v", markTimeout)
		}
		return nil, nil, err
	}
	ends := make([]int64, len(markers))
	for lane, marker := range markers {
		ends[lane] = marker.Offset + 1
	}
	leaders.mutex.Lock()
	defer leaders.mutex.Unlock()
	return newExtent(ends), slices.Sorted(maps.Keys(leaders.addresses)), nil
}

func (r *run) needsFinalRead() bool {
	elections := r.elections()
	return r.load.Consumers == 0 || r.eventful() || elections != nil && *elections > 0
}

// readFinalLog reads every lane from its start with new consumers, untimed.
func (r *run) readFinalLog(ctx context.Context) {
	seen := &r.observed
	if ctx.Err() != nil {
		return
	}
	shared := driver.Run{
		Bootstrap: r.Bootstrap, Topics: r.topics.names, Workload: r.load, ReadOnly: true,
		Groups: []string{r.topics.stem + "-audit"}, Members: min(max(r.load.Consumers, 1), maxFinalReaders, r.load.Lanes()),
	}
	if len(seen.finalLeaders) > 0 {
		shared.Bootstrap = seen.finalLeaders
	}
	readers, err := r.Factory.Open(ctx, shared)
	if !r.check(err) {
		return
	}
	untimed := r.plan
	untimed.From, untimed.To = 0, 0
	log := newExtent(seen.final.ends)
	if r.check(readers.Start(ctx, untimed, false)) && !r.awaitRead(ctx, "auditing", readers, log, r.patience()) {
		r.abort(errUnserved(r.patience()))
	}
	if read := r.closeClients(ctx, shared, readers); read != nil {
		seen.finalAudit = new(read.audit(0, log, r.answered()))
	}
}

// answered reports whether the broker answers sends.
func (r *run) answered() bool { return r.client.Acks != clientprops.AcksNone }
