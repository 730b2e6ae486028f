package storedtest

import (
	"fmt"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
)

// Versus has the subject at 4 and 1 times the baseline's rate on one broker,
// and 2 and 0.5 times on three; the client driver at 1.25 times; half the
// latency; and a quarter of the memory that the baseline needs.
func Versus(t testing.TB, scatter float64) *Experiment {
	e := NewExperiment(t, manifest.Versus)
	e.Question, e.Pairing = "Which moves more records?", "Both answer once every replica has written the batch."
	for i, brokers := range []int{1, 3} {
		for j, title := range []string{"large batches", "small batches"} {
			id := fmt.Sprintf("%c-%d", 'a'+j, brokers)
			e.AddRatio(manifest.Cell{ID: id, Title: title, Brokers: brokers, Role: manifest.Headline}, [][]float64{{4, 1}, {2, 0.5}}[i][j], scatter)
			e.AddRatio(manifest.Cell{ID: id + "-client", Title: title, Brokers: brokers, Role: manifest.Beside, Beside: id}, 1.25, scatter)
		}
		cell := manifest.Cell{ID: fmt.Sprint("f-", brokers), Title: "latency", Brokers: brokers, Role: manifest.Headline, Metric: manifest.Latency}
		e.Add(cell, 4, func(subject bool, _ int) *result.Result {
			typical := 2e6 * e.Noise(scatter)
			if subject {
				typical /= 2
			}
			return Held(5e5, time.Duration(typical))
		})
	}
	heaps := manifest.HeapSearch{Cell: "a-1", Target: Baseline, SmallestBytes: new(int64(100 << 20)), Finished: true}
	for _, heap := range []int64{400 << 20, 100 << 20, 50 << 20} {
		r := Run(1e6, time.Millisecond)
		r.Broker.PeakRSSBytes = new(2 * heap)
		heaps.Steps = append(heaps.Steps, manifest.HeapStep{HeapBytes: heap, Folder: e.Keep(r), Good: heap >= *heaps.SmallestBytes})
	}
	e.Heaps = []manifest.HeapSearch{heaps}
	return e
}

// Acks has sync sends of 100 µs and, at acks=all, the delay more. In each of
// two runs acks=1 loses 7 records to a kill and 30 to a cut, and acks=all none.
func Acks(t testing.TB) *Experiment {
	e := NewExperiment(t, manifest.Acks)
	for _, acks := range []string{"all", "1"} {
		add := func(cell manifest.Cell, measure func() *result.Result) {
			cell.ID, cell.Brokers = cell.ID+"-acks-"+acks, 3
			e.Add(cell, 2, func(bool, int) *result.Result {
				r := measure()
				r.Workload.Acks, r.Workload.Replicas, r.Durability = acks, 3, "promised at "+acks
				return r
			})
		}
		sync := func(producers int, typical time.Duration) func() *result.Result {
			return func() *result.Result {
				r := Run(1000, typical)
				r.Workload.Producer, r.Workload.Producers, r.Latency.Regime = "sync", producers, result.ClosedLoop
				return r
			}
		}
		add(manifest.Cell{ID: "sync16", Metric: manifest.Throughput}, sync(16, time.Second))
		for _, delay := range []time.Duration{0, time.Millisecond, 10 * time.Millisecond} {
			typical := 100 * time.Microsecond
			if acks == "all" {
				typical += delay
			}
			add(manifest.Cell{ID: "sync1-" + delay.String(), Metric: manifest.Throughput, DelayMs: delay.Seconds() * 1e3}, sync(1, typical))
		}
		add(manifest.Cell{ID: "async", Metric: manifest.Throughput}, func() *result.Result { return Run(9e5, time.Second) })
		for i, fault := range []manifest.Fault{manifest.Kill, manifest.Isolate} {
			add(manifest.Cell{ID: string(fault), Metric: manifest.Loss, Fault: fault}, func() *result.Result {
				r := Held(250, time.Millisecond)
				if r.Events = []result.Event{{Name: string(fault), AtSeconds: 1}}; acks == "1" {
					Lose(r, []int64{7, 30}[i])
				}
				return r
			})
		}
	}
	return e
}

// Search has the subject hold a p99 of 10 ms up to 300,000 records a second, and the baseline up to 100,000.
func Search(t testing.TB) *Experiment {
	e := NewExperiment(t, manifest.Plain)
	e.Cells = []manifest.Cell{{ID: "load", Metric: manifest.Latency}}
	for i, best := range []float64{3e5, 1e5} {
		search := manifest.Search{Cell: "load", Target: e.Targets[i].ID, P99Microseconds: 10_000, Best: &best, Finished: true, Converged: true}
		search.Steps = []manifest.Step{{Folder: e.Keep(Run(1.5*best, time.Second))}}
		for _, share := range []float64{0.25, 0.5, 1.5, 1, 1.2} {
			r := Held(share*best, time.Duration(share*share*4e6))
			if share == 1.5 {
				r = Held(share*best, time.Second)
				r.Latency.Regime = result.Saturated
			}
			search.Steps = append(search.Steps, manifest.Step{Rate: share * best, Folder: e.Keep(r), Held: share <= 1})
		}
		e.Searches = append(e.Searches, search)
	}
	return e
}
