package claims

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stored/storedtest"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/experiments/study"
)

// cellMaker changes a sound run, at 100,000 records a second and 1 ms, of a cell on a target.
type cellMaker func(cell, target string, repeat int, r *result.Result)

// cellResults makes up a built-in experiment's runs, under its real ids. No target in without is run.
func cellResults(t *testing.T, name string, repeats int, change cellMaker, without ...string) *Results {
	t.Helper()
	file, err := study.Load(name)
	if err != nil {
		t.Fatal(err)
	}
	s := &summary.Summary{Experiment: name, Outcomes: map[summary.Outcome]int{}, Manifest: &manifest.Manifest{Targets: file.Targets}}
	for _, planned := range file.Cells {
		cell := &summary.Cell{Cell: planned.Cell}
		for _, v := range planned.Variants {
			if slices.Contains(without, v.Target) || name == "versus-kafka" && planned.Brokers > 1 {
				continue
			}
			var runs []*summary.Run
			for repeat := 1; repeat <= repeats; repeat++ {
				r := storedtest.Held(1e5, time.Millisecond)
				r.Workload.Groups, r.Workload.RecordSize, r.Client.Properties = v.Load.Groups, v.Load.RecordSize, v.Load.ClientValues()
				change(planned.ID, v.Target, repeat, r)
				runs = append(runs, &summary.Run{Repeat: repeat, State: manifest.Done, Result: r})
			}
			cell.Groups = append(cell.Groups, summary.NewGroup(planned.Cell, v.Target, runs))
			for _, run := range runs {
				s.Outcomes[run.Outcome]++
			}
		}
		s.Cells = append(s.Cells, cell)
	}
	results := Open(t.TempDir())
	results.experiments[name] = s
	return results
}

// cellSlow multiplies a run's latencies.
func cellSlow(r *result.Result, factor float64) {
	storedtest.SetLatency(r, storedtest.Run(1, time.Duration(factor*float64(time.Millisecond))).Histograms.EndToEnd)
}

// cellExpect judges a claim, and checks its verdict, its length, and that its summary or text says some things.
func cellExpect(t *testing.T, claim Claim, results *Results, want Verdict, says ...string) Finding {
	t.Helper()
	finding, err := claim.Judge(results)
	if err != nil {
		t.Fatal(err)
	}
	text := strings.Join(finding.Text, " ")
	if finding.Verdict != want || len(strings.Fields(finding.Summary)) > 30 || len(strings.Fields(text)) > 110 {
		t.Errorf("got %q, want %q, in 30 and 110 words:\n%s\n%s", finding.Verdict, want, finding.Summary, text)
	}
	for _, part := range says {
		if !strings.Contains(finding.Summary+" "+text, part) {
			t.Errorf("%q is not in:\n%s\n%s", part, finding.Summary, text)
		}
	}
	return finding
}

func TestClaimsOnCellsNeedARunThatCounts(t *testing.T) {
	for _, claim := range append([]Claim{millionClaim, batchingClaim, statelessClaim, collectorClaim, retentionClaim}, presets...) {
		name := strings.Replace(claim.ID, "million", "versus-kafka", 1)
		unclean := cellResults(t, name, 1, func(_, _ string, _ int, r *result.Result) { storedtest.Lose(r, 1) })
		for _, results := range []*Results{Open(t.TempDir()), unclean} {
			if _, err := claim.Judge(results); !errors.Is(err, ErrNotMeasured) {
				t.Errorf("%s: got %v", claim.ID, err)
			}
		}
	}
}

func TestMillionNeedsEveryRunToWriteAndRead(t *testing.T) {
	at := func(written, read float64, slowCell string) cellMaker {
		return func(cell, target string, repeat int, r *result.Result) {
			if r.Produce.RecordsPerSecond, r.Consume.RecordsPerSecond = written, new(read); cell == slowCell && target == "millrace" && repeat == 1 {
				r.Produce.RecordsPerSecond = 9e5
			}
		}
	}
	cellExpect(t, millionClaim, cellResults(t, "versus-kafka", 2, at(2e6, 2e6, "")), Reproduced, "at least 2 million", "within the noise")
	cellExpect(t, millionClaim, cellResults(t, "versus-kafka", 2, at(2e6, 2e6, millionClient)), Conditional, "Millrace's ordinary client fell short")
	cellExpect(t, millionClaim, cellResults(t, "versus-kafka", 1, at(2e6, 5e5, ""), "kafka"), NotReproduced, "500,000", "Kafka lacks")
}

