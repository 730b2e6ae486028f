package multiraft

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/cleaner/cleanertest"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/replication"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/multiraft/peer"
)

// tap watches the pieces of copies, and drops all past a limit.
type tap struct {
	limit, pieces, dropped atomic.Int64
	// first is the offset of the first piece, plus one.
	first atomic.Int64
}

func newTap(limit int64) *tap {
	t := new(tap)
	t.limit.Store(limit)
	return t
}

func (t *tap) filter(m *peer.Message) bool {
	var data copyData
	if m.Kind != peer.Copy || json.Unmarshal(m.Data, &data) != nil || data.Piece == nil {
		return true
	}
	if t.pieces.Load() >= t.limit.Load() {
		t.dropped.Add(1)
		return false
	}
	t.first.CompareAndSwap(0, int64(m.Offset)+1)
	t.pieces.Add(1)
	return true
}

// fallBehind has broker 3 miss a history, which the others compact.
func (r *partitionRig) fallBehind(write func()) {
	r.t.Helper()
	r.catchUp(3)
	r.pass(without(3))
	write()
	r.compact(1)
	r.compact(2)
	if floor := r.compaction(1).index; floor <= r.written(3) {
		r.t.Fatalf("broker 3 has entry %d, and the leader's floor is only %d", r.written(3), floor)
	}
}

// stallCopy lets broker 3 have so many pieces, and returns once it waits for the next.
func (r *partitionRig) stallCopy(pieces int64) *tap {
	r.t.Helper()
	t := newTap(pieces)
	r.heal(3, t.filter)
	r.await("the copy to get under way", func() bool { return t.dropped.Load() > 0 })
	return t
}

func (r *partitionRig) settled(count int) func() {
	return func() {
		r.Random(count)
		r.EndTransactions()
	}
}

func TestAFollowerKeepsWhatItHasCompactedAndCopiesTheRest(t *testing.T) {
	r := newPartitionRig(t, 3, 3, "delete.retention.ms", "3600000")
	r.settled(80)()
	r.compact(3)
	own := r.compaction(3).end.Offset
	r.Random(10)
	r.fallBehind(func() {
		r.settled(40)()
		r.lead(2)
		r.Random(40)
		r.lead(1)
		r.Random(30)
		r.Produce(1, cleanertest.Record{Key: "open", Value: "still"})
	})
	watched := newTap(1000)
	r.heal(3, watched.filter)
	r.checkAsLeader(3)
	if first := batch.Offset(watched.first.Load() - 1); own == 0 || first < own {
		t.Errorf("the copy began at offset %d, and the follower had compacted up to %d", first, own)
	}
	r.awaitNoStrays(3)
	r.settled(20)()
	r.compact(3)
	r.checkAsLeader(1)
}

func TestALongAbsentReplicaRevivesNothing(t *testing.T) {
	r := newPartitionRig(t, 3, 3)
	r.Produce(cleanertest.Plain, cleanertest.Record{Key: "deleted", Value: "once"})
	r.settled(40)()
	r.compact(3)
	r.Produce(cleanertest.Plain, cleanertest.Record{Key: "kept", Value: "committed"})
	r.Produce(1, cleanertest.Record{Key: "kept", Value: "aborted"})
	r.Produce(2, cleanertest.Record{Key: "replaced", Value: "committed"})
	var missed batch.Offset
	r.fallBehind(func() {
		r.EndTransaction(1, false)
		r.EndTransaction(2, true)
		r.Produce(cleanertest.Plain, cleanertest.Record{Key: "deleted"}, cleanertest.Record{Key: "replaced"})
		missed = r.End
		r.settled(40)()
	})
	for _, s := range r.manifest(1) {
		r.must(r.groups[1].partition.Log().ScanSegment(s, 0, func(b batch.Batch) bool {
			if b.BaseOffset() >= missed-4 && b.BaseOffset() < missed && b.RecordCount() > 0 {
				t.Fatalf("the leader still has the marker or tombstone at offset %d", b.BaseOffset())
			}
			return true
		}))
	}
	r.heal(3, everything)
	if read, live := r.checkAsLeader(3), cleanertest.Live(r.Committed(0)); !slices.Equal(read, live) {
		t.Errorf("the replica has %v, and only these are live: %v", read, live)
	}
}

