package storage

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/schedule"
	"github.com/millrace/millrace/experiments/survey"
	"github.com/millrace/millrace/experiments/target"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// embedded is a Millrace in the test's process.
type embedded struct {
	target.Running
	address string
}

func (e embedded) Bootstrap() []string { return []string{e.address} }
func (embedded) Kind() target.Kind     { return target.Millrace }
func (embedded) Usage() []runner.Usage { return make([]runner.Usage, 1) }

func logOf(t *testing.T, batches int64) *log {
	t.Helper()
	folder := t.TempDir()
	running, err := millrace.Start(t.Context(), millrace.Config{
		DataDir: filepath.Join(folder, "broker", "data"), Listen: target.AnyPort, HTTP: target.AnyPort, Logger: slog.New(slog.DiscardHandler),
	})
	check(t, err)
	t.Cleanup(func() { _ = running.Close() })
	b := &broker{Running: embedded{address: running.Addr()}, folder: folder, process: "/proc/self"}
	l, err := b.filledLog(t.Context(), 1, batches*batchBytes)
	check(t, err)
	return l
}

func wantValues(t *testing.T, got, want values) {
	t.Helper()
	for name, value := range want {
		if measured, ok := got[name]; !ok || measured != value {
			t.Errorf("%s is %v (measured: %v), want %v", name, measured, ok, value)
		}
	}
}

func TestColdReadsComeFromTheDisk(t *testing.T) {
	l := logOf(t, 200)
	var system unix.Statfs_t
	check(t, unix.Statfs(l.broker.folder, &system))
	if kind := system.Type; kind != unix.EXT4_SUPER_MAGIC && kind != unix.XFS_SUPER_MAGIC {
		t.Skip("the temporary folder is not known to be on a disk")
	}
	got := values{}
	check(t, readAll(t.Context(), got, l))
	if got["disk_share"] < 0.9 {
		t.Errorf("%v of a cold log came from the disk", got["disk_share"])
	}
	probes, err := probePlan{appends: 5, fetches: 10, random: rand.New(rand.NewPCG(1, 0))}.run(t.Context(), []*log{l})
	check(t, err)
	if got := probes[0].values; got["cold_missed"] < 0.5 || got["warm_missed"] > 0.5 || got["stored"] != 205*batchBytes/1e6 {
		t.Errorf("a round of single fetches gave %v", got)
	}
}

func TestAuditAndSingleFetchNoticeLossAndDamage(t *testing.T) {
	l := logOf(t, 100)
	c, err := l.broker.dial(t.Context())
	check(t, err)
	defer c.close()
	read := func() values {
		got := values{}
		check(t, readAll(t.Context(), got, l))
		return got
	}
	wantValues(t, read(), values{"sent": 1600, "consumed": 1600, "lost": 0, "corrupt": 0})
	_, err = l.fetchOne(c, 1599)
	check(t, err)

	l.nextFrame(0) // This batch never reaches the broker.
	_, err = l.appendOne(c)
	check(t, err)
	wantValues(t, read(), values{"sent": 1632, "consumed": 1616, "lost": 16, "corrupt": 0})
	if _, err := l.fetchOne(c, 1600); err == nil || !strings.Contains(err.Error(), "did not return the record") {
		t.Errorf("fetching a record that is not in its place gave %v", err)
	}

	segments, err := l.open(segmentSuffix)
	defer segments.close()
	check(t, err)
	segment, err := os.OpenFile(segments[0].Name(), os.O_WRONLY, 0)
	check(t, err)
	_, err = segment.WriteAt([]byte("damaged!"), recordBytes/2)
	check(t, err)
	check(t, segment.Close())
	wantValues(t, read(), values{"corrupt": 1})
}

