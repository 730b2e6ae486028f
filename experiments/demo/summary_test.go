package demo

import (
	"strings"
	"testing"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/result"
)

// millionEverywhere is a demo in which every run just reached the mark.
func millionEverywhere() []run {
	var runs []run
	for _, cell := range cells {
		runs = append(runs, run{cell, &result.Result{
			Status:  result.Completed,
			Produce: result.Produce{RecordsPerSecond: million},
			Consume: result.Consume{RecordsPerSecond: new(float64(million)), KeptUp: new(true)},
			Audit:   audit.Report{Clean: true, Complete: true},
		}})
	}
	return runs
}

func TestTheAnswerIsYesOnlyForTheWholeClaim(t *testing.T) {
	durable := len(cellsOn(1)) - 1
	for name, test := range map[string]struct {
		change func(runs []run)
		want   Verdict
		says   string
	}{
		"reached":         {func([]run) {}, Yes, "Yes. "},
		"just short":      {func(r []run) { r[durable].Produce.RecordsPerSecond -= 0.1 }, Unflushed, "999,999"},
		"read too slowly": {func(r []run) { *r[durable].Consume.RecordsPerSecond-- }, Unflushed, "did not read them back as fast"},
		"consumer behind": {func(r []run) { *r[durable].Consume.KeptUp = false }, Unflushed, "fell behind"},
		"unaudited":       {func(r []run) { r[durable].Audit.Complete = false }, Unflushed, "incomplete"},
		"in memory":       {func(r []run) { r[durable].Broker.FileSystem = "tmpfs" }, Unflushed, "not on a disk"},
		"faults anywhere": {func(r []run) { r[0].Audit.Clean = false }, Unknown, "an audit found"},
		"interrupted":     {func(r []run) { r[durable].Status = result.Interrupted }, Unknown, "did not finish"},
		"slow cluster":    {func(r []run) { r[len(r)-1].Produce.RecordsPerSecond = 123_456 }, Yes, "123,456"},
		"faulty cluster":  {func(r []run) { r[len(r)-1].Audit.Clean = false }, Unknown, "an audit found"},
		"slow": {func(runs []run) {
			for _, r := range runs {
				r.Produce.RecordsPerSecond = 400_000
			}
		}, No, "400,000"},
	} {
		runs := millionEverywhere()
		test.change(runs)
		if summary := summarize(runs); summary.Verdict != test.want || !strings.Contains(summary.Text(), test.says) {
			t.Errorf("%s: got %s:\n%s", name, summary.Verdict, summary.Text())
		}
	}
	if verdict, _ := answer(millionEverywhere()[:3]); verdict != Unknown {
		t.Errorf("half a demo got %s", verdict)
	}
}
