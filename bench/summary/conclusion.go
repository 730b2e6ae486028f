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
	return fmt.Sprintf("%s had %s.", subject.Name(), and(parts))
}

func and(parts []string) string {
	last := len(parts) - 1
	if last == 0 {
		return parts[0]
	}
	return strings.Join(parts[:last], ", ") + " and " + parts[last]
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
	return "Latency runs that were saturated are left out, which flatters their broker: " + and(parts) + "."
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

// String writes a loss as "12 of 3,400,000", or "not tested".
func (l Loss) String() string {
	if l.Runs == 0 {
		return "not tested"
	}
	text := units.Count(l.Lost) + " of " + units.Count(l.OutOf)
	if l.Unaudited > 0 {
		text += " (" + units.Count(l.Unaudited) + " unaudited)"
	}
	return text
}

func (s *Summary) faults() string {
	var parts []string
	for _, target := range s.Manifest.Targets {
		var sum Loss
		for _, cell := range s.Cells {
			if group := cell.On(target.ID); group != nil && group.Loss != nil {
				sum.Add(*group.Loss)
			}
		}
		if sum.Runs > 0 {
			parts = append(parts, fmt.Sprintf("%s lost %s records", target.Name(), sum))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return "Under faults, " + and(parts) + "."
}

// acksLosses keeps each row of the decision table apart, since their promises differ.
func (s *Summary) acksLosses() string {
	var sentences []string
	for _, acks := range []string{"all", "1", "0"} {
		var rows []string
		for _, decision := range s.Decisions {
			if decision.Acks != acks || decision.Loss().Runs == 0 {
				continue
			}
			name := s.TargetName(decision.Target)
			if decision.WriteCaching == "true" {
				name += " with write.caching"
			}
			rows = append(rows, fmt.Sprintf("%s records on %s%s", decision.Loss(), name, decision.OnlyFault()))
		}
		if len(rows) > 0 {
			sentences = append(sentences, fmt.Sprintf("acks=%s lost %s", acks, and(rows)))
		}
	}
	if len(sentences) == 0 {
		return ""
	}
	return "With the leader killed or cut off, " + strings.Join(sentences, "; ") + "."
}

// acksCost sets acks=all against acks=1 where they differ most: on the most replicas, at the longest delay.
func (s *Summary) acksCost() string {
	var sentences []string
	for _, target := range s.Manifest.Targets {
		var strong, weak *SyncLatency
		var chosen Choice
		for _, all := range s.Decisions {
			for _, one := range s.Decisions {
				if all.Target != target.ID || one.Target != target.ID || all.Acks != "all" || one.Acks != "1" ||
					all.Replicas != one.Replicas || all.WriteCaching != one.WriteCaching {
					continue
				}
				for _, at := range all.Sync {
					if other := one.SyncAt(at.DelayMs); other != nil && (strong == nil || at.DelayMs > strong.DelayMs || all.Replicas > chosen.Replicas) {
						strong, weak, chosen = &at, other, all.Choice
					}
				}
			}
		}
		if strong == nil {
			continue
		}
		where := units.Plural(chosen.Replicas, "replica")
		if strong.DelayMs > 0 {
			where += fmt.Sprintf(" %g ms apart", strong.DelayMs)
		}
		if chosen.WriteCaching != "" {
			where += ", write.caching=" + chosen.WriteCaching
		}
		sentences = append(sentences, fmt.Sprintf("%s at acks=all against %s at acks=1 on %s (%s)",
			units.Microseconds(strong.P50), units.Microseconds(weak.P50), target.Name(), where))
	}
	if len(sentences) == 0 {
		return ""
	}
	return "The median sync send took " + strings.Join(sentences, ", and ") + "."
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