func TestTrafficIsAuditedForEachConsumerAndSendsAllThatWasDue(t *testing.T) {
	const rate, length = 8000, 100 * time.Millisecond
	l, run := logOf(t, 0), observation.Run{Values: values{}}
	check(t, traffic{
		rate: func(time.Duration) float64 { return rate }, batching: growingBatches, slowPace: rate / 8,
		meanwhile: func(ctx context.Context, _ values) error {
			schedule.Pause(ctx, length)
			return ctx.Err()
		},
	}.run(t.Context(), l, &run))
	if due := int64(rate*(leadIn+length).Seconds()) - batchRecords; l.records < due {
		t.Errorf("%d records were sent, and %d were due", l.records, due)
	}
	wantValues(t, run.Values, values{"sent": float64(2 * l.records), "consumed": float64(2 * l.records), "lost": 0, "duplicated": 0})
	untimed := int64(rate*leadIn.Seconds())/batchRecords - 1
	for name, times := range run.Latencies {
		if want := l.records/batchRecords - untimed; times.Count() != want {
			t.Errorf("%s has %d batches, want %d", name, times.Count(), want)
		}
	}
	if run.Values["behind_at_end"] == 0 {
		t.Error("the slow consumer never fell behind")
	}
}

func TestLateLotsShareABatchOnlyIfItMayGrow(t *testing.T) {
	const lots = 64 + 4 + 1
	for how, want := range map[batching][]int64{fixedBatches: slices.Repeat([]int64{1}, 60), growingBatches: {64}} {
		l, answered := logOf(t, 0), 0
		check(t, l.produce(t.Context(), time.Now(), how, atOnce(lots*batchBytes), func(time.Duration) { answered++ }))
		got := values{}
		check(t, readAll(t.Context(), got, l))
		wantValues(t, got, values{"sent": lots * batchRecords, "consumed": lots * batchRecords, "lost": 0, "reordered": 0, "corrupt": 0})
		c, err := l.broker.dial(t.Context())
		check(t, err)
		defer c.close()
		check(t, c.send(l.fetchRequest(0, fetchBytes)))
		first, err := l.receiveFetch(c)
		check(t, err)
		var sizes []int64
		for _, b := range first.batches[:min(len(want), len(first.batches))] {
			sizes = append(sizes, int64(b.NextOffset()-b.BaseOffset())/batchRecords)
		}
		if answered != lots || !slices.Equal(sizes, want) {
			t.Errorf("%+v: %d lots were answered, and the first batches have %v", how, answered, sizes)
		}
	}
}

func TestRandomWritesAreAlignedAndReachTheWholeArray(t *testing.T) {
	w, err := newWrites(t.TempDir(), writeLimits{arrayBytes: gatherBytes, fileBytes: gatherBytes, time: 50 * time.Millisecond}, 1)
	check(t, err)
	defer w.close()
	clear(w.array)
	piece := []byte("12345678")
	_, err = w.memoryAtRandom(pieceOf[[8]byte](piece))
	check(t, err)
	// The first look at the clock follows as many writes as there are places, which reach 63% of them.
	for _, half := range [][]byte{w.array[:gatherBytes/2], w.array[gatherBytes/2:]} {
		written := bytes.Count(half, piece) * len(piece)
		if written < len(half)/2 || written+bytes.Count(half, []byte{0}) != len(half) {
			t.Errorf("whole pieces cover %d of %d bytes, and %d are untouched", written, len(half), bytes.Count(half, []byte{0}))
		}
	}
}

func TestSequentialSurveyMeasuresEveryWay(t *testing.T) {
	set, err := sequentialSurvey.Run(t.Context(), survey.Options{Quick: true, Out: t.TempDir(), DataDir: t.TempDir(), Log: io.Discard})
	check(t, err)
	for _, way := range []string{"memory-random", "memory-sequential", "disk-flushed", "disk-each", "disk-random"} {
		if rate := set.Of(machineSystem, way+"-4").Median("rate"); rate == nil || len(set.Failed()) > 0 {
			t.Errorf("%s has the rate %v, and these runs failed: %v", way, rate, set.Failed())
		}
	}
}