func TestANewReplicaIsBuiltFromACompactedLog(t *testing.T) {
	for _, policy := range []string{"compact", "compact,delete"} {
		t.Run(policy, func(t *testing.T) {
			r := newPartitionRig(t, 2, 3, "cleanup.policy", policy, "retention.bytes", "4000")
			r.Random(60)
			r.lead(2)
			r.settled(60)()
			r.lead(1)
			// This transaction begins below the floor, and is aborted above it.
			r.Produce(2, cleanertest.Record{Key: "across", Value: "aborted"})
			r.must(r.groups[1].partition.Log().RollOpenedBefore(r.Now() + 1e6))
			r.Produce(1, cleanertest.Record{Key: "open", Value: "still"})
			r.Produce(2, cleanertest.Record{Key: "across", Value: "aborted too"})
			r.EndTransaction(2, false)
			r.compact(1)
			if start := r.manifest(1).Start().Offset; (start > 0) != strings.Contains(policy, "delete") {
				t.Fatalf("the log starts at offset %d", start)
			}
			r.addLearner(3)
			r.propose(replication.Promote, 3)
			r.catchUp(3)
			r.reboot(3, r.nodes[3].disk.Load().PowerLoss(nil))
			r.checkAsLeader(3)
			r.settled(20)()
			r.checkAsLeader(2)
		})
	}
}

func TestAHalfCopiedReplicaNeitherLeadsNorCounts(t *testing.T) {
	r := newPartitionRig(t, 3, 3)
	r.Random(20)
	r.fallBehind(r.settled(100))
	had := r.written(3)
	r.stallCopy(2)
	if state := r.groups[1].State(); state.Current(on(3)) || slices.Contains(state.InSync, on(3)) || r.written(3) != had {
		t.Fatalf("broker 3 went from entry %d to %d, and its leader says %+v", had, r.written(3), state)
	}
	stalled := newTap(0)
	r.pass(func(m *peer.Message) bool { return without(1)(m) && stalled.filter(m) })
	r.hosts[2].Disconnected(1)
	r.hosts[3].Disconnected(1)
	r.await("broker 2 to be elected", func() bool {
		if r.groups[3].State().Leader == on(3) {
			t.Fatal("the half-copied replica leads")
		}
		return r.groups[2].State().Leader == on(2)
	})
	r.await("the new leader's copy", func() bool { return stalled.dropped.Load() > 0 })
	if r.leads(2) {
		t.Fatal("the new leader's first entry was committed with the half-copied replica")
	}
	r.leader = 2
	r.heal(3, without(1))
	r.lead(2)
	r.settled(10)()
	r.checkAsLeader(3)
	r.awaitNoStrays(3)
}

// The pieces that have gone hold keys which are then deleted.
func TestTheLeaderCleansDuringACopy(t *testing.T) {
	for name, patient := range map[string]bool{"it keeps its tombstones": true, "it gives the copy up": false} {
		t.Run(name, func(t *testing.T) {
			r := newPartitionRig(t, 3, 3)
			r.fallBehind(r.settled(100))
			stalled := r.stallCopy(2)
			purges, g := r.compaction(1).purges, r.groups[1]
			for i := 0; i < r.Keys; i += 2 {
				r.Produce(cleanertest.Plain, cleanertest.Record{Key: fmt.Sprint("key ", i)})
			}
			r.settled(20)()
			deleted := r.End
			r.settled(20)()
			r.await("the floor to pass the tombstones", func() bool { return r.compaction(1).end.Offset >= deleted })
			if r.compact(2); r.compaction(1).purges != purges {
				t.Fatal("the leader removed tombstones during a copy")
			}
			if !patient {
				g.mu.Lock()
				copying := &g.leading.follower(on(3)).copy
				copying.advanced = copying.advanced.Add(-copyPatience)
				g.mu.Unlock()
				r.compact(1)
			}
			stalled.first.Store(0)
			stalled.limit.Store(1000)
			r.heal(3, stalled.filter)
			r.catchUp(3)
			if resumed := stalled.first.Load() > 1; resumed != patient {
				t.Errorf("the copy went on from offset %d", stalled.first.Load()-1)
			}
			r.compact(3)
			if read, live := r.checkAsLeader(3), cleanertest.Live(r.Committed(0)); !slices.Equal(read, live) {
				t.Errorf("the replica has %v, and only these are live: %v", read, live)
			}
		})
	}
}

