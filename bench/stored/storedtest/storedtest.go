// Package storedtest makes up runs and experiments whose right answers are
// known, to test what reads them. Only tests import it.
//
// It is internal to Millrace and not offered as API.
package storedtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/machine"
	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stored"
)

// Run returns a sound flat-out run at a rate, whose 1,000 latencies spread from typical to twice that.
func Run(rate float64, typical time.Duration) *result.Result {
	r := &result.Result{
		SchemaVersion: result.SchemaVersion, Status: result.Completed, MeasuredSeconds: 4, StartedAt: time.Unix(1e9, 0).UTC(),
		Durability: "written on the only replica, without waiting for a flush",
		Produce:    result.Produce{RecordsPerSecond: rate, Basis: result.Acknowledged, RecordsPerBatch: 100},
		Latency:    result.Latency{Regime: result.Saturated, ProduceUntil: result.UntilAcknowledged},
		Audit:      audit.Report{Sent: 1000, Acknowledged: 1000, Consumed: 1000, Clean: true, Complete: true},
		Broker: result.Broker{
			Label: "made up", Brokers: 1, Loopback: true, PeakRSSBytes: new(int64(50 << 20)), CPU: &result.CPU{NanosecondsPerRecord: 1e9 / rate},
		},
		Client: result.Client{Driver: "raw", Properties: map[string]string{"linger.ms": "5"}},
		Workload: result.Workload{
			Producer: "async", Acks: "all", RecordSize: 100, Partitions: 6, Replicas: 1, Producers: 1, Consumers: 1, DurationSeconds: 4,
		},
		Machine: machine.Machine{CPU: "no real processor", Cores: 2, OS: "linux", Arch: "amd64"},
	}
	histogram := latency.New()
	for i := range 100 {
		histogram.RecordMany(typical+typical*time.Duration(i)/100, 10)
	}
	SetLatency(r, histogram)
	return r
}

// Held returns a run that held a fixed rate.
func Held(rate float64, typical time.Duration) *result.Result {
	r := Run(rate, typical)
	r.Workload.Rate, r.Latency.Regime = rate, result.FixedRate
	return r
}

// SetLatency makes a histogram both the produce and the end-to-end one of a run.
func SetLatency(r *result.Result, histogram *latency.Histogram) {
	r.Histograms = result.Histograms{Produce: histogram, EndToEnd: histogram, SendDelay: latency.New()}
	r.Latency.Produce, r.Latency.EndToEnd = histogram.Summary(), histogram.Summary()
}

// Lose makes a run's audit find records lost.
func Lose(r *result.Result, records int64) *result.Result {
	r.Audit.Lost, r.Audit.Clean = records, records == 0
	return r
}

// Store writes a run to a folder.
func Store(t testing.TB, dir string, r *result.Result) {
	t.Helper()
	if err := stored.WriteRun(dir, r); err != nil {
		t.Fatal(err)
	}
}

// The ids of an experiment's targets.
const (
	Subject  = "millrace"
	Baseline = "kafka"
)

// Experiment is a folder that is being filled.
type Experiment struct {
	manifest.Manifest
	Dir    string
	t      testing.TB
	random *rand.Rand
	kept   int
}

// NewExperiment starts one with a subject and a baseline.
func NewExperiment(t testing.TB, kind manifest.Kind) *Experiment {
	return &Experiment{Dir: t.TempDir(), t: t, random: rand.New(rand.NewPCG(1, 2)), Manifest: manifest.Manifest{
		Name: "made-up", Kind: kind, Targets: []manifest.Target{
			{ID: Subject, Title: "Millrace", Kind: result.KindMillrace, Side: manifest.Subject},
			{ID: Baseline, Title: "Kafka", Kind: result.KindKafka, Side: manifest.Baseline},
		},
	}}
}

// Noise returns a seeded factor near 1, with the given scatter.
func (e *Experiment) Noise(scatter float64) float64 {
	return math.Exp(scatter * e.random.NormFloat64())
}

// Keep stores a run that is no repeat of a cell, and returns its folder.
func (e *Experiment) Keep(r *result.Result) string {
	e.kept++
	folder := fmt.Sprintf("runs/%d", e.kept)
	Store(e.t, filepath.Join(e.Dir, folder), r)
	return folder
}

// Add runs a cell. measure is told whether the target is the subject, and
// counts repeats from 1. Where it returns nil, the run is pending.
func (e *Experiment) Add(cell manifest.Cell, repeats int, measure func(subject bool, repeat int) *result.Result) {
	e.Cells = append(e.Cells, cell)
	for repeat := 1; repeat <= repeats; repeat++ {
		for _, target := range e.Targets {
			run := manifest.Run{Cell: cell.ID, Target: target.ID, Repeat: repeat, Order: len(e.Runs) + 1, State: manifest.Pending}
			if r := measure(target.Side == manifest.Subject, repeat); r != nil {
				r.Broker.Kind, r.Broker.Brokers = target.Kind, max(cell.Brokers, 1)
				run.Folder, run.State = e.Keep(r), manifest.Done
			}
			e.Runs = append(e.Runs, run)
		}
	}
}

// AddRatio runs a throughput cell four times, with the subject faster by a ratio.
func (e *Experiment) AddRatio(cell manifest.Cell, ratio, scatter float64) {
	cell.Metric = manifest.Throughput
	e.Add(cell, 4, func(subject bool, _ int) *result.Result {
		rate := 1e6 * e.Noise(scatter)
		if subject {
			rate *= ratio
		}
		r := Run(rate, 20*time.Millisecond)
		if cell.Role == manifest.Beside {
			r.Client.Driver = "client"
		}
		return r
	})
}

// Save writes the manifest, and returns the folder.
func (e *Experiment) Save() string {
	e.t.Helper()
	if err := e.Write(e.Dir); err != nil {
		e.t.Fatal(err)
	}
	return e.Dir
}
