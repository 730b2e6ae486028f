package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

const (
	recordSize   = 1000
	loadInterval = 10 * time.Millisecond
)

// load is a franz-go producer with its default acks, idempotence and retries,
// whose every record can be audited. It chooses partitions itself, in turn.
type load struct {
	*lab
	client     *kgo.Client
	partitions int32
	began      time.Time
	// expires says that retention may take records before the audit.
	expires bool

	// These belong to whichever goroutine is sending.
	ledger *audit.Ledger
	filler audit.Filler
	next   int32

	acknowledged atomic.Int64
	// The client's callbacks, which run one at a time, write these. They are read after a flush.
	firstFailure error
	longestWait  time.Duration
}

func (l *lab) newLoad(partitions int32) *load {
	client := l.client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	return &load{
		lab: l, client: client, partitions: partitions, began: time.Now(),
		ledger: audit.NewLedger(int(partitions)), filler: audit.NewFiller(1, 0),
	}
}

func (l *lab) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(l.bootstrap()...))...)
	must(l.t, err)
	l.t.Cleanup(client.Close)
	return client
}

func (d *load) send(ctx context.Context, records int) {
	for range records {
		record := &kgo.Record{Topic: topic, Partition: d.next, Value: make([]byte, recordSize)}
		d.filler.Write(record.Value, d.next, audit.Stamp{Sequence: d.ledger.Next(d.next), Due: time.Since(d.began)})
		d.next = (d.next + 1) % d.partitions
		d.client.Produce(ctx, record, d.note)
	}
}

func (d *load) note(record *kgo.Record, err error) {
	stamp := audit.Peek(record.Value)
	if err != nil {
		if d.ledger.Fail(record.Partition, stamp.Sequence); d.firstFailure == nil {
			d.firstFailure = err
		}
		return
	}
	d.acknowledged.Add(1)
	d.longestWait = max(d.longestWait, time.Since(d.began)-stamp.Due)
}

// write returns once as many more records are acknowledged.
func (d *load) write(records int) {
	d.t.Helper()
	// A client's buffer holds more than this, so only the flush can wait.
	const atOnce = 5000
	for ; records > 0; records -= atOnce {
		d.send(d.t.Context(), min(records, atOnce))
		d.flush()
	}
}

// flush returns once every record is acknowledged.
func (d *load) flush() {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(d.t.Context(), rawclient.Patience)
	defer cancel()
	if err := d.client.Flush(ctx); err != nil {
		d.t.Fatalf("%d records have no answer: %v", d.client.BufferedProduceRecords(), err)
	}
	if d.firstFailure != nil {
		d.t.Fatalf("the client gave up on %d records; the first because: %v", audit.Tally([]*audit.Ledger{d.ledger}, nil, true).Failed, d.firstFailure)
	}
}

// during sends about so many records a second for as long as step takes, and flushes.
func (d *load) during(perSecond int, step func()) {
	d.t.Helper()
	ctx, abandon := context.WithCancel(d.t.Context())
	d.t.Cleanup(abandon)
	var sending sync.WaitGroup
	var stop atomic.Bool
	sending.Go(func() {
		for ticks := time.Tick(loadInterval); !stop.Load() && ctx.Err() == nil; <-ticks {
			d.send(ctx, perSecond/int(time.Second/loadInterval))
		}
	})
	d.awaitProgress()
	step()
	d.awaitProgress()
	stop.Store(true)
	// A sender that waits for room in the buffer would otherwise wait for ever on a cluster that is stuck.
	defer time.AfterFunc(rawclient.Patience, abandon).Stop()
	sending.Wait()
	d.flush()
}

func (d *load) awaitProgress() {
	d.t.Helper()
	before := d.acknowledged.Load()
	d.await("more records to be acknowledged", func() error {
		if d.acknowledged.Load() == before {
			return fmt.Errorf("there are still %d", before)
		}
		return nil
	})
}

// audit reads the topic from its leaders, and fails unless it holds every
// record once and in order, but for any that expired.
func (d *load) audit() audit.Report {
	d.t.Helper()
	checkers := make([]*audit.Checker, d.partitions)
	for index := range d.partitions {
		var log rawclient.Log
		// A leader may hand over between any two requests.
		d.await("a partition to be read", func() (err error) {
			log, err = d.readLog(d.awaitSettled()[index])
			return err
		})
		checkers[index] = audit.NewChecker(index, 1)
		for _, record := range log.Records {
			checkers[index].Check(record.Value, record.Offset, log.Start)
		}
		checkers[index].Finish(log.Start, log.End)
	}
	report := audit.Tally([]*audit.Ledger{d.ledger}, checkers, true)
	if !report.Clean || report.Consumed == 0 || !report.Complete && !d.expires {
		d.t.Fatalf("the audit found %+v", report)
	}
	return report
}

func (l *lab) readLog(p partitionState) (rawclient.Log, error) {
	conn, err := rawclient.Dial(l.brokers[int(p.Leader)].Address)
	if err != nil {
		return rawclient.Log{}, err
	}
	defer func() { _ = conn.Close() }()
	return conn.ReadLog(rawclient.Partition{Topic: topic, Index: p.Partition})
}
