package claims

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/units"
)

var failoverClaim = Claim{
	ID:   "failover",
	Text: "When a leader dies a follower takes over, and no committed message is lost.",
	Rule: "It holds on a broker if, in every run that kills or freezes a leader, writes at acks=all resume without it and no acknowledged record is lost or corrupt. " +
		"A run that fails counts against its broker. Reproduced if it holds on every broker measured, not reproduced if on none.",
	Judge: failoverJudge,
}

func failoverJudge(results *Results) (Finding, error) {
	const killed, frozen = "leader-killed", "leader-frozen"
	set, brokers, err := replicatedSurvey(results, "failover", killed)
	if err != nil {
		if set, _ := results.Survey("failover"); set != nil && len(failedRuns(set, killed)) > 0 {
			const summary = "Every run that killed a leader failed."
			return Finding{Verdict: NotReproduced, Summary: summary, Text: []string{summary + failuresNote(set, "leader-")}, Evidence: []string{"results/failover"}}, nil
		}
		return Finding{}, err
	}
	deaths := func(b contestant) observation.Runs {
		return slices.Concat(b.runs(set, killed), b.runs(set, frozen))
	}
	failed := func(b contestant) bool {
		return slices.ContainsFunc(failedRuns(set, "leader-"), func(run observation.Run) bool { return run.System == b.id })
	}
	tried := both.where(func(b contestant) bool { return len(deaths(b)) > 0 || failed(b) })
	holds := tried.where(func(b contestant) bool { return !failed(b) && sumOf(deaths(b), "lost", "corrupt") == 0 })
	stall := func(name string) func(contestant) string {
		return func(b contestant) string {
			silences := b.runs(set, name).Samples("silence")
			if len(silences) == 0 {
				return "an unknown time"
			}
			return fmt.Sprintf("%s (at most %s)", units.Microseconds(medianOf(b.runs(set, name), "silence")), units.Microseconds(slices.Max(silences)))
		}
	}

	text := "The leader of three replicas died under load at acks=all, with min.insync.replicas=2, no flushes and default failure detection. " +
		"The producer was tuned to look for a new leader often. " +
		"When it was killed, which closes its connections, writes stopped for a median of " + brokers.each(stall(killed)) + "."
	if silent := brokers.where(func(b contestant) bool { return len(b.runs(set, frozen)) > 0 }); len(silent) > 0 {
		text += " When it fell silent, as a dead machine does, they stopped for " + silent.each(stall(frozen)) + "."
	}
	if slices.Contains(brokers, kafka) {
		text += " Kafka waits out broker.session.timeout.ms, which can be lowered."
	}
	text += " Acknowledged records lost were " + brokers.each(func(b contestant) string {
		return fmt.Sprintf("%s (deaths: %d)", replicatedLoss(deaths(b)), len(deaths(b)))
	}) + "."
	if other := sumOf(slices.Concat(deaths(millrace), deaths(kafka)), "duplicated", "reordered", "corrupt", "failed"); other > 0 {
		text += fmt.Sprintf(" Another %s were duplicated, reordered, corrupt or refused.", Count(other))
	}

	summary := fmt.Sprintf("On %s a follower always took over, losing no acknowledged record.", holds)
	if len(holds) < len(tried) {
		summary = fmt.Sprintf("On %s a run lost or damaged acknowledged records, or failed.", tried.where(func(b contestant) bool { return !slices.Contains(holds, b) }))
	}
	// A kill is detected by its closed connections, which a dead machine does not give.
	death, words := frozen, " At default timeouts, a silent leader stopped writes for "
	if slices.ContainsFunc(brokers, func(b contestant) bool { return len(b.runs(set, frozen)) == 0 }) {
		death, words = killed, " At default timeouts, a kill stopped writes for "
	}
	summary += words + brokers.each(func(b contestant) string { return units.Microseconds(medianOf(b.runs(set, death), "silence")) }) + "."
	return Finding{
		Verdict: tried.verdict(holds), Summary: summary, Text: []string{text + replicatedGaps(set, "leader-", brokers)}, Evidence: []string{"results/failover"},
	}, nil
}