// A piece's turn can be further off than copyPatience, if the rate is low or many copies share it.
func TestACopyThatWaitsForTheThrottleIsKept(t *testing.T) {
	r := newPartitionRig(t, 3, 3)
	r.fallBehind(r.settled(40))
	host, leader, behind := r.hosts[1], r.groups[1], r.groups[3]
	host.SetCatchUpRate(1)
	for range 2 {
		host.catchUp.ReserveN(time.Now(), catchUpBurst)
	}
	watched := newTap(1000)
	r.heal(3, watched.filter)
	var since time.Time
	r.await("the copy to wait for its first piece", func() bool {
		leader.mu.Lock()
		defer leader.mu.Unlock()
		f := leader.leading.follower(on(3))
		if f.copy.answered {
			since, f.offered = time.Now(), f.offered.Add(-stallTime)
		}
		return f.copy.answered
	})
	r.await("the follower to hear of its copy again", func() bool {
		behind.mu.Lock()
		defer behind.mu.Unlock()
		return behind.following.copy != nil && behind.following.copy.touched.After(since)
	})
	if pieces := watched.pieces.Load(); pieces > 0 {
		t.Errorf("%d pieces passed the throttle", pieces)
	}
	host.SetCatchUpRate(1 << 40)
	r.checkAsLeader(3)
}

func TestPowerCanFailAtEveryOperationOfACopy(t *testing.T) {
	r := newPartitionRig(t, 3, 3, "delete.retention.ms", "3600000", "segment.bytes", "3000")
	r.settled(30)()
	r.compact(3)
	r.Random(5)
	r.fallBehind(r.settled(40))
	behind, floor := r.nodes[3].disk.Load().PowerLoss(nil), r.compaction(1).index
	// The leader hears no acknowledgement, so that the follower can be taken back to the same disk.
	unconfirmed := func(m *peer.Message) bool { return m.From != on(3) || m.Kind != peer.Progress }
	var installed []*simdisk.Disk
	for n, reached := 1, true; reached; n++ {
		d := behind.Kill()
		r.pass(without(3))
		r.reboot(3, d)
		hook, survivor := d.CutPower(simdisk.Nth(n, simdisk.Mutations), r.Rand)
		d.SetHook(hook)
		r.heal(3, unconfirmed)
		r.await("the power to fail, or the copy to end", func() bool { return d.Detached() || r.written(3) >= floor })
		r.pass(without(3))
		var left *simdisk.Disk
		if d.SetHook(nil); d.Detached() {
			left = <-survivor
		} else if left, reached = d.PowerLoss(nil), false; n < 15 {
			t.Fatalf("the copy took only %d operations", n)
		}
		r.reboot(3, left)
		r.checkFiles(3)
		if r.written(3) >= floor {
			installed = append(installed, left.Kill())
		} else {
			left.Kill()
		}
	}
	r.reboot(3, installed[0])
	r.heal(3, everything)
	r.checkAsLeader(3)
}

// checkFiles reads all of a replica that is cut off. Up to its end it must give the history's map.
func (r *partitionRig) checkFiles(id ident.Broker) {
	r.t.Helper()
	r.awaitNoStrays(id)
	log, have := r.groups[id].partition.Log(), map[batch.Offset]bool{}
	r.await("a scan that no cleaning overtakes", func() bool {
		return !slices.ContainsFunc(log.Manifest(), func(s segmentlog.Summary) bool {
			err := log.ScanSegment(s, 0, func(b batch.Batch) bool {
				r.must(b.Keys(func(k batch.Keyed) bool {
					have[k.Offset] = true
					return true
				}))
				return true
			})
			if !errors.Is(err, segmentlog.ErrStale) {
				r.must(err)
			}
			return err != nil
		})
	})
	for _, record := range cleanertest.Live(r.Committed(0)) {
		if record.Offset < log.End().Offset && !have[record.Offset] {
			r.t.Fatalf("the log ends at offset %d, and lacks %+v", log.End().Offset, record)
		}
	}
}