func TestBatchingJudgesEachPart(t *testing.T) {
	with := func(size, linger float64, packed int64) cellMaker {
		return func(cell, _ string, _ int, r *result.Result) {
			if r.Produce.BatchBytes = 1e6; strings.HasPrefix(cell, "zeros") && !strings.HasSuffix(cell, "none") {
				r.Produce.BatchBytes = packed
			}
			_, level, _ := strings.Cut(cell, "-")
			if factor := map[string]float64{"small": size, "eager": linger}[level]; factor > 0 {
				r.Produce.RecordsPerSecond /= factor
				cellSlow(r, 1/factor)
			}
		}
	}
	finding := cellExpect(t, batchingClaim, cellResults(t, "batching", 2, with(4, 2, 5e5)), Reproduced, "rate by 4×", "saved 50–50%", "at most 0% of random")
	if got := finding.Tables[0].Rows[1][:2]; !slices.Equal(got, []string{"gzip", "500 / 1,000"}) {
		t.Errorf("got the row %q", got)
	}
	cellExpect(t, batchingClaim, cellResults(t, "batching", 2, with(4, 1, 5e5)), Conditional, "no rise was shown in throughput with linger and delay with linger")
	cellExpect(t, batchingClaim, cellResults(t, "batching", 2, with(1, 1, 1e6), "kafka"), NotReproduced, "Neither", "Kafka lacks")
	cellExpect(t, batchingClaim, cellResults(t, "batching", 1, with(4, 2, 5e5), "kafka"), NotMeasured)
}

func TestStatelessJudgesWritesAndCPU(t *testing.T) {
	each := func(bytes, cpu float64) cellMaker {
		return func(_, _ string, _ int, r *result.Result) {
			added := float64(r.Workload.Groups - 1)
			r.Broker.WrittenBytes, r.Broker.CPU.NanosecondsPerRecord = new(int64(1e6*(1+bytes*added))), 1000*(1+cpu*added)
		}
	}
	cellExpect(t, statelessClaim, cellResults(t, "stateless", 3, each(0.001, 0.1)), Reproduced, "+0.10% on Millrace", "+10% on Kafka")
	cellExpect(t, statelessClaim, cellResults(t, "stateless", 3, each(0.001, 0.5)), Conditional, "+50% on Millrace")
	cellExpect(t, statelessClaim, cellResults(t, "stateless", 3, each(0.2, 0.5), "kafka"), NotReproduced, "+20.00%")
	cellExpect(t, statelessClaim, cellResults(t, "stateless", 1, each(0, 0)), NotMeasured)
}

func TestCollectorCallsNoEffectInsideTheNoise(t *testing.T) {
	tuned := func(factors ...float64) cellMaker {
		return func(_, target string, repeat int, r *result.Result) {
			if strings.Contains(target, "-") {
				cellSlow(r, factors[repeat-1])
			}
		}
	}
	cellExpect(t, collectorClaim, cellResults(t, "collector", 3, tuned(3, 3, 3)), Reproduced, "GOGC=10", "a 2 ms pause target", "p99 3×", "were 1.49, 1.98 and 1.99 ms")
	cellExpect(t, collectorClaim, cellResults(t, "collector", 3, tuned(9, 0.5, 3)), NotReproduced, "No setting")
	cellExpect(t, collectorClaim, cellResults(t, "collector", 1, tuned(3), "kafka"), NotMeasured)
	cellExpect(t, collectorClaim, cellResults(t, "collector", 3, func(_, target string, _ int, r *result.Result) {
		if target == "millrace-limit" {
			r.Latency.Regime = result.Saturated
		}
	}), Conditional, "with GOMEMLIMIT=32MiB, it never held the rate", "3 missed the rate")
	cellExpect(t, collectorClaim, cellResults(t, "collector", 3, func(cell, target string, repeat int, r *result.Result) {
		if tuned(3, 3, 3)(cell, target, repeat, r); target == "kafka-heap" {
			storedtest.Lose(r, 1)
		}
	}), Conditional, "Not judged: a 128 MiB heap")
}

