package storage

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/schedule"
	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/experiments/survey"
)

const (
	// fetchBytes is Kafka's default max.partition.fetch.bytes.
	fetchBytes = 1 << 20
	// oneBatchBytes has room for one batch, with its headers.
	oneBatchBytes = 16 << 10
	pollMillis    = 50
)

func (l *log) fetchRequest(offset int64, bytes int32) *kmsg.FetchRequest {
	request := l.Fetch(offset)
	request.Topics[0].Partitions[0].PartitionMaxBytes = bytes
	return request
}

// fetched is one response. Its batches are valid until the connection's next.
type fetched struct {
	batches    []batch.Batch
	start, end int64 // of the log
}

func (l *log) receiveFetch(c *connection) (f fetched, err error) {
	response, err := receive[*kmsg.FetchResponse](c, l.Fetch(0))
	if err := cmp.Or(err, kerr.ErrorForCode(response.ErrorCode)); err != nil {
		return f, fmt.Errorf("fetch: %w", err)
	}
	partition := response.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
		return f, fmt.Errorf("fetch: %w", err)
	}
	f.start, f.end = partition.LogStartOffset, partition.HighWatermark
	// Kafka fills a response up with the start of the next batch.
	for rest := batch.Batch(partition.RecordBatches); len(rest) >= batch.HeaderSize && rest.Size() <= int64(len(rest)); rest = rest[rest.Size():] {
		if rest.Size() < batch.HeaderSize {
			return f, fmt.Errorf("the batch at offset %d claims to have %d bytes", rest.BaseOffset(), rest.Size())
		}
		f.batches = append(f.batches, rest[:rest.Size()])
	}
	return f, nil
}

// eachValue visits the records of a batch. Each value has a checksum of its own, so the batch's is not checked.
func eachValue(b batch.Batch, visit func(offset int64, value []byte)) error {
	var record kmsg.Record
	var failure error
	err := b.Records(func(r batch.Keyed, encoded []byte) bool {
		if failure = record.UnsafeReadFrom(encoded); failure == nil {
			visit(int64(r.Offset), record.Value)
		}
		return failure == nil
	})
	return cmp.Or(err, failure)
}

// fetchOne returns how long it took to fetch the batch that holds an offset. Any other answer is an error.
func (l *log) fetchOne(c *connection, offset int64) (time.Duration, error) {
	request := l.fetchRequest(offset, oneBatchBytes)
	began := time.Now()
	if err := c.send(request); err != nil {
		return 0, err
	}
	f, err := l.receiveFetch(c)
	took := time.Since(began)
	if err != nil {
		return 0, err
	}
	checker, found := audit.NewChecker(0, 1), false
	for _, b := range f.batches {
		err = cmp.Or(err, eachValue(b, func(at int64, value []byte) {
			stamp, intact := checker.Check(value, at, 0)
			found = found || intact && at == offset && stamp.Sequence == offset
		}))
	}
	if err == nil && !found {
		err = fmt.Errorf("a fetch at offset %d did not return the record that was written there", offset)
	}
	return took, err
}

