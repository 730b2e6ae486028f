package summary

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/units"
)

// Unsteady is a cell in which a target's rate was not shown to have settled.
type Unsteady struct {
	Cell   string `json:"cell"`
	Target string `json:"target"`
	Why    string `json:"why"`
}

const (
	// lateRise is how far above its best warming run a target may be measured.
	// A slow rise looks steady from one short run to the next.
	lateRise = 1.1
	// Repeats are still rising if there are risingRuns or more, each is faster than
	// the one before, and the last is this far above the first.
	risingRuns, repeatRise = 4, 1.15
	// maxUnsteadyListed is the most cells that the conclusion names for one target.
	maxUnsteadyListed = 12
)

// unsteady has one entry for each cell and target, in the order of the cells.
func (s *Summary) unsteady() (all []Unsteady) {
	if s.Quick {
		return nil
	}
	for _, cell := range s.Cells {
		for _, group := range cell.Groups {
			if why := s.whyUnsteady(cell, group); why != "" {
				all = append(all, Unsteady{cell.ID, group.Target, why})
			}
		}
	}
	return all
}

func (s *Summary) whyUnsteady(cell *Cell, group *Group) string {
	for _, warmup := range s.Manifest.Warmups {
		if warmup.Cell != cell.ID || warmup.Target != group.Target {
			continue
		}
		warmed, measured := stillWarming(warmup, group)
		switch {
		case warmup.Error != "":
			return "its warming failed"
		case measured > 0:
			return fmt.Sprintf("it was still getting faster: %s records/s at best while warming, then %s", units.Rate(warmed), units.Rate(measured))
		case len(warmup.Rates) > 1 && !warmup.Steady:
			return "its rate never became steady while warming"
		}
	}
	if cell.Metric != manifest.Throughput {
		return ""
	}
	if rates, _ := group.samples(Throughput); len(rates) >= risingRuns && slices.IsSorted(rates) && rates[len(rates)-1] > rates[0]*repeatRise {
		return fmt.Sprintf("each repeat was faster, from %s records/s to %s", units.Rate(rates[0]), units.Rate(rates[len(rates)-1]))
	}
	return ""
}

// stillWarming returns the best warming rate and the measured one, or zeros unless the second is well above.
// It judges the first cell after a cold start, and sync loads, which the most compiled code goes into.
func stillWarming(warmup manifest.Warmup, group *Group) (warmed, measured float64) {
	if len(warmup.Rates) < 2 && !warmup.Steady || len(warmup.Rates) == 0 || warmup.ColdStartSeconds == 0 && group.Latency.Regime != result.ClosedLoop {
		return 0, 0
	}
	if warmed, measured = slices.Max(warmup.Rates), group.Value(Throughput); measured > warmed*lateRise {
		return warmed, measured
	}
	return 0, 0
}

// unsettled is the conclusion's word on warming.
func (s *Summary) unsettled() string {
	var sentences []string
	for _, target := range s.Manifest.Targets {
		var cells, starts, parts []string
		for _, one := range s.Unsteady {
			if one.Target == target.ID {
				cells = append(cells, one.Cell)
			}
		}
		for _, warmup := range s.Manifest.Warmups {
			if warmup.Target == target.ID && warmup.ColdStartUnsteady && !s.Quick {
				starts = append(starts, warmup.Cell)
			}
		}
		if more := len(cells) - maxUnsteadyListed; more > 0 {
			cells = append(cells[:maxUnsteadyListed], fmt.Sprintf("%d more", more))
		}
		if len(cells) > 0 {
			parts = append(parts, "in "+units.List(cells))
		}
		if len(starts) > 0 {
			parts = append(parts, "at the end of its cold start before "+units.List(starts))
		}
		if len(parts) > 0 {
			sentences = append(sentences, fmt.Sprintf("The rate of %s was not steady %s, so its figures there may be too low.", target.Name(), strings.Join(parts, ", nor ")))
		}
	}
	return strings.Join(sentences, " ")
}