func TestRetentionNeedsDeletionAndNarrowIntervals(t *testing.T) {
	deleting := func(kept int64, on string, factors ...float64) cellMaker {
		return func(cell, target string, repeat int, r *result.Result) {
			if r.Produce.BatchBytes, r.Broker.PeakDataBytes = 100, 100; strings.HasSuffix(cell, "deleting") {
				if r.Broker.PeakDataBytes = kept; strings.Contains(on, target) {
					cellSlow(r, factors[repeat-1])
				}
			}
		}
	}
	cellExpect(t, retentionClaim, cellResults(t, "retention", 3, deleting(20, "")), Reproduced, "never passed 20%")
	cellExpect(t, retentionClaim, cellResults(t, "retention", 3, deleting(20, "millrace kafka", 3, 3, 3)), NotReproduced, "Millrace's p99 by 3×")
	cellExpect(t, retentionClaim, cellResults(t, "retention", 3, deleting(20, "kafka", 3, 3, 3)), Conditional, "It failed on Kafka.", "On Millrace no effect")
	cellExpect(t, retentionClaim, cellResults(t, "retention", 3, deleting(20, "kafka", 9, 0.5, 3)), Conditional, "could hide")
	cellExpect(t, retentionClaim, cellResults(t, "retention", 3, deleting(95, "")), NotMeasured, "do not show")
}

func TestAnUnsteadyKafkaIsStatedBesideItsFigures(t *testing.T) {
	for _, claim := range append([]Claim{batchingClaim, statelessClaim, collectorClaim, retentionClaim}, presets...) {
		results := cellResults(t, claim.ID, 1, func(_, _ string, _ int, r *result.Result) {
			r.Drain, r.Broker.WrittenBytes, r.Broker.CPU.NanosecondsPerRecord = &result.Drain{RecordsPerSecond: 3e6}, new(int64(1e6)), 1000
		})
		results.experiments[claim.ID].Manifest.Warmups = []manifest.Warmup{{Target: "kafka", ColdStartSeconds: 24, ColdStartUnsteady: true}}
		if finding, err := claim.Judge(results); err != nil || !strings.Contains(strings.Join(finding.Text, " "), "not steady after 24 s of warming") {
			t.Errorf("%s: %q, %v", claim.ID, finding.Text, err)
		}
	}
}

func TestPresetsHaveACellForEveryRowAndQuoteNoQueueing(t *testing.T) {
	for _, preset := range presets {
		results := cellResults(t, preset.ID, 2, func(cell, target string, repeat int, r *result.Result) {
			if r.Drain = (&result.Drain{RecordsPerSecond: 3e6}); cell == "latency" && (target == "kafka" || repeat == 1) {
				r.Latency.Regime = result.Saturated
			}
		})
		finding := cellExpect(t, preset, results, "")
		rows := map[string]string{}
		for _, row := range finding.Tables[0].Rows {
			if rows[row[1]] = strings.Join(row[2:], " | "); strings.Contains(rows[row[1]], "not run") {
				t.Errorf("%s has no cell for %q", preset.ID, row[0])
			}
		}
		for published, want := range map[string]map[string]string{
			"netdb-2011":     {"50,000": "100,000 | 100,000", "22,000": "3 million | 3 million"},
			"linkedin-2014":  {"2, 3, 14": "1.49, 1.98, 1.99 (1 of 2 runs) | rate not held"},
			"confluent-2020": {"605": "97.7 | 97.7", "1,553": "queueing | queueing", "5": "1.98 (1 of 2 runs) | rate not held"},
		}[preset.ID] {
			if rows[published] != want {
				t.Errorf("%s: beside %s stands %q, want %q", preset.ID, published, rows[published], want)
			}
		}
	}
}
