package driver

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/schedule"
	"github.com/millrace/millrace/bench/workload"
)

// testRun has six lanes, and a window from 1 s to 10 s.
func testRun() Run {
	return Run{
		Topics: []string{"t"}, Workload: new(workload.Default()), Client: new(clientprops.Defaults()),
		Schedule: &schedule.Schedule{From: time.Second, To: 10 * time.Second},
	}
}

func TestAGapIsTimeInWhichALaneOwedAnAnswer(t *testing.T) {
	const s = time.Second
	out := NewOutbox(testRun(), 0)
	out.Succeed(0, 0, s-1, 1, 100)     // in the warm-up
	out.Succeed(1, 8*s, 8*s+1, 1, 100) // after a long time with nothing due
	out.Succeed(0, 2*s, 5*s, 1, 100)   // the gap, which the other lane does not hide
	out.Succeed(0, 2*s, 7*s, 1, 100)   // slower, but the lane was answering
	if got := out.Totals(); got.LongestGap != 3*s || got.DoneInWindow != 3 || got.DoneByEnd != 4 || got.Bytes != 400 {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyALastingRefusalAborts(t *testing.T) {
	run := testRun()
	var aborted error
	run.Abort = func(cause error) { aborted = cause }
	out := NewOutbox(run, 0)
	if out.Fail(0, out.Ledger.Next(0), kerr.NotLeaderForPartition); aborted != nil {
		t.Errorf("aborted for %v", aborted)
	}
	if out.Fail(0, out.Ledger.Next(0), kerr.MessageTooLarge); !errors.Is(aborted, kerr.MessageTooLarge) {
		t.Errorf("aborted for %v", aborted)
	}
}

func TestARedeliveryIsToldFromADuplicateInTheLog(t *testing.T) {
	run := testRun()
	run.Subscribe = true
	tracks := []*track{{checker: audit.NewChecker(0, 1)}}
	ledger, filler := audit.NewLedger(1), audit.NewFiller(1, 0)
	log := make([][]byte, 10)
	for offset := range log {
		log[offset] = make([]byte, 50)
		filler.Write(log[offset], 0, audit.Stamp{Sequence: ledger.Next(0), Due: 2 * time.Second})
	}
	log = append(log, log[3])
	read := func(member, from, to int) ConsumerTotals {
		in := newInbox(run, 0, member, tracks)
		in.Begin(0, 0, 3*time.Second)
		for offset := from; offset < to; offset++ {
			in.Record(nil, log[offset], int64(offset))
		}
		in.End()
		return in.totals
	}
	first, second := read(0, 0, 7), read(1, 4, 11)
	tracks[0].checker.Finish(0, 11)
	got := audit.Tally([]*audit.Ledger{ledger}, []*audit.Checker{tracks[0].checker}, true)
	if got.Duplicated != 1 || got.Consumed != 11 || first.Redelivered != 0 || second.Redelivered != 3 || first.Latency.Count()+second.Latency.Count() != 10 {
		t.Errorf("got %+v, from %+v and %+v", got, first, second)
	}
}
