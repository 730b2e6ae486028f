package claims

import (
	"fmt"

	"github.com/millrace/millrace/experiments/survey/semantics"
)

var groupsClaim = Claim{
	ID:   "groups",
	Text: "One group is a queue, several are publish and subscribe, and they do not disturb each other. More consumers than partitions causes duplicates.",
	Rule: "Not reproduced unless, on each broker, the members of one group all read and together get each record once, each of several groups gets each record once, " +
		"and a stalled or rebalancing neighbour costs a group no record and no partition. Conditional if such a neighbour raises its p99 outside the noise, " +
		"or if the last sentence fails because extra members cause no duplicates. Otherwise reproduced.",
	Judge: groupsJudge,
}

var (
	groupsCrowded = []string{semantics.Surplus, semantics.SurplusKIP848}
	groupsBeside  = []string{semantics.BesideStalled, semantics.BesideRebalances}
)

var groupsRequired = []semanticsPart{
	{"one group is a queue", func(b surveyed) bool {
		return b.once(semantics.Queue, semantics.NoSurplus, semantics.BesideSteady) && b.sum(semantics.Idle, semantics.Queue, semantics.NoSurplus) == 0
	}},
	{"each group gets every record once", func(b surveyed) bool { return b.once(semantics.Subscribers) }},
	{"a neighbour costs a group no record or partition", func(b surveyed) bool {
		provoked := b.sum(semantics.Unread, semantics.BesideStalled) > 0 && b.sum(semantics.Faults, semantics.BesideRebalances) > 0
		return provoked && b.once(groupsBeside...) && b.sum(semantics.Revoked, groupsBeside...) == 0
	}},
	{"extra members lose nothing", func(b surveyed) bool { return b.sum(semantics.Absent, groupsCrowded...) == 0 }},
}

var groupsLimits = []semanticsPart{
	{"the last part is false: extra consumers caused no duplicates", func(b surveyed) bool { return b.sum(semantics.Duplicated, groupsCrowded...) == 0 }},
	{"a rebalancing neighbour raised p99", func(b surveyed) bool {
		return aboveOne(b.over(semantics.BesideRebalances, semantics.BesideSteady, semantics.P99))
	}},
	{"a stalled neighbour raised p99", func(b surveyed) bool {
		return aboveOne(b.over(semantics.BesideStalled, semantics.BesideSteady, semantics.P99))
	}},
}

func groupsJudge(results *Results) (Finding, error) {
	e, err := semanticsOpen(results, "groups", semantics.Queue, semantics.Subscribers, semantics.NoSurplus, semantics.Surplus, semantics.SurplusKIP848,
		semantics.BesideSteady, semantics.BesideStalled, semantics.BesideRebalances)
	if err != nil {
		return Finding{}, err
	}
	reads := func(name string) string {
		return e.each(func(b surveyed) string {
			return Number(b.sum(semantics.Consumed, name) / b.sum(semantics.Sent, name))
		})
	}
	idle := e.each(func(b surveyed) string {
		return Number(b.sum(semantics.Idle, groupsCrowded...) / float64(len(b.of(semantics.Surplus))+len(b.of(semantics.SurplusKIP848))))
	})
	return e.judge(groupsRequired, groupsLimits, fmt.Sprintf(
		"Reads per record were %s with three consumers in one group, and %s in three groups. "+
			"When a group grew under load to %d members on %d partitions, classic or KIP-848, %s idled and %s records were repeated. "+
			"Beside a stalled or rebalancing group, another had %s partitions revoked and missed %s records. "+
			"Against a steady neighbour, a stalled one multiplied its end-to-end p99 by %s; a rebalancing one by %s. Clients shared the broker's cores.",
		reads(semantics.Queue), reads(semantics.Subscribers),
		semantics.Partitions+semantics.ExtraMembers, semantics.Partitions, idle, e.count(semantics.Duplicated, groupsCrowded...),
		e.count(semantics.Revoked, groupsBeside...), e.count(semantics.Absent, groupsBeside...),
		e.ratios(semantics.BesideStalled, semantics.BesideSteady, semantics.P99), e.ratios(semantics.BesideRebalances, semantics.BesideSteady, semantics.P99))), nil
}
