package search

import (
	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
)

// Curve is the outcome of a search. Rates are records a second.
type Curve struct {
	TargetP99Microseconds int64   `json:"target_p99_us"` // 0 for none
	Latency               Latency `json:"latency"`
	// PeakRate is that of the flat-out run, if there was one. Its latency is queueing, so it is no point.
	PeakRate   *float64 `json:"peak_rate"`
	PeakFolder string   `json:"peak_folder,omitempty"`
	Runs       int      `json:"runs"`
	Finished   bool     `json:"finished"`
	// BestRate is the highest rate that held, or null if none did.
	BestRate *float64 `json:"best_rate"`
	// Converged says that a rate within the tolerance above BestRate did not
	// hold, or that BestRate is the highest that was allowed.
	Converged bool `json:"converged"`
	// MissedBelow says that some lower rate did not hold, so BestRate is not to be relied on.
	MissedBelow bool    `json:"missed_below"`
	Points      []Point `json:"points"` // by rising rate
}

// Point is one run at a fixed rate.
type Point struct {
	Rate     float64          `json:"rate"`     // asked for
	Achieved *float64         `json:"achieved"` // null if the run did not complete
	Latency  *latency.Summary `json:"latency_us"`
	// Saturated says that the rate was not sustained, so Latency is queueing.
	Saturated bool   `json:"saturated"`
	Held      bool   `json:"held"`
	Reason    string `json:"reason,omitempty"` // why it did not hold
	Order     int    `json:"order"`            // among the search's runs, from 1
	Folder    string `json:"folder,omitempty"`
}

// Fill writes the curve into a manifest's search, and leaves its cell, target and repeat.
func (c Curve) Fill(record *manifest.Search) {
	record.P99Microseconds, record.OfProduce = c.TargetP99Microseconds, c.Latency == Produce
	record.Best, record.Finished, record.Converged = c.BestRate, c.Finished, c.Converged
	record.Steps = make([]manifest.Step, c.Runs)
	if c.Runs > len(c.Points) {
		if record.Steps[0].Folder = c.PeakFolder; c.PeakRate == nil {
			record.Error = "the flat-out run that the search begins with failed"
		}
	}
	for _, point := range c.Points {
		record.Steps[point.Order-1] = manifest.Step{Rate: point.Rate, Folder: point.Folder, Held: point.Held, Reason: point.Reason}
	}
}

// judge counts a rate as held only if it was sustained, with a clean audit, within the target.
func judge(goal Goal, rate float64, measured *result.Result, folder string, order int) Point {
	point := Point{Rate: rate, Order: order, Folder: folder}
	if measured == nil || measured.Status != result.Completed {
		point.Reason = "the run failed"
		return point
	}
	point.Achieved, point.Latency = new(measured.Produce.RecordsPerSecond), measured.Latency.EndToEnd
	if goal.Latency == Produce {
		point.Latency = measured.Latency.Produce
	}
	point.Saturated = measured.Latency.Regime != result.FixedRate
	switch {
	case !measured.Audit.Clean:
		point.Reason = "the audit found faults"
	case point.Saturated:
		point.Reason = "the rate was not sustained"
	case goal.P99 == 0:
		point.Held = true
	case point.Latency == nil:
		point.Reason = "no " + string(goal.Latency) + " latency was measured"
	case point.Latency.P99 > goal.P99.Microseconds():
		point.Reason = "p99 is over the target"
	default:
		point.Held = true
	}
	return point
}