// warmUp makes enough fetches, of the log's first batch, for a JVM to compile their path. It leaves the log cold.
func (l *log) warmUp(ctx context.Context, lab *survey.Lab) error {
	c, err := l.broker.dial(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	for range survey.Pick(lab, 30_000, 300) {
		if _, err := l.fetchOne(c, 0); err != nil {
			return err
		}
	}
	return l.chill()
}

// consumer reads a whole log once, on a connection of its own, and has the next fetch under way while it works.
type consumer struct {
	log *log
	// growing is closed once the producer has every answer. It is nil for a log that is complete.
	growing <-chan struct{}
	// pace, unless 0, is the most records a second that it handles while the log grows.
	pace float64
	// handled, unless nil, is told of each lot.
	handled func(due time.Duration)

	checker *audit.Checker
	// mostBehind is the most records that a fetch left on the broker.
	mostBehind int64
	// reached is how far it had come when the log stopped growing.
	reached int64
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (r *consumer) complete() bool { return r.growing == nil || isClosed(r.growing) }

func (r *consumer) read(ctx context.Context) error {
	c, err := r.log.broker.dial(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	r.checker = audit.NewChecker(0, 1)
	var next int64
	var final bool // The fetch that is under way sees the whole log.
	ask := func() error {
		request := r.log.fetchRequest(next, fetchBytes)
		request.MinBytes, request.MaxWaitMillis, final = 1, pollMillis, r.complete()
		return c.send(request)
	}
	if err := ask(); err != nil {
		return err
	}
	for progressed := time.Now(); time.Since(progressed) < patience; {
		f, err := r.log.receiveFetch(c)
		if err != nil {
			return err
		}
		if len(f.batches) > 0 {
			next, progressed = int64(f.batches[len(f.batches)-1].NextOffset()), time.Now()
		}
		r.mostBehind = max(r.mostBehind, f.end-next)
		if final && next >= f.end {
			err = r.handle(ctx, f)
			r.checker.Finish(f.start, f.end)
			r.checker.NothingExpired()
			return err
		}
		if err := cmp.Or(ask(), r.handle(ctx, f)); err != nil {
			return err
		}
	}
	return fmt.Errorf("no record came after offset %d for %v", next, patience)
}

func (r *consumer) handle(ctx context.Context, f fetched) error {
	began, records := time.Now(), 0
	for _, b := range f.batches {
		if err := eachValue(b, func(offset int64, value []byte) {
			stamp, _ := r.checker.Check(value, offset, f.start)
			if records++; r.handled != nil && records%batchRecords == 0 {
				r.handled(stamp.Due)
			}
		}); err != nil {
			return err
		}
	}
	if r.complete() {
		return nil
	}
	r.reached = r.checker.Position()
	if r.pace == 0 {
		return nil
	}
	schedule.Pause(ctx, time.Duration(float64(records)/r.pace*float64(time.Second))-time.Since(began))
	return context.Cause(ctx)
}

var auditQuantities = []observation.Quantity{
	{Name: "sent", Unit: "records", Meaning: "sent and acknowledged, counted once for each consumer that was to read them"},
	{Name: "consumed", Unit: "records", Meaning: "read"},
	{Name: "lost", Unit: "records", Meaning: "acknowledged and never read"},
	{Name: "duplicated", Unit: "records", Meaning: "read again"},
	{Name: "reordered", Unit: "records", Meaning: "read after a later one"},
	{Name: "corrupt", Unit: "records", Meaning: "damaged, or never sent"},
}

// audit adds to a run's counts. It follows a read without an error, and the producer must have stopped.
func (r *consumer) audit(into values) {
	report := audit.Tally([]*audit.Ledger{r.log.ledger}, []*audit.Checker{r.checker}, true)
	for name, count := range map[string]int64{
		"sent": report.Sent, "consumed": report.Consumed, "lost": report.Lost + report.Unaudited,
		"duplicated": report.Duplicated, "reordered": report.Reordered, "corrupt": report.Corrupt,
	} {
		into[name] += float64(count)
	}
}

var readQuantities = []observation.Quantity{
	{Name: "read_rate", Unit: "MB/s", Meaning: "values read by a consumer that goes flat out"},
	{Name: "read_mb", Unit: "MB", Meaning: "all that it read"},
	{Name: "disk_share", Unit: "ratio", Meaning: "bytes that the broker read from the disk, over bytes of values: 0 is warm, and about 1 is cold"},
	{Name: "asked_share", Unit: "ratio", Meaning: "bytes that the broker's calls of read and sendfile returned, over bytes of values"},
	{Name: "broker_cpu", Unit: "s/GB", Meaning: "the broker's CPU time, user and system, meanwhile"},
	{Name: "client_cpu", Unit: "s/GB", Meaning: "the same for the clients"},
}

// readAll reads complete logs of one broker flat out, one after another, and adds the figures and the audit to a run's.
func readAll(ctx context.Context, into values, logs ...*log) error {
	var bytes float64
	spent, err := logs[0].broker.costOf(func() error {
		for _, l := range logs {
			r := consumer{log: l}
			if err := r.read(ctx); err != nil {
				return err
			}
			r.audit(into)
			bytes += float64(l.bytes())
		}
		return nil
	})
	if err != nil {
		return err
	}
	into["read_mb"], into["read_rate"] = bytes/1e6, bytes/1e6/spent.elapsed.Seconds()
	into["disk_share"], into["asked_share"] = float64(spent.diskBytes)/bytes, float64(spent.askedBytes)/bytes
	into["broker_cpu"], into["client_cpu"] = spent.brokerCPU.Seconds()/bytes*1e9, spent.clientCPU.Seconds()/bytes*1e9
	return nil
}
