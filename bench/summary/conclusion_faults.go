package summary

import (
	"fmt"
	"strings"

	"github.com/millrace/millrace/bench/units"
)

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
	return "Under faults, " + units.List(parts) + "."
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
			sentences = append(sentences, fmt.Sprintf("acks=%s lost %s", acks, units.List(rows)))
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
