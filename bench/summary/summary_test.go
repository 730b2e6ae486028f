package summary

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stored/storedtest"
)

func load(t *testing.T, e *storedtest.Experiment) *Summary {
	t.Helper()
	s, err := Load(e.Save())
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func says(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in: %s", want, text)
		}
	}
}

func near(got, want float64) bool { return math.Abs(got/want-1) < 0.01 }

func TestTheRatiosOfAVersusExperiment(t *testing.T) {
	s := load(t, storedtest.Versus(t, 0))
	encoded, err := json.Marshal(s)
	if err != nil {
		t.Fatal(err)
	}
	// Scripts rely on these names.
	for path, want := range map[string]float64{
		"throughput.geomean": math.Sqrt2, "throughput.min": 0.5, "throughput_client_driver.geomean": 1.25,
		"by_brokers.1.throughput.geomean": 2, "by_brokers.1.throughput.min": 1, "by_brokers.3.throughput.geomean": 1, "by_brokers.3.throughput.min": 0.5,
		"broker_cpu_per_record.geomean": 1 / math.Sqrt2, "end_to_end_p50.geomean": 0.5, "by_brokers.3.end_to_end_p99.geomean": 0.5, "peak_memory.geomean": 0.25,
	} {
		value := json.RawMessage(encoded)
		for name := range strings.SplitSeq("ratios."+path, ".") {
			var object map[string]json.RawMessage
			_ = json.Unmarshal(value, &object) // A failure leaves no number below.
			value = object[name]
		}
		var got float64
		if err := json.Unmarshal(value, &got); err != nil || !near(got, want) {
			t.Errorf("%s is %s, want %v", path, value, want)
		}
	}
	for id, want := range map[string]Verdict{"a-1": Better, "b-1": WithinNoise, "b-3": Worse, "f-1": Better, "a-1-client": ""} {
		if got := s.Cell(id).Comparisons[0].Verdict; got != want {
			t.Errorf("%s is %q, want %q", id, got, want)
		}
	}
	if s.Partial || len(s.Warnings) > 0 || s.Ratios.ByBrokers[3].Memory.Geomean != nil {
		t.Errorf("partial %v, warnings %q, or memory that was not measured", s.Partial, s.Warnings)
	}
	says(t, s.Conclusion, "Millrace moved 1.41× as many records a second as Kafka", "Millrace loses in: small batches, 3 brokers (0.50× records/s)")
}

func TestATargetAgainstItselfShowsNoDifference(t *testing.T) {
	e := storedtest.NewExperiment(t, manifest.Plain)
	for _, id := range []string{"a", "b", "c"} {
		e.AddRatio(manifest.Cell{ID: id}, 1, 0.1)
	}
	says(t, load(t, e).Conclusion, "No difference between Millrace and Kafka was shown in 3 figures.")
}

func TestALossInsideTheNoiseIsNamedAndNotCalled(t *testing.T) {
	e := storedtest.NewExperiment(t, manifest.Versus)
	e.Add(manifest.Cell{ID: "a", Role: manifest.Headline, Metric: manifest.Throughput}, 3, func(subject bool, repeat int) *result.Result {
		if subject {
			return storedtest.Run([]float64{60, 90, 120}[repeat-1], time.Second)
		}
		return storedtest.Run(100, time.Second)
	})
	conclusion := load(t, e).Conclusion
	if says(t, conclusion, "so within the noise", "is behind, though"); strings.Contains(conclusion, "loses") {
		t.Error(conclusion)
	}
}

func TestBadRunsAreShownAndNotPooled(t *testing.T) {
	e := storedtest.NewExperiment(t, manifest.Versus)
	e.Quick, e.Omitted = true, []string{"z"}
	e.Add(manifest.Cell{ID: "a", Role: manifest.Headline, Metric: manifest.Throughput}, 5, func(subject bool, repeat int) *result.Result {
		r := storedtest.Run(9e9, time.Second)
		switch {
		case !subject || repeat > 3:
			return storedtest.Run(100, time.Second)
		case repeat == 1:
			r.Status, r.Error = result.Failed, "the disk is full"
			return r
		case repeat == 2:
			return storedtest.Lose(r, 3)
		}
		return nil
	})
	e.Add(manifest.Cell{ID: "f", Role: manifest.Headline, Metric: manifest.Latency}, 1, func(subject bool, _ int) *result.Result {
		r := storedtest.Held(100, time.Second)
		if subject {
			r.Latency.Regime = result.Saturated
		}
		return r
	})
	s := load(t, e)
	group := s.Cell("a").On(storedtest.Subject)
	if group.Counted != 2 || group.Figures[Throughput].High != 100 || *s.Ratios.Throughput.Geomean != 1 || s.Ratios.P99.Geomean != nil {
		t.Errorf("%d counted, up to %v", group.Counted, group.Figures[Throughput].High)
	}
	says(t, group.Runs[0].Remarks[0]+group.Runs[1].Remarks[0], "the disk is full", "3 lost")
	says(t, strings.Join(s.Warnings, " "), "Quick", "1 cell not asked for", "1 of 12 runs not run", "1 of 12 runs failed", "1 of 12 runs unclean", "1 of 12 runs saturated")
	says(t, s.Conclusion, "From a quick and partial run", "Millrace gave no figure that counts in: f (saturated)")
}

