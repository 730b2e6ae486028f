package cleaner_test

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/cleaner/cleanertest"
	"github.com/millrace/millrace/core/segmentlog"
)

var seeds = flag.Uint64("seeds", 12, "how many random histories to hold against a map")

func pick[T any](r *replica, choices ...T) T { return choices[r.Rand.IntN(len(choices))] }

func TestCompactionKeepsWhatAPlainMapKeeps(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := newReplica(t, seed)
			r.Keys = pick(r, 3, 20, 100)
			topic := *r.topic
			topic.SegmentBytes, topic.MinDirtyRatio = pick[int64](r, 1024, 4096, 40_000), pick(r, 0, 0.3)
			topic.DeleteRetentionMillis, topic.MinCompactionLagMillis = pick[int64](r, 0, 100, 1000), pick[int64](r, 0, 0, 150)
			topic.MaxCompactionLagMillis, topic.Delete, topic.RetentionMillis = pick[int64](r, 400, 5000), seed%4 == 0, 2500
			r.topic = &topic
			r.Configure(r.topic)
			if r.limit(pick[int64](r, 1000, 1<<20), math.MaxFloat64); seed%3 == 0 {
				r.cleaner.Collide()
			}
			for range 25 {
				r.Random(r.Rand.IntN(25))
				r.now += batch.Timestamp(r.Rand.IntN(300))
				r.checkpoint()
				if r.afterStep = nil; r.Rand.IntN(4) == 0 {
					r.afterStep = func() { r.check() }
				}
				_, err := r.pass(t.Context())
				if must(t, err); r.Rand.IntN(6) == 0 {
					r.open(r.disk.PowerLoss(r.Rand))
				}
				read := r.check()
				r.checkTimes(read)
				r.checkSearches(read)
			}
			r.EndTransactions()
			r.topic, r.afterStep = new(topic), nil
			r.topic.Delete = false
			r.Configure(r.topic)
			r.checkComesToLiveData()
		})
	}
}

// checkTimes looks for records that went sooner than the lag or the retention allows.
func (r *replica) checkTimes(read []cleanertest.Record) {
	r.t.Helper()
	committed := r.Committed(r.Log().Start().Offset)
	latest := cleanertest.Latest(committed)
	for _, record := range committed {
		least := r.topic.MinCompactionLagMillis
		if latest[record.Key] == record {
			least += r.topic.DeleteRetentionMillis
		}
		if age := int64(r.now - record.Time); age < least && !slices.Contains(read, record) {
			r.t.Fatalf("%+v is gone after %d ms, and must stay for %d", record, age, least)
		}
	}
}

// checkSearches starts at a random offset, and at a random time.
func (r *replica) checkSearches(read []cleanertest.Record) {
	r.t.Helper()
	from := batch.Offset(r.Rand.Int64N(int64(r.End) + 1))
	rest, err := cleanertest.Consume(r.Partition, from, 500)
	if want := slices.DeleteFunc(slices.Clone(read), func(r cleanertest.Record) bool { return r.Offset < from }); err != nil || !slices.Equal(rest, want) {
		r.t.Fatalf("from offset %d a consumer reads %v, and should %v: %v", from, rest, want, err)
	}
	target, want := r.now-batch.Timestamp(r.Rand.IntN(3000)), segmentlog.NotFound
	for _, b := range r.batches() {
		must(r.t, b.Keys(func(record batch.Keyed) bool {
			if want == segmentlog.NotFound && record.Timestamp >= target {
				want = segmentlog.Found{Offset: record.Offset, Timestamp: record.Timestamp, Epoch: epoch}
			}
			return true
		}))
	}
	if found, err := r.Log().FindTime(target, 0, math.MaxInt64); err != nil || found != want {
		r.t.Fatalf("time %d is found at %+v, and should be at %+v: %v", target, found, want, err)
	}
}

// checkComesToLiveData lets all times pass. The files must then hold the live
// records, the markers of their transactions, and at most one more batch each.
func (r *replica) checkComesToLiveData() {
	r.t.Helper()
	r.seal()
	for range 2 {
		r.now += batch.Timestamp(min(r.topic.MaxCompactionLagMillis, 1e6) + r.topic.DeleteRetentionMillis + 1)
		r.clean()
	}
	live := cleanertest.Live(r.Committed(r.Log().Start().Offset))
	if read := r.check(); !slices.Equal(read, live) {
		r.t.Fatalf("the log has %v, and only these are live: %v", read, live)
	}
	manifest, records, open := r.Log().Manifest(), 0, map[batch.ProducerID]bool{}
	for _, b := range r.batches() {
		closes := slices.ContainsFunc(manifest, func(s segmentlog.Summary) bool { return s.End.Offset == b.NextOffset() })
		if !closes && (b.RecordCount() == 0 || b.Control() && !open[b.ProducerID()]) {
			r.t.Fatalf("the batch at offset %d is of no use", b.BaseOffset())
		}
		if open[b.ProducerID()] = b.Transactional() && !b.Control(); !b.Control() {
			records += int(b.RecordCount())
		}
	}
	if records != len(live) {
		r.t.Fatalf("the files hold %d records, and %d are live", records, len(live))
	}
	r.checkFiles()
}

// checkFiles looks for segment files that the log does not count.
func (r *replica) checkFiles() {
	r.t.Helper()
	names, err := r.disk.List(folder)
	must(r.t, err)
	logs := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasSuffix(name, ".log") })
	strayIndex := slices.ContainsFunc(names, func(name string) bool {
		stem, isIndex := strings.CutSuffix(name, ".idx")
		return isIndex && !slices.Contains(logs, stem+".log")
	})
	if segments := len(r.Log().Manifest()); len(logs) != segments || strayIndex {
		r.t.Fatalf("a log of %d segments has the files %v", segments, names)
	}
}

func TestTheComparisonFindsEachWayToGoWrong(t *testing.T) {
	old, kept := cleanertest.Record{Offset: 0, Key: "a", Value: "1"}, cleanertest.Record{Offset: 1, Key: "b", Value: "2"}
	aborted, tombstone := cleanertest.Record{Offset: 2, Key: "b", Value: "3"}, cleanertest.Record{Offset: 3, Key: "a"}
	committed := []cleanertest.Record{old, kept, tombstone}
	for _, right := range [][]cleanertest.Record{committed, {kept, tombstone}, {kept}} {
		must(t, cleanertest.Compare(right, committed))
	}
	for fault, read := range map[string][]cleanertest.Record{
		"a revived key": {old, kept}, "a lost key": {tombstone}, "an aborted record": {kept, aborted}, "a wrong order": {tombstone, kept},
	} {
		if cleanertest.Compare(read, committed) == nil {
			t.Errorf("%s passes", fault)
		}
	}
}
