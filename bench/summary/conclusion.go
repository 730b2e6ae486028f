package summary

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/units"
)

// conclude says what the experiment shows, the main finding first, and against the subject as readily as for it.
func (s *Summary) conclude() []string {
	var sentences []string
	switch {
	case s.Ratios != nil:
		sentences = []string{s.pooledThroughput(), s.losses(true), s.pooledCosts()}
	case s.Kind == manifest.Acks:
		sentences = []string{s.acksLosses(), s.acksCost()}
	default:
		sentences = []string{s.tally(), s.losses(false), s.faults()}
	}
	sentences = slices.DeleteFunc(append(sentences, s.searchAnswers()), func(sentence string) bool { return sentence == "" })
	if len(sentences) == 0 {
		sentences = []string{cmp.Or(s.extremes(), "There is no conclusion: no run gave a figure that counts.")}
	}
	sentences = slices.DeleteFunc(append(sentences, s.saturated(), s.unsettled()), func(sentence string) bool { return sentence == "" })
	switch {
	case s.Quick && s.Partial:
		sentences[0] = "From a quick and partial run: " + sentences[0]
	case s.Quick:
		sentences[0] = "From a quick run: " + sentences[0]
	case s.Partial:
		sentences[0] = "From a partial experiment: " + sentences[0]
	}
	return sentences
}

// saturated says whose latency runs were dropped, since what is left flatters that target.
func (s *Summary) saturated() string {
	var parts []string
	for _, target := range s.Manifest.Targets {
		var cells []string
		for _, cell := range s.Cells {
			group := cell.On(target.ID)
			if group == nil {
				continue
			}
			if dropped := slices.DeleteFunc(slices.Clone(group.Runs), func(run *Run) bool { return run.Outcome != Saturated }); len(dropped) > 0 {
				cells = append(cells, fmt.Sprintf("%d of %d in %s", len(dropped), len(group.Runs), cell.ID))
			}
		}
		if len(cells) > 0 {
			parts = append(parts, fmt.Sprintf("%s's (%s)", target.Name(), List(cells)))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return "Latency runs that were saturated are left out, which flatters their broker: " + units.List(parts) + "."
}

// extremes gives the range of each figure that cells are run for. It ranks, and calls no difference.
func (s *Summary) extremes() string {
	var sentences []string
	for _, figure := range []Figure{Throughput, Drain, P99, ProduceP99} {
		var least, most float64
		var leastWhere, mostWhere string
		for _, cell := range s.Cells {
			for _, group := range cell.Groups {
				value, where := group.Value(figure), s.Label(cell)+" on "+s.TargetName(group.Target)
				if value <= 0 || !slices.Contains(cell.Figures(), figure) {
					continue
				}
				if least == 0 || value < least {
					least, leastWhere = value, where
				}
				if value > most {
					most, mostWhere = value, where
				}
			}
		}
		switch {
		case most == 0:
		case leastWhere == mostWhere:
			sentences = append(sentences, fmt.Sprintf("Measured %s: %s (%s).", figure.Name(), figure.Format(most), mostWhere))
		default:
			sentences = append(sentences, fmt.Sprintf("Measured %s ranged from %s (%s) to %s (%s).",
				figure.Name(), figure.Format(least), leastWhere, figure.Format(most), mostWhere))
		}
	}
	return strings.Join(sentences, " ")
}

func (s *Summary) searchAnswers() string {
	var parts []string
	for _, search := range s.Searches {
		who := s.TargetName(search.Target)
		if len(s.Cells) > 1 {
			who += " (" + s.Label(s.Cell(search.Cell)) + ")"
		}
		goal := search.Goal()
		text := fmt.Sprintf("%s kept %s at no rate that was tried", who, goal)
		if search.Best != nil {
			text = fmt.Sprintf("%s kept %s up to %s records a second", who, goal, units.Rate(*search.Best))
		}
		switch {
		case len(search.Steps) == 0:
			continue
		case search.MissedBelow():
			text += ", but missed it at a lower rate"
		case search.Best != nil && !search.Converged:
			text += ", and its limit may be higher"
		}
		parts = append(parts, text)
	}
	if len(parts) == 0 {
		return ""
	}
	return List(parts) + "."
}