func TestPercentilesComeFromMergedHistograms(t *testing.T) {
	var runs []*Run
	for _, slow := range []int64{0, 0, 60} {
		histogram := latency.New()
		histogram.RecordMany(time.Millisecond, 1000-slow)
		histogram.RecordMany(time.Second, slow)
		r := storedtest.Held(100, 0)
		storedtest.SetLatency(r, histogram)
		runs = append(runs, &Run{State: manifest.Done, Result: r})
	}
	queued := storedtest.Held(100, time.Minute)
	queued.Latency.Regime = result.Saturated
	group := NewGroup(manifest.Cell{Metric: manifest.Throughput}, "t", append([]*Run{{State: manifest.Done, Result: queued}}, runs...))
	// The median of the runs' own p99s is 1 ms, but 2% of all records took a second.
	if !near(group.Value(P99), 1e6) || group.Latency.EndToEnd.Count != 3000 || group.Counted != 4 {
		t.Errorf("got %+v", group.Latency.EndToEnd)
	}
}

func TestLatencyIsComparedOnlyAtOneRate(t *testing.T) {
	e := storedtest.NewExperiment(t, manifest.Versus)
	e.Add(manifest.Cell{ID: "f", Role: manifest.Headline, Metric: manifest.Latency}, 2, func(subject bool, _ int) *result.Result {
		if subject {
			return storedtest.Held(100, time.Millisecond)
		}
		return storedtest.Held(200, time.Second)
	})
	s := load(t, e)
	if c := s.Cell("f").Comparison(P99); c.Ratio != nil || c.Verdict != Unknown {
		t.Errorf("got %+v", c)
	}
	says(t, strings.Join(s.Warnings, " "), "unlike loads in f (rate)")
}

func TestTLSOnOneSideIsAnUnlikeLoadUnlessThatTargetAskedForIt(t *testing.T) {
	for _, asked := range []bool{false, true} {
		e := storedtest.NewExperiment(t, manifest.Versus)
		e.Targets[0].TLS = asked
		e.Add(manifest.Cell{ID: "f", Role: manifest.Headline, Metric: manifest.Throughput}, 1, func(subject bool, _ int) *result.Result {
			r := storedtest.Run(100, time.Millisecond)
			if subject {
				r.Client.Properties["security.protocol"] = "SSL"
			}
			return r
		})
		if warnings := strings.Join(load(t, e).Warnings, " "); strings.Contains(warnings, "unlike loads in f (security.protocol)") == asked {
			t.Errorf("with tls: %t, the warnings are %q", asked, warnings)
		}
	}
}

func TestTheDecisionTable(t *testing.T) {
	s := load(t, storedtest.Acks(t))
	if len(s.Decisions) != 4 || s.Partial {
		t.Fatalf("%d rows; %q", len(s.Decisions), s.Warnings)
	}
	weak, strong := s.Decisions[0], s.Decisions[1]
	if weak.Choice != (Choice{storedtest.Subject, 3, "1", "false", "promised at 1"}) || s.Decisions[3].WriteCaching != "" || weak.Async.Median != 9e5 {
		t.Errorf("got %+v", weak)
	}
	if !near(weak.SyncAt(10).P50, 149) || !near(strong.SyncAt(0).P50, 149) || !near(strong.SyncAt(10).P50, 15050) {
		t.Errorf("sync latencies are %+v and %+v", weak.Sync, strong.Sync)
	}
	if got := weak.Killed.String() + "; " + weak.CutOff.String() + "; " + strong.Killed.String(); got != "14 of 2,000; 60 of 2,000; 0 of 2,000" {
		t.Error(got)
	}
	says(t, s.Conclusion, "acks=all lost 0 of 4,000 records on Millrace", "acks=1 lost 74 of 4,000", "10 ms apart")
}

func TestAFaultThatWasNotRunIsNotClaimed(t *testing.T) {
	e := storedtest.Acks(t)
	for i, run := range e.Runs {
		if run.Cell == "isolate-acks-all" && run.Target == storedtest.Subject {
			e.Runs[i].State = manifest.Skipped
		}
	}
	says(t, load(t, e).Conclusion, "From a partial", "acks=all lost 0 of 2,000 records on Millrace (killed only) and 0 of 4,000 records on Kafka;")
}

