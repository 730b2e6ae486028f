package claims

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/units"
)

var inSyncClaim = Claim{
	ID:   "in-sync",
	Text: "A lagging follower leaves the ISR; a commit waits for all of the ISR; a committed message may exist only in memory.",
	Rule: "Three parts, on each broker, with min.insync.replicas=2 for the first two. In every run a paused follower leaves the ISR within twice replica.lag.time.max.ms. " +
		"In every run a record sent early in the pause waits over half as long as the follower stays in the ISR. " +
		"Without flushes, a power cut on all replicas loses a record acknowledged at acks=all. Reproduced if all hold everywhere, not reproduced if none does.",
	Judge: inSyncJudge,
}

const inSyncPaused = "follower-paused"

func inSyncLeft(run observation.Run) bool {
	left, did := run.Values["left_isr"]
	return did && left <= 2*run.Values["lag_limit"]
}

func inSyncWaited(run observation.Run) bool {
	stayed, left := run.Values["left_isr"]
	if !left {
		stayed = run.Values["paused"]
	}
	return run.Values["commit_wait"] > stayed/2
}

func inSyncAlways(runs observation.Runs, holds func(observation.Run) bool) bool {
	return len(runs) > 0 && !slices.ContainsFunc(runs, func(run observation.Run) bool { return !holds(run) })
}

func inSyncJudge(results *Results) (Finding, error) {
	set, brokers, err := replicatedSurvey(results, "failover", inSyncPaused)
	if err != nil {
		return Finding{}, err
	}
	leaves := brokers.where(func(b contestant) bool { return inSyncAlways(b.runs(set, inSyncPaused), inSyncLeft) })
	waits := brokers.where(func(b contestant) bool { return inSyncAlways(b.runs(set, inSyncPaused), inSyncWaited) })
	median := func(quantity string) func(contestant) string {
		return func(b contestant) string {
			if runs := b.runs(set, inSyncPaused); len(runs.Samples(quantity)) == len(runs) {
				return units.Microseconds(medianOf(runs, quantity))
			}
			return "longer than the pause, at worst,"
		}
	}
	text := fmt.Sprintf("With replica.lag.time.max.ms lowered to %s, a paused follower stayed in the ISR for %s. Meanwhile a write at acks=all, with min.insync.replicas=2, waited %s.",
		units.Microseconds(brokers[0].runs(set, inSyncPaused)[0].Values["lag_limit"]), brokers.each(median("left_isr")), brokers.each(median("commit_wait")))
	if slices.Contains(brokers, millrace) && !slices.Contains(waits, millrace) {
		text += " Millrace commits on a majority"
		if inSyncAlways(millrace.runs(set, inSyncPaused+"-min-3"), inSyncWaited) {
			text += "; with min.insync.replicas=3 the follower held it up"
		}
		text += "."
	}
	text += replicatedGaps(set, inSyncPaused, brokers)
	finding := Finding{
		Summary:  fmt.Sprintf("A paused follower left the ISR on %s. Commits waited for it on %s.", leaves, waits),
		Evidence: []string{"results/failover"},
	}

	const cut, control = "power-acks-all-cached", "kill-acks-all-cached"
	power, cutOff, err := replicatedSurvey(results, "power-loss", cut)
	if errors.Is(err, ErrNotMeasured) {
		finding.Verdict, finding.Summary = brokers.verdict(leaves, waits, nil), finding.Summary+" Power loss was not measured."
		finding.Text = []string{text + " Power loss was not measured."}
		return finding, nil
	} else if err != nil {
		return Finding{}, err
	}
	forgets := cutOff.where(func(b contestant) bool {
		return slices.Contains(brokers, b) && sumOf(b.runs(power, cut), "lost") > 0
	})
	text += " When all three replicas lost power, with no flush awaited, the committed records lost were " +
		cutOff.each(func(b contestant) string { return replicatedLoss(b.runs(power, cut)) }) + "."
	if killed := cutOff.where(func(b contestant) bool { return len(b.runs(power, control)) > 0 }); len(killed) > 0 {
		text += " Killing all three, which spares the page cache, lost " +
			killed.each(func(b contestant) string { return Count(sumOf(b.runs(power, control), "lost")) }) + "."
	}
	if slices.Contains(forgets, kafka) {
		text += " Kafka counts on replicas not losing power together, and leaves writing to the kernel"
		if age := medianOf(kafka.runs(power, cut), "writeback_age"); age > 0 {
			text += fmt.Sprintf(", which here waits %s s", Number(age))
		}
		text += ", so runs of seconds overstate its share."
	}
	finding.Verdict = brokers.verdict(leaves, waits, forgets)
	finding.Summary += fmt.Sprintf(" Without flushes, power loss took committed records on %s.", forgets)
	finding.Text, finding.Evidence = []string{text + replicatedGaps(power, cut, cutOff)}, append(finding.Evidence, "results/power-loss")
	return finding, nil
}
