package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/bench/plots"
	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
)

// sweepSections has every cell's rate and costs, with a note for each sweep.
func (e experiment) sweepSections() []Section {
	if len(e.Sweeps) == 0 {
		return nil
	}
	table := Table{Header: []string{"Cell", "Target", "Records/s", "Of the disk-and-loopback ceiling", "Broker CPU a record", "Peak memory"}, TextColumns: 2}
	for _, cell := range e.Cells {
		for _, group := range cell.Groups {
			share := none
			if median := group.ShareOf(ceilings.DiskAndLoopback); median != nil {
				share = fmt.Sprintf("%.0f%%", 100*median.Median)
			}
			table.add(group.Counted == 0, e.Label(cell), e.TargetName(group.Target), Quote(group, rateOf(group)), share, Quote(group, summary.BrokerCPU), Quote(group, summary.Memory))
		}
	}
	var notes []string
	for _, sweep := range e.Sweeps {
		for _, target := range e.Manifest.Targets {
			if steps := overFirst(sweep, target.ID); steps != "" {
				notes = append(notes, fmt.Sprintf("%s, on %s: against %s %s, %s is %s.", sweepName(sweep), target.Name(), sweep.Factor, sweep.Levels[0], sweep.Figure.Name(), steps))
			}
		}
	}
	return []Section{{Heading: "Rates, and what more costs", Table: capped(table, cellsFile), Notes: notes}}
}

func sweepName(sweep summary.Sweep) string { return cmp.Or(sweep.Title, "The load") }

// overFirst gives each level's ratio to the first, as the median and range of a target's lines.
func overFirst(sweep summary.Sweep, target string) string {
	var steps []string
	for level := 1; level < len(sweep.Levels); level++ {
		var ratios []float64
		least, most := 0.0, 0.0
		for _, line := range sweep.Lines {
			if ratio := line.OverFirst(level); line.Target == target && ratio > 0 {
				ratios, least, most = append(ratios, ratio), min(cmp.Or(least, ratio), ratio), max(most, ratio)
			}
		}
		if len(ratios) == 0 {
			continue
		}
		step := summary.Times(stats.MedianOf(ratios).Median) + " at " + sweep.Levels[level]
		if len(ratios) > 1 {
			step += fmt.Sprintf(" (the median of %d, from %s to %s)", len(ratios), summary.Times(least), summary.Times(most))
		}
		steps = append(steps, step)
	}
	return strings.Join(steps, "; ")
}

// sweepFigures draws the sweeps of one figure.
func (e experiment) sweepFigures(figure summary.Figure) (figures []*plots.Figure) {
	const maxLines, maxLevels = 12, 20
	axis, label := "Records a second", units.Short
	if figure == summary.BrokerCPU {
		axis, label = "Broker CPU a record", figure.Format
	}
	for _, sweep := range e.Sweeps {
		if sweep.Figure != figure || len(sweep.Lines) > maxLines || len(sweep.Levels) > maxLevels {
			continue
		}
		var lines []plots.SweepLine
		for _, line := range sweep.Lines {
			name := e.TargetName(line.Target)
			for _, other := range line.Others {
				name += ", " + other.Name + " " + other.Value
			}
			lines = append(lines, plots.SweepLine{Name: name, Values: line.Values})
		}
		figures = append(figures, plots.Sweep(sweepName(sweep)+", by "+sweep.Factor, e.captions(), sweep.Factor, sweep.Levels, axis, label, lines...))
	}
	return figures
}
