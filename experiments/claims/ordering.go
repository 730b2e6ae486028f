package claims

import (
	"fmt"

	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/experiments/survey/semantics"
)

var orderingClaim = Claim{
	ID:   "ordering",
	Text: "Order holds in a partition, not across them; a key stays in one partition; one request in flight keeps order under retries, at a cost.",
	Rule: "Not reproduced unless, on each broker, no record is missing or out of order within a partition, some are out of order across partitions, no key is split, " +
		"and refused requests reorder records with five in flight but not with one or with idempotence. Conditional if adding partitions splits keys, or if five in flight " +
		"are not faster than one, outside the noise, both over loopback and with a delay. Otherwise reproduced.",
	Judge: orderingJudge,
}

var orderingRequired = []semanticsPart{
	{"a partition keeps its records in order", func(b surveyed) bool {
		controls := []string{semantics.OnePartition, semantics.ManyPartitions, semantics.Keys, semantics.UnrefusedFive}
		return b.once(controls...) && b.sum(semantics.Reordered, controls...)+b.sum(semantics.Overtaken, semantics.OnePartition) == 0
	}},
	{"order is lost across partitions", func(b surveyed) bool { return b.sum(semantics.Overtaken, semantics.ManyPartitions) > 0 }},
	{"a key stays in one partition", func(b surveyed) bool { return b.sum(semantics.KeysSplit, semantics.Keys) == 0 }},
	{"retries reorder five requests in flight", func(b surveyed) bool { return b.sum(semantics.Reordered, semantics.RefusedFive) > 0 }},
	{"one request in flight keeps order", orderingSurvives(semantics.RefusedOne)},
	{"idempotence keeps order", orderingSurvives(semantics.RefusedIdempotent)},
}

func orderingSurvives(name string) func(surveyed) bool {
	return func(b surveyed) bool {
		return b.sum(semantics.Faults, name) > 0 && b.once(name) && b.sum(semantics.Reordered, name) == 0
	}
}

var orderingLimits = []semanticsPart{
	{"adding partitions moves keys", func(b surveyed) bool { return b.sum(semantics.KeysSplit, semantics.KeysGrown) > 0 }},
	{"one request in flight had no clear cost over loopback", func(b surveyed) bool {
		return !aboveOne(b.over(semantics.NearFive, semantics.NearOne, semantics.Rate))
	}},
	{"one in flight had no clear cost with a delay", func(b surveyed) bool {
		return !aboveOne(b.over(semantics.FarFive, semantics.FarOne, semantics.Rate))
	}},
}

func orderingJudge(results *Results) (Finding, error) {
	e, err := semanticsOpen(results, "ordering", semantics.OnePartition, semantics.ManyPartitions, semantics.Keys, semantics.KeysGrown,
		semantics.UnrefusedFive, semantics.RefusedFive, semantics.RefusedOne, semantics.RefusedIdempotent,
		semantics.NearOne, semantics.NearFive, semantics.FarOne, semantics.FarFive)
	if err != nil {
		return Finding{}, err
	}
	split := func(name string) string {
		return e.each(func(b surveyed) string {
			return Number(100*b.sum(semantics.KeysSplit, name)/b.sum(semantics.KeysSent, name)) + "%"
		})
	}
	return e.judge(orderingRequired, orderingLimits, fmt.Sprintf(
		"Of %s records, %s were read out of order within a partition and %s across %d partitions. Of the keys, %s changed partition, and %s when the topic grew to %d. "+
			"With a proxy refusing requests, retries reordered %s records with five in flight, %s with one, and %s with idempotence. "+
			"Over loopback, in %d KiB batches, throughput with five over that with one was %s. With a %s round trip it was %s.",
		e.count(semantics.Sent, semantics.ManyPartitions), e.count(semantics.Reordered, semantics.ManyPartitions),
		e.count(semantics.Overtaken, semantics.ManyPartitions), semantics.Partitions, split(semantics.Keys), split(semantics.KeysGrown), semantics.GrownPartitions,
		e.count(semantics.Reordered, semantics.RefusedFive), e.count(semantics.Reordered, semantics.RefusedOne), e.count(semantics.Reordered, semantics.RefusedIdempotent),
		semantics.FlightBatchBytes>>10, e.ratios(semantics.NearFive, semantics.NearOne, semantics.Rate),
		units.Microseconds(float64(semantics.FarRoundTrip.Microseconds())), e.ratios(semantics.FarFive, semantics.FarOne, semantics.Rate))), nil
}
