package summary

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/units"
)

func (s *Summary) pooledThroughput() string {
	pooled := s.Ratios.Throughput
	if pooled.Ratio == nil {
		return ""
	}
	subject, baseline, _ := s.Sides()
	noise := "95% interval " + Interval(pooled.Ratio)
	switch {
	case pooled.Low == nil:
		noise = "too few runs to tell from noise"
	case !pooled.Ratio.ExcludesOne():
		noise += ", so within the noise"
	}
	over := "in one load"
	if pooled.Cells > 1 {
		over = fmt.Sprintf("on average over %d loads", pooled.Cells)
	}
	text := fmt.Sprintf("%s moved %s as many records a second as %s, %s (%s)", subject.Name(), Times(*pooled.Geomean), baseline.Name(), over, noise)
	if beside := s.Ratios.Beside; beside.Ratio != nil {
		text += fmt.Sprintf(", and %s through an ordinary client", Times(*beside.Geomean))
		if beside.Cells != pooled.Cells {
			text += " (in " + units.Plural(beside.Cells, "load") + ")"
		}
	}
	return text + "."
}

func (s *Summary) pooledCosts() string {
	var parts []string
	for _, cost := range []struct {
		pooled Pooled
		name   string
	}{{s.Ratios.P99, "p99 latency at the same rate"}, {s.Ratios.BrokerCPU, "CPU a record"}, {s.Ratios.Memory, "memory"}} {
		if ratio := cost.pooled.Ratio; ratio != nil {
			text := Times(ratio.Value) + " the " + cost.name
			if ratio.Low != nil && !ratio.ExcludesOne() {
				text += " (within the noise)"
			}
			parts = append(parts, text)
		}
	}
	if len(parts) == 0 {
		return ""
	}
	subject, _, _ := s.Sides()
	return fmt.Sprintf("%s had %s.", subject.Name(), units.List(parts))
}

// losses names the cells in which the subject is worse, worst first, and those in which it gave no figure.
// With unsettled it goes on to those in which it is behind by less than can be told from noise.
func (s *Summary) losses(unsettled bool) string {
	subject, baseline, _ := s.Sides()
	type loss struct {
		text    string
		size    float64
		verdict Verdict
	}
	var losses []loss
	var compared bool
	for _, cell := range s.Cells {
		for _, figure := range cell.Figures() {
			c := cell.Comparison(figure)
			if compared = compared || c != nil && c.Ratio != nil; c != nil && c.Behind() {
				losses = append(losses, loss{fmt.Sprintf("%s (%s %s)", s.Label(cell), Times(c.Value), figure.Name()), max(c.Value, 1/c.Value), c.Verdict})
			}
		}
	}
	slices.SortStableFunc(losses, func(a, b loss) int { return cmp.Compare(b.size, a.size) })
	var worse, behind, beside, sentences []string
	for _, one := range losses {
		switch {
		case one.verdict == Worse:
			worse = append(worse, one.text)
		case !unsettled:
		case one.verdict == "":
			beside = append(beside, one.text)
		default:
			behind = append(behind, one.text)
		}
	}
	say := func(items []string, opening string) {
		if len(items) > 0 {
			sentences = append(sentences, subject.Name()+opening+List(items)+".")
		}
	}
	say(worse, " loses in: ")
	say(s.failures(subject.ID, baseline.ID), " gave no figure that counts in: ")
	say(worstOf(behind), " is behind, though not shown to be beyond the noise, in: ")
	say(worstOf(beside), " is behind, outside the headline, in: ")
	if unsettled && compared && len(sentences) == 0 {
		sentences = []string{subject.Name() + " is behind in no load that was compared."}
	}
	if failures := s.failures(baseline.ID, subject.ID); len(failures) > 0 {
		sentences = append(sentences, baseline.Name()+" gave no figure that counts in: "+List(failures)+".")
	}
	return strings.Join(sentences, " ")
}

// worstOf shortens a list that is in order, worst first.
func worstOf(items []string) []string {
	if len(items) <= 2 {
		return items
	}
	return []string{fmt.Sprintf("%s, and by less in %d more", items[0], len(items)-1)}
}

// failures names the cells in which a target ran and has no counted run, while the other has.
func (s *Summary) failures(target, other string) (cells []string) {
	for _, cell := range s.Cells {
		own, others := cell.On(target), cell.On(other)
		if own != nil && others != nil && own.Counted == 0 && others.Counted > 0 && own.Runs[0].Outcome != NotRun {
			cells = append(cells, fmt.Sprintf("%s (%s)", s.Label(cell), own.Runs[0].Outcome))
		}
	}
	return cells
}

func (s *Summary) tally() string {
	verdicts, tested := map[Verdict]int{}, 0
	for _, cell := range s.Cells {
		for _, c := range cell.Comparisons {
			if c.Verdict != "" && c.Ratio != nil {
				verdicts[c.Verdict]++
				tested++
			}
		}
	}
	subject, baseline, _ := s.Sides()
	switch {
	case tested == 0:
		return s.extremes()
	case verdicts[Unknown] == tested:
		return fmt.Sprintf("There are too few runs to tell %s from %s. %s", subject.Name(), baseline.Name(), s.extremes())
	case verdicts[Better]+verdicts[Worse] == 0:
		return fmt.Sprintf("No difference between %s and %s was shown in %s.", subject.Name(), baseline.Name(), units.Plural(tested, "figure"))
	}
	return fmt.Sprintf("Against %s, %s is better in %d of %s and worse in %d.", baseline.Name(), subject.Name(), verdicts[Better], units.Plural(tested, "figure"), verdicts[Worse])
}
