package claims

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/experiments/survey/semantics"
)

var deliveryClaim = Claim{
	ID: "delivery",
	Text: "Commit before processing gives at most once, commit after gives at least once; auto-commit repeats messages after a rebalance. " +
		"Producer retries give at least once, and async sending at most once. A group handles each message only once.",
	Rule: "Not reproduced unless, on each broker, the controls lose and repeat nothing; deaths lose and never repeat when the commit is first; deaths lose nothing when it is last; " +
		"auto-commit repeats after a join or a death; cut connections lose nothing with retries and repeat nothing without; and transactions and idempotence neither lose nor repeat. " +
		"Conditional if a group without transactions, or an async producer with retries, repeats records, or if auto-commit repeats none after a mere join. Otherwise reproduced.",
	Judge: deliveryJudge,
}

var (
	deliveryControls = []string{semantics.CommitFirstRestarts, semantics.CommitLastRestarts, semantics.AutoCommitSteady, semantics.UncutRetries, semantics.UncutOneTry}
	deliveryProvoked = []string{
		semantics.CommitFirstDies, semantics.CommitLastDies, semantics.TransactionDies, semantics.AutoCommitJoin, semantics.AutoCommitDeath,
		semantics.CutRetries, semantics.CutIdempotent, semantics.CutOneTry,
	}
)

// deliveryNever tests that a case had faults, and that they left some counts at zero.
func deliveryNever(name string, quantities ...string) func(surveyed) bool {
	return func(b surveyed) bool {
		return b.sum(semantics.Faults, name) > 0 && !slices.ContainsFunc(quantities, func(quantity string) bool { return b.sum(quantity, name) > 0 })
	}
}

var deliveryRequired = []semanticsPart{
	{"each record arrives once without faults", func(b surveyed) bool { return b.once(deliveryControls...) }},
	{"committing first can lose records", func(b surveyed) bool { return b.sum(semantics.Absent, semantics.CommitFirstDies) > 0 }},
	{"committing first never repeats", deliveryNever(semantics.CommitFirstDies, semantics.Duplicated)},
	{"committing last never loses", deliveryNever(semantics.CommitLastDies, semantics.Absent)},
	{"transactions handle each record once", deliveryNever(semantics.TransactionDies, semantics.Absent, semantics.Duplicated)},
	{"auto-commit repeats after a rebalance", func(b surveyed) bool {
		return b.sum(semantics.Duplicated, semantics.AutoCommitJoin, semantics.AutoCommitDeath) > 0
	}},
	{"retries lose nothing", deliveryNever(semantics.CutRetries, semantics.Absent)},
	{"idempotence stores each record once", deliveryNever(semantics.CutIdempotent, semantics.Absent, semantics.Duplicated)},
	{"sending without retries never repeats", deliveryNever(semantics.CutOneTry, semantics.Duplicated)},
}

var deliveryLimits = []semanticsPart{
	{"a group repeats messages without transactions", func(b surveyed) bool { return b.sum(semantics.Duplicated, semantics.CommitLastDies) > 0 }},
	{"async sending repeats them if it retries without idempotence", func(b surveyed) bool { return b.sum(semantics.Duplicated, semantics.CutRetries) > 0 }},
	{"auto-commit repeated only after a death", func(b surveyed) bool { return b.sum(semantics.Duplicated, semantics.AutoCommitJoin) == 0 }},
}

func deliveryJudge(results *Results) (Finding, error) {
	e, err := semanticsOpen(results, "delivery", slices.Concat(deliveryControls, deliveryProvoked)...)
	if err != nil {
		return Finding{}, err
	}
	fate := func(cases ...string) string {
		return e.each(func(b surveyed) string {
			return Count(b.sum(semantics.Absent, cases...)) + "/" + Count(b.sum(semantics.Duplicated, cases...))
		})
	}
	return e.judge(deliveryRequired, deliveryLimits, fmt.Sprintf(
		"Counts are records missing/repeated; they follow from the faults injected, and rank no broker. "+
			"A consumer died %s times between its two steps: committing first gave %s, committing last %s, and one transaction for both %s. "+
			"Auto-commit gave %s when a member joined and %s when one died. "+
			"A proxy dropped an async producer's requests and responses: retries gave %s, idempotent retries %s, and no retries %s. The controls, without faults, gave %s.",
		e.count(semantics.Faults, semantics.CommitFirstDies), fate(semantics.CommitFirstDies), fate(semantics.CommitLastDies), fate(semantics.TransactionDies),
		fate(semantics.AutoCommitJoin), fate(semantics.AutoCommitDeath),
		fate(semantics.CutRetries), fate(semantics.CutIdempotent), fate(semantics.CutOneTry), fate(deliveryControls...))), nil
}