func TestNoLossIsClaimedWithoutAFault(t *testing.T) {
	for _, test := range []struct {
		change func(*result.Result)
		want   string
	}{
		{func(r *result.Result) { r.Events = nil }, "not tested"},
		{func(r *result.Result) { r.Events[0].Error = "no such broker" }, "not tested"},
		{func(r *result.Result) { r.Status = result.Failed }, "not tested"},
		{func(r *result.Result) { storedtest.Lose(r, 5).Status = result.Failed }, "5 of 1,000"},
		{func(r *result.Result) { r.Audit.Unaudited = 9 }, "0 of 1,000 (9 unaudited)"},
	} {
		r := storedtest.Held(100, time.Millisecond)
		r.Events = []result.Event{{Name: "kill"}}
		test.change(r)
		group := NewGroup(manifest.Cell{Metric: manifest.Loss, Fault: manifest.Kill}, "t", []*Run{{State: manifest.Done, Result: r}})
		if got := group.Loss.String(); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestASearchsAnswer(t *testing.T) {
	e := storedtest.Search(t)
	e.Searches[1].P99Microseconds, e.Searches[1].Steps[1].Held = 0, false
	says(t, load(t, e).Conclusion, "Millrace kept end-to-end p99 within 10 ms up to 300,000 records a second; ",
		"Kafka kept pace up to 100,000 records a second, but missed it at a lower rate.")
}

func TestRecordsThatConsumersFellBehindOnDoNotCount(t *testing.T) {
	r := &result.Result{
		Produce: result.Produce{RecordsPerSecond: 1000}, Consume: result.Consume{KeptUp: new(false)},
		Groups: []result.Group{{RecordsPerSecond: 900}, {RecordsPerSecond: 500}}, Broker: result.Broker{CPU: &result.CPU{NanosecondsPerRecord: 100}},
	}
	if rate, cpu := Throughput.Of(r), BrokerCPU.Of(r); rate != 500 || cpu != 200 {
		t.Errorf("got %v records a second at %v ns, want 500 at 200", rate, cpu)
	}
}

func TestMemoryIsNotComparedAtTheHeapThatWasGiven(t *testing.T) {
	e := storedtest.Versus(t, 0)
	e.Heaps[0].SmallestBytes = &e.Heaps[0].Steps[0].HeapBytes
	s := load(t, e)
	if s.Ratios.Memory.Geomean != nil {
		t.Errorf("the memory ratio is %v", *s.Ratios.Memory.Geomean)
	}
	says(t, strings.Join(s.Warnings, " "), "No smaller heap")
}

func TestATargetThatOutranItsWarmingIsNamed(t *testing.T) {
	measured := load(t, storedtest.Versus(t, 0)).Cell("a-1").On(storedtest.Subject).Value(Throughput)
	for warmed, want := range map[float64]bool{measured: false, measured / 2: true} {
		e := storedtest.Versus(t, 0)
		e.Warmups = []manifest.Warmup{{Cell: "a-1", Target: storedtest.Subject, ColdStartSeconds: 30, Rates: []float64{warmed}, Steady: true}}
		if warnings := strings.Join(load(t, e).Warnings, " "); strings.Contains(warnings, "still getting faster") != want {
			t.Errorf("warmed to %v and measured at %v: %q", warmed, measured, warnings)
		}
	}
}

func TestTheConclusionNamesWhatNeverBecameSteady(t *testing.T) {
	e := storedtest.Versus(t, 0)
	e.Add(manifest.Cell{ID: "rising", Metric: manifest.Throughput}, 4, func(subject bool, repeat int) *result.Result {
		if subject {
			repeat = 1
		}
		return storedtest.Run(float64(100*repeat), time.Second)
	})
	e.Warmups = []manifest.Warmup{
		{Cell: "a-1", Target: storedtest.Baseline, Rates: []float64{9e9, 9e9}, Steady: true, ColdStartSeconds: 9, ColdStartUnsteady: true},
		{Cell: "b-3", Target: storedtest.Baseline, Rates: []float64{1, 2}},
		{Cell: "b-3", Target: storedtest.Subject, Rates: []float64{2, 2}, Steady: true},
	}
	conclusion := load(t, e).Conclusion
	says(t, conclusion, "Kafka was not steady in b-3 and rising, nor at the end of its cold start before a-1")
	if strings.Contains(conclusion, "Millrace's rate") {
		t.Error(conclusion)
	}
}

func TestTheConclusionSaysWhoseRunsWereSaturated(t *testing.T) {
	e := storedtest.NewExperiment(t, manifest.Versus)
	e.Add(manifest.Cell{ID: "f", Role: manifest.Headline, Metric: manifest.Latency}, 3, func(subject bool, repeat int) *result.Result {
		r := storedtest.Held(100, time.Millisecond)
		if !subject && repeat == 2 {
			r.Latency.Regime = result.Saturated
		}
		return r
	})
	says(t, load(t, e).Conclusion, "flatters their broker: Kafka's (1 of 3 in f).")
}
