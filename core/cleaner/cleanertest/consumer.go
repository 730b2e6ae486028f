package cleanertest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/partition"
)

var decompressor = kgo.DefaultDecompressor()

// Consume reads a leader as a read_committed consumer does, from an offset to the
// last stable one, with fetches of so many bytes. If a fetch fails, it also returns what came before.
func Consume(p *partition.Partition, from batch.Offset, fetchBytes int64) (read []Record, err error) {
	for {
		view, err := p.View(batch.NoEpoch)
		if from = max(from, view.Start); err != nil || from >= view.LastStable() {
			return read, err
		}
		run, aborts, err := view.ReadCommitted(from, fetchBytes, true)
		if err != nil {
			return read, err
		}
		if run.Length == 0 {
			return nil, fmt.Errorf("a fetch at offset %d is empty, below the last stable offset %d", from, view.LastStable())
		}
		response := kmsg.FetchResponseTopicPartition{HighWatermark: int64(view.HighWatermark()), RecordBatches: make([]byte, run.Length)}
		err = run.CopyTo(response.RecordBatches)
		if run.Release(); err != nil {
			return read, err
		}
		for _, t := range aborts {
			response.AbortedTransactions = append(response.AbortedTransactions,
				kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: int64(t.Producer), FirstOffset: int64(t.First)})
		}
		options := kgo.ProcessFetchPartitionOpts{Offset: int64(from), IsolationLevel: kgo.ReadCommitted()}
		fetched, next := kgo.ProcessFetchPartition(options, &response, decompressor, nil)
		if fetched.Err != nil || batch.Offset(next) <= from {
			return nil, fmt.Errorf("a fetch at offset %d leads to %d: %w", from, next, fetched.Err)
		}
		for _, r := range fetched.Records {
			if len(r.Headers) != 1 || r.Headers[0].Key != string(r.Key) {
				return nil, fmt.Errorf("offset %d has the headers %v", r.Offset, r.Headers)
			}
			read = append(read, Record{batch.Offset(r.Offset), batch.Epoch(r.LeaderEpoch), batch.Timestamp(r.Timestamp.UnixMilli()), string(r.Key), string(r.Value)})
		}
		from = batch.Offset(next)
	}
}

// Latest returns each key's last record.
func Latest(records []Record) map[string]Record {
	latest := map[string]Record{}
	for _, r := range records {
		latest[r.Key] = r
	}
	return latest
}

// Live returns, in order, the records that a log which is wholly compacted has.
func Live(records []Record) []Record {
	latest := Latest(records)
	return slices.DeleteFunc(slices.Clone(records), func(r Record) bool { return latest[r.Key] != r || r.Value == "" })
}

// Compare reports how what was read is not a compaction of what was committed: it
// must be some of those records, in order, and give the same map.
func Compare(read, committed []Record) error {
	rest := committed
	for _, r := range read {
		at := slices.Index(rest, r)
		if at < 0 {
			return fmt.Errorf("%+v was read, and is not among the committed records that follow the one before", r)
		}
		rest = rest[at+1:]
	}
	got, want := Latest(read), Latest(committed)
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if r, found := got[key]; r != want[key] && (found || want[key].Value != "") {
			return fmt.Errorf("%q ends as %+v, and should as %+v", key, r, want[key])
		}
	}
	return nil
}

// Check consumes a leader from an offset on, and compares that with the history.
func (h *History) Check(p *partition.Partition, from batch.Offset) ([]Record, error) {
	view, err := p.View(batch.NoEpoch)
	if err != nil {
		return nil, err
	}
	if view.HighWatermark() != h.End || view.LastStable() != max(h.Stable(), view.Start) {
		return nil, fmt.Errorf("the log is stable to %d and ends at %d, and should at %d and %d", view.LastStable(), view.HighWatermark(), h.Stable(), h.End)
	}
	read, err := Consume(p, from, 1<<h.Rand.IntN(14))
	if err != nil {
		return nil, err
	}
	return read, Compare(read, h.Committed(max(from, view.Start)))
}
