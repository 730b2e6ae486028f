package study

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/units"
)

// Outcome is what became of a plan, in this sitting and earlier ones.
type Outcome struct {
	Stored   bool // the folder holds a manifest, from which a report can be built
	Finished bool // nothing is left to resume
	// Problems name each run that failed, or whose audit found faults that its cell gives no reason for.
	Problems []string
}

func (s *session) outcome() Outcome {
	outcome := Outcome{Stored: true, Finished: !s.manifest.Unfinished("")}
	for _, run := range s.manifest.Runs {
		problem := run.Error
		if run.State == manifest.Done {
			if measured := s.stored(run.Folder); measured == nil {
				problem = "its result cannot be read"
			} else if !s.plan.cell(run.Cell).allows(measured) {
				problem = faultCounts(measured)
			}
		}
		if problem != "" {
			outcome.Problems = append(outcome.Problems, fmt.Sprintf("%s on %s, run %d: %s", run.Cell, run.Target, run.Repeat, problem))
		}
	}
	for _, search := range s.manifest.Searches {
		if search.Error != "" {
			outcome.Problems = append(outcome.Problems, fmt.Sprintf("the search of %s on %s: %s", search.Cell, search.Target, search.Error))
		}
	}
	return outcome
}

func (p *Plan) cell(id string) *Cell {
	return &p.cells[slices.IndexFunc(p.cells, func(cell Cell) bool { return cell.ID == id })]
}

// allows reports whether a run's audit is what its cell may give. Under faults,
// retries repeat and reorder records, and only acks=all promises to lose none.
func (c *Cell) allows(measured *result.Result) bool {
	audit := measured.Audit
	if len(c.Faults) == 0 {
		return audit.Clean
	}
	return !audit.Inexcusable() && (audit.Lost == 0 || measured.Workload.Acks != string(clientprops.AcksAll))
}

// figures says in a few words what a run measured.
func figures(cell *Cell, measured *result.Result) string {
	text := units.Rate(rateOf(measured)) + " records/s"
	if latency := measured.Latency.EndToEnd; latency != nil && measured.Latency.Regime != result.Saturated && measured.Drain == nil {
		text += ", p99 " + units.Microseconds(float64(latency.P99)) + " end to end"
	} else if cell.Metric == manifest.Latency && measured.Latency.Regime == result.Saturated {
		text += ", saturated"
	}
	if !measured.Audit.Clean || len(cell.Faults) > 0 {
		text += "; " + faultCounts(measured)
	}
	if !measured.Audit.Complete {
		text += "; the audit is incomplete"
	}
	return text
}

func faultCounts(measured *result.Result) string {
	audit := measured.Audit
	text := fmt.Sprintf("%s lost, %s duplicated, %s reordered, %s corrupt",
		units.Count(audit.Lost), units.Count(audit.Duplicated), units.Count(audit.Reordered), units.Count(audit.Corrupt))
	if audit.AbortedRead > 0 {
		text += ", " + units.Count(audit.AbortedRead) + " aborted and read"
	}
	return text
}
