package summary

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/units"
)

// warn sets Partial and Warnings.
func (s *Summary) warn() {
	warn := func(when bool, format string, args ...any) {
		if when {
			s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
		}
	}
	warn(s.Quick, "Quick run: it shows that the experiment works, and its figures are not to be quoted.")

	var gaps []string
	if omitted := s.Manifest.Omitted; len(omitted) > 0 {
		gaps = append(gaps, units.Plural(len(omitted), "cell")+" not asked for")
	}
	for _, outcome := range []Outcome{NotRun, Failed, Unclean, Saturated} {
		if n := s.Outcomes[outcome]; n > 0 {
			gaps = append(gaps, fmt.Sprintf("%d of %d runs %s", n, len(s.Manifest.Runs), outcome))
		}
	}
	if slices.ContainsFunc(s.Searches, func(search Search) bool { return !search.Finished }) {
		gaps = append(gaps, "a search unfinished")
	}
	if slices.ContainsFunc(s.Heaps, func(heap Heap) bool { return !heap.Finished }) {
		gaps = append(gaps, "a heap search unfinished")
	}
	if s.Ratios != nil && len(s.Ratios.Throughput.Missing) > 0 {
		gaps = append(gaps, "no throughput ratio for "+List(s.Ratios.Throughput.Missing))
	}
	s.Partial = len(gaps) > 0
	warn(s.Partial, "Partial: %s. The figures come from the remaining runs.", strings.Join(gaps, ", "))

	var remarked, unsure int
	var unlike, mismatched, unjudged []string
	for _, cell := range s.Cells {
		for _, group := range cell.Groups {
			remarked += len(slices.DeleteFunc(group.counted(), func(run *Run) bool { return len(run.Remarks) == 0 }))
			for _, run := range group.Runs {
				if run.Result != nil && run.Result.Latency.Clock.Warning() != "" {
					unsure++
				}
			}
			if len(group.Unlike) > 0 {
				unlike = append(unlike, fmt.Sprintf("%s on %s (%s)", cell.ID, group.Target, List(group.Unlike)))
			}
		}
		if names := s.mismatches(cell); len(names) > 0 {
			mismatched = append(mismatched, fmt.Sprintf("%s (%s)", cell.ID, List(names)))
		}
	}
	for _, warmup := range s.Manifest.Warmups {
		if len(warmup.Rates) == 1 && !warmup.Steady && warmup.Error == "" && !s.Quick && !slices.Contains(unjudged, warmup.Cell) {
			unjudged = append(unjudged, warmup.Cell)
		}
	}
	for _, search := range s.Searches {
		for _, step := range search.Steps {
			if step.Result != nil && step.Result.Latency.Clock.Warning() != "" {
				unsure++
			}
		}
	}
	warn(unsure > 0, "End-to-end latency is uncertain or withheld in %s, because the hosts' clocks did not agree closely enough.", units.Plural(unsure, "run"))
	warn(remarked > 0, "Counted with a remark, such as consumers that fell behind: %s, listed in runs.csv.", units.Plural(remarked, "run"))
	warn(len(unlike) > 0, "Repeats ran under unlike conditions in %s.", List(unlike))
	warn(len(mismatched) > 0, "The two targets were given unlike loads in %s.", List(mismatched))
	warn(len(unjudged) > 0, "One warming run cannot show that a rate is steady, and %s had no more.", units.Plural(len(unjudged), "cell"))
	var reasons []string
	for _, one := range s.Unsteady {
		reasons = append(reasons, fmt.Sprintf("%s in %s (%s)", s.TargetName(one.Target), one.Cell, one.Why))
	}
	warn(len(reasons) > 0, "Not steady: %s.", List(reasons))
	for _, heap := range s.Heaps {
		warn(heap.Finished && !heap.Shrank(), "No smaller heap kept %s's rate in %s, so there is no memory ratio.",
			s.TargetName(heap.Target), heap.Cell)
	}
}

// mismatches names what differs between the loads of a versus cell. Topic settings differ by
// design, and so does the protocol if only one target was started with TLS.
func (s *Summary) mismatches(cell *Cell) (names []string) {
	subject, baseline, _ := s.Sides()
	over, under := cell.On(subject.ID), cell.On(baseline.ID)
	if s.Kind != manifest.Versus || over == nil || under == nil || over.Counted == 0 || under.Counted == 0 {
		return nil
	}
	for _, difference := range Differences(Conditions(over.Sample()), Conditions(under.Sample())) {
		if !difference.OfTopic() && (difference.Name != "security.protocol" || subject.TLS == baseline.TLS) {
			names = append(names, difference.Name)
		}
	}
	return names
}

// maxListed keeps a sentence readable. The tables have the rest.
const maxListed = 5

// List joins a few items with semicolons, and counts the rest.
func List(items []string) string {
	if len(items) > maxListed+1 {
		return fmt.Sprintf("%s; and %d more", strings.Join(items[:maxListed], "; "), len(items)-maxListed)
	}
	return strings.Join(items, "; ")
}