func TestACopyThatFailsIsMadeAgain(t *testing.T) {
	r := newPartitionRig(t, 3, 3)
	r.fallBehind(r.settled(100))
	var damaged atomic.Bool
	r.nodes[3].disk.Load().SetHook(simdisk.Fail(simdisk.Nth(2, simdisk.On(".log", simdisk.Flush)), syscall.ENOSPC))
	r.pass(func(m *peer.Message) bool {
		var data copyData
		if m.Kind == peer.Copy && json.Unmarshal(m.Data, &data) == nil && data.Piece != nil && !damaged.Swap(true) {
			data.Piece.Digest++
			m.Data, _ = json.Marshal(data)
		}
		return true
	})
	for _, cause := range []string{"other offsets or epochs", syscall.ENOSPC.Error()} {
		r.hosts[1].Connected(3)
		r.await("the copy to fail with "+cause, func() bool { return strings.Contains(r.compaction(3).complaint, cause) })
	}
	r.heal(3, everything)
	r.checkAsLeader(3)
	r.awaitNoStrays(3)
}

func TestSalvageKeepsWhatIsIntactOfACompactedLog(t *testing.T) {
	r := newPartitionRig(t, 1, 1)
	r.settled(100)()
	r.compact(1)
	all, segments := cleanertest.Live(r.Committed(0)), r.manifest(1)
	r.shutDown(1)
	d, short := r.nodes[1].disk.Load(), segments[2]
	file, err := d.Open(fmt.Sprintf("%s/%020d.%d.log", rigFolder, short.Start.Offset, short.Edition))
	r.must(err)
	r.must(errors.Join(file.Truncate(short.Bytes-1), file.Close()))

	r.spec.Generation, r.spec.Salvage = 1, true
	r.boot(1, d)
	r.lead(1)
	end := r.manifest(1).End().Offset
	if end <= short.Start.Offset || end >= short.End.Offset {
		t.Fatalf("the log ends at offset %d, and the short segment was %+v", end, short)
	}
	r.Produce(cleanertest.Plain, cleanertest.Record{Key: "after", Value: "salvage"})
	r.shutDown(1)
	r.boot(1, d)
	r.lead(1)
	read, err := cleanertest.Consume(r.groups[1].partition, 0, 500)
	want := append(slices.DeleteFunc(all, func(r cleanertest.Record) bool { return r.Offset >= end }), r.Records[len(r.Records)-1])
	if err != nil || !slices.Equal(read, want) {
		t.Errorf("the log has %v, and should have %v: %v", read, want, err)
	}
}

var seeds = flag.Uint64("seeds", 1, "how many random runs of three compacting replicas to check")

// Nothing here waits for the cleaners, so they run beside the copies and the crashes.
func TestReplicasAgreeAfterRandomAbsencesAndCrashes(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := newPartitionRig(t, 3, 3, "cleanup.policy", []string{"compact", "compact", "compact,delete"}[seed%3], "retention.bytes", "6000")
			r.Rand = rand.New(rand.NewPCG(seed, 2))
			for range 4 {
				absent := 1 + (r.leader+ident.Broker(r.Rand.IntN(2)))%3
				present := 6 - r.leader - absent
				r.catchUp(present)
				r.pass(without(absent))
				r.Random(r.Rand.IntN(80))
				if r.Rand.IntN(2) == 0 {
					r.compact(r.leader)
				}
				if r.Rand.IntN(2) == 0 {
					r.catchUp(present)
					r.lead(present)
				}
				r.heal(absent, everything)
				r.Random(r.Rand.IntN(30))
				if r.Rand.IntN(2) == 0 {
					r.reboot(absent, r.nodes[absent].disk.Load().PowerLoss(r.Rand))
					r.Random(r.Rand.IntN(30))
				}
				r.checkAsLeader(absent)
			}
		})
	}
}
