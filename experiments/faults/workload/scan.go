package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
	"github.com/millrace/millrace/experiments/faults/history"
)

// TombstoneTime is the delete.retention.ms of history.CompactedTopic. It is short
// enough for a tombstone to come and go while a replica is down.
const TombstoneTime = 500 * time.Millisecond

const readCommitted = 1

// Scan reads a whole partition at read_committed from one broker, which must lead it.
// It must follow Finish.
func (w *Workload) Scan(ctx context.Context, place history.Place, broker history.Broker) (history.Scan, error) {
	scan, began := history.Scan{Place: place, Broker: broker}, time.Now()
	if w.scanner.addresses[broker] == "" {
		return scan, cmp.Or(w.scanner.refresh(ctx), fmt.Errorf("broker %d was not known", broker))
	}
	partition := rawclient.Partition{Topic: place.Topic, Index: int32(place.Partition)}
	listed, err := ask[*kmsg.ListOffsetsResponse](ctx, w.scanner, broker, partition.ListOffsets(rawclient.Earliest))
	if err != nil {
		return scan, err
	}
	first := listed.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(first.ErrorCode); err != nil {
		return scan, fmt.Errorf("listing the start of %v on broker %d: %w", place, broker, err)
	}
	scan.Start = history.Offset(first.Offset)
	for next := scan.Start; ; {
		from := next
		if next, err = w.fetchInto(ctx, &scan, partition, from); err != nil {
			return scan, fmt.Errorf("reading %v at offset %d from broker %d: %w", place, from, broker, err)
		}
		if next >= scan.Stable {
			break
		}
	}
	// A slower reader may see a value and miss its tombstone, on any broker.
	if took := time.Since(began); place == compacted && took >= TombstoneTime {
		return scan, fmt.Errorf("reading %v took %v, which is longer than tombstones last", place, took)
	}
	scan.At = w.config.Recorder.Now()
	return scan, nil
}

func (w *Workload) fetchInto(ctx context.Context, scan *history.Scan, partition rawclient.Partition, from history.Offset) (next history.Offset, err error) {
	request := partition.Fetch(int64(from))
	request.IsolationLevel = readCommitted
	response, err := ask[*kmsg.FetchResponse](ctx, w.scanner, scan.Broker, request)
	if err != nil {
		return from, err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return from, err
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: int64(from), IsolationLevel: kgo.ReadCommitted()}
	fetched, after := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], w.decompressor, nil)
	scan.Records = append(scan.Records, seen(fetched.Records)...)
	scan.Stable, scan.End = history.Offset(fetched.LastStableOffset), history.Offset(fetched.HighWatermark)
	if next = history.Offset(after); fetched.Err == nil && next <= from && from < scan.Stable {
		return from, fmt.Errorf("nothing came, though the last stable offset is %d", scan.Stable)
	}
	return next, fetched.Err
}

// FetchStableOffsets records the final offsets that transactions committed. If lastTry is
// set, it also records those that are still unstable. It must follow Finish.
func (w *Workload) FetchStableOffsets(ctx context.Context, lastTry bool) (err error) {
	for _, t := range w.transactors {
		t.line.forget()
		failure := t.fetchStable(ctx, true)
		if lastTry && errors.Is(failure, kerr.UnstableOffsetCommit) {
			w.config.Recorder.StableFetch(history.StableFetch{ID: t.id, After: t.number, Final: true, Unstable: true})
		}
		if err == nil && failure != nil {
			err = fmt.Errorf("group %s: %w", t.id, failure)
		}
	}
	return err
}
