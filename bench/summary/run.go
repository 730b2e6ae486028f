package summary

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/units"
)

// Outcome is what became of a run.
type Outcome string

// The outcomes. Only a Sound run counts towards its cell's figures.
const (
	Sound     Outcome = "counted"
	NotRun    Outcome = "not run" // pending or skipped
	Failed    Outcome = "failed"  // or interrupted
	Unclean   Outcome = "unclean" // the audit found faults that the cell does not expect
	Saturated Outcome = "saturated"
)

// Run is one repeat. NewGroup fills in its Outcome, Counted and Remarks.
type Run struct {
	Folder  string  `json:"folder"`
	Repeat  int     `json:"repeat"`
	Order   int     `json:"order,omitempty"`
	Outcome Outcome `json:"outcome"`
	Counted bool    `json:"counted"`
	// Remarks say why the run is not counted, or what qualifies its figures.
	Remarks []string `json:"remarks,omitempty"`

	State  manifest.State `json:"-"`
	Error  string         `json:"-"`
	Result *result.Result `json:"-"` // nil if it left none
}

func (run *Run) hasEvents() bool { return run.Result != nil && len(run.Result.Events) > 0 }

func (run *Run) judge(cell manifest.Cell) {
	var reason string
	run.Outcome, reason = run.outcome(cell)
	run.Counted, run.Remarks = run.Outcome == Sound, nil
	remark := func(when bool, format string, args ...any) {
		if when {
			run.Remarks = append(run.Remarks, fmt.Sprintf(format, args...))
		}
	}
	remark(reason != "", "%s", reason)
	r := run.Result
	if r == nil {
		return
	}
	// What a fault cell lost is its figure, and needs no remark.
	remark(!r.Audit.Clean && (!run.Counted || !run.hasEvents()), "the audit found %s lost, %s duplicated, %s reordered and %s corrupt",
		units.Count(r.Audit.Lost), units.Count(r.Audit.Duplicated), units.Count(r.Audit.Reordered), units.Count(r.Audit.Corrupt))
	remark(r.Audit.AbortedRead > 0, "%s records of aborted transactions were read", units.Count(r.Audit.AbortedRead))
	if !run.Counted {
		return
	}
	remark(r.Audit.Unaudited > 0, "%s records are unaudited", units.Count(r.Audit.Unaudited))
	remark(r.Audit.Inexact, "the audit's counts are not exact")
	remark(r.Latency.Clock.Warning() != "", "%s", strings.TrimSuffix(r.Latency.Clock.Warning(), "."))
	remark(r.Limit != nil && strings.Contains(r.Limit.Name, "(other work"), "other work took most of the machine's CPU")
	remark(r.Build.Race, "the build has the race detector")
	if !run.hasEvents() {
		remark(r.Audit.Failed > 0, "the client gave up on %s records", units.Count(r.Audit.Failed))
		remark(r.Drain == nil && r.Consume.KeptUp != nil && !*r.Consume.KeptUp, "the consumers fell behind, so its rate is theirs")
		remark(r.Workload.Rate > 0 && r.Latency.Regime == result.Saturated, "the rate was not held, so its latency is queueing")
		remark(r.Replication.Elections != nil && *r.Replication.Elections > 0, "leaders were elected during it")
	}
}

func (run *Run) outcome(cell manifest.Cell) (_ Outcome, reason string) {
	r := run.Result
	switch {
	case run.State == manifest.Pending || run.State == manifest.Skipped:
		return NotRun, run.Error
	case r == nil || run.State == manifest.Failed && r.Status == result.Completed:
		return Failed, cmp.Or(run.Error, "it left no result")
	case r.Status != result.Completed:
		return Failed, cmp.Or(r.Error, run.Error, string(r.Status))
	}
	if i := slices.IndexFunc(r.Events, func(event result.Event) bool { return event.Error != "" }); i >= 0 {
		return Failed, fmt.Sprintf("the event %q failed: %s", r.Events[i].Name, r.Events[i].Error)
	}
	audit := r.Audit
	// A fault may cost records, and acks=0 promises none. Nothing excuses damage, or an aborted record that is read.
	excused := !audit.Inexcusable() && (run.hasEvents() || r.Workload.Acks == "0" && audit.Duplicated+audit.Reordered == 0)
	switch figures := FiguresOf(cell.Metric, r); {
	case cell.Fault != "" && !run.hasEvents():
		return Failed, "the fault was never applied"
	case !audit.Clean && !excused:
		return Unclean, ""
	case cell.Metric == manifest.Latency && r.Latency.Regime == result.Saturated && r.Workload.Rate > 0:
		return Saturated, fmt.Sprintf("the rate of %s records/s was not held, so its latency is queueing", units.Rate(r.Workload.Rate))
	case cell.Metric == manifest.Latency && r.Latency.Regime == result.Saturated:
		return Saturated, "it ran flat out, so its latency is queueing"
	case len(figures) > 0 && figures[0].Of(r) <= 0:
		return Failed, cmp.Or(r.Latency.Clock.Warning(), figures[0].Name()+" in its window: none")
	}
	return Sound, ""
}
