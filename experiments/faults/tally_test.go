package main

import (
	"io"
	"strings"
	"testing"

	"github.com/millrace/millrace/experiments/faults/checker"
	"github.com/millrace/millrace/experiments/faults/history"
	"github.com/millrace/millrace/experiments/faults/nemesis"
	"github.com/millrace/millrace/experiments/faults/trial"
)

func TestVerdict(t *testing.T) {
	for name, test := range map[string]struct {
		seeds  int
		passes bool
		spoil  func(*trial.Result)
	}{
		"sound":                    {fullSeeds, true, func(*trial.Result) {}},
		"an anomaly":               {fullSeeds, false, func(r *trial.Result) { r.Anomalies = checker.Report{{Kind: checker.Lost}} }},
		"few records":              {1, false, func(r *trial.Result) { r.Acknowledged-- }},
		"no commit":                {1, false, func(r *trial.Result) { r.Commits = 0 }},
		"no stale commit refused":  {1, false, func(r *trial.Result) { r.Fenced = 0 }},
		"few transactions":         {1, false, func(r *trial.Result) { r.Transactions.Aborted-- }},
		"one version":              {1, false, func(r *trial.Result) { r.Transactions.Committed = [2]int{100, 0} }},
		"no zombie":                {1, false, func(r *trial.Result) { r.Transactions.Zombies = 0 }},
		"no live read":             {1, false, func(r *trial.Result) { r.ReadLive = 0 }},
		"no commit left to read":   {1, false, func(r *trial.Result) { r.ScannedCommitted = 0 }},
		"no abort left to read":    {1, false, func(r *trial.Result) { r.ScannedAborted = 0 }},
		"few stragglers":           {fullSeeds, false, func(r *trial.Result) { r.Transactions.Stragglers = 0 }},
		"nothing cleaned":          {1, false, func(r *trial.Result) { r.Cleaned = 0 }},
		"few tombstones cleaned":   {fullSeeds, false, func(r *trial.Result) { r.CleanedTombstones = 0 }},
		"few faults":               {1, false, func(r *trial.Result) { r.Dealt = r.Dealt[:trial.MinFaults-1] }},
		"a rare kind":              {fullSeeds, false, func(r *trial.Result) { r.Dealt = r.Dealt[1:] }},
		"a rare kind in few seeds": {fullSeeds - 1, true, func(r *trial.Result) { r.Dealt = r.Dealt[1:] }},
	} {
		totals := newTally(io.Discard)
		for i := range minPerKind {
			result := &trial.Result{
				Acknowledged: trial.MinAcknowledged, Commits: 1, Fenced: 1, Dealt: nemesis.Kinds(), Cleaned: 1, CleanedTombstones: 1, Tenures: 1, DuringFaults: 1,
				ReadLive: 1, ScannedCommitted: 1, ScannedAborted: 1,
				Transactions: history.TransactionCounts{
					Committed: [2]int{50, 50}, Aborted: trial.MinTransactions - 100, WithOffsets: 1, Zombies: 1, Deserted: 1, InDoubt: 1, Stragglers: 1,
				},
			}
			if i == 0 {
				test.spoil(result)
			}
			totals.add(result, "")
		}
		if err := totals.verdict(test.seeds); (err == nil) != test.passes {
			t.Errorf("%s: the verdict is %v", name, err)
		}
	}
}

func TestAWeakRunIsNamed(t *testing.T) {
	var output strings.Builder
	totals := newTally(&output)
	totals.add(&trial.Result{Spec: trial.Spec{Seed: 17}, Dealt: nemesis.Kinds()[:2], Transactions: history.TransactionCounts{Aborted: 199}}, "")
	for _, want := range []string{"WEAK seed 17", "2 faults, and must have 3", "199 transactions finished, and must have 200"} {
		if !strings.Contains(output.String(), want) {
			t.Errorf("%q is not in\n%s", want, &output)
		}
	}
	if err := totals.verdict(1); err == nil || !strings.Contains(err.Error(), "[17]") {
		t.Errorf("the verdict is %v", err)
	}
}
