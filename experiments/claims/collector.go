package claims

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
)

var collectorClaim = Claim{
	ID:   "collector",
	Text: "The garbage collector's pause and heap settings shape latency (G1 beside GOGC and GOMEMLIMIT).",
	Rule: "A setting shapes latency if its p99 at a fixed rate differs from the broker's default beyond the noise (paired rounds, Holm's method " +
		"at 95% within a broker), or if it misses the rate in every run while the default holds it in every run. " +
		"Reproduced if every setting does, not reproduced if none does, and otherwise conditional.",
	Judge: collectorJudge,
}

const collectorCell = "tail"

// collectorSetting is a target that differs from a broker's default in one setting.
type collectorSetting struct {
	name, outcome string
	shaped        bool
	judged        bool // the runs could have shown an effect
}

func collectorJudge(results *Results) (Finding, error) {
	s, err := results.Experiment("collector")
	if err != nil {
		return Finding{}, err
	}
	brokers, err := cellBrokersWith(s, collectorCell)
	if err != nil {
		return Finding{}, err
	}
	usual := cellOn(s, collectorCell, brokers[0].id)
	load := usual.Sample().Workload
	seconds := Number(load.DurationSeconds * float64(len(usual.Runs)))
	sentences := []string{fmt.Sprintf("Brokers that differed in one setting took turns at %s records a second, unflushed, for %s s each. Percentiles are end to end.",
		Number(load.Rate), seconds)}

	var held []bool
	var shaping, idle, unjudged []string
	for _, broker := range brokers {
		outcomes := []string{fmt.Sprintf("%s's p50, p99 and p99.9 were %s at its defaults", broker.name, collectorTail(cellOn(s, collectorCell, broker.id)))}
		for _, setting := range collectorSettings(s, broker) {
			if outcomes = append(outcomes, "with "+setting.name+", "+setting.outcome); !setting.judged {
				unjudged = append(unjudged, setting.name)
				continue
			}
			if held = append(held, setting.shaped); setting.shaped {
				shaping = append(shaping, setting.name)
			} else {
				idle = append(idle, setting.name)
			}
		}
		sentences = append(sentences, strings.Join(outcomes, "; ")+".")
	}
	finding := Finding{
		Verdict: cellVerdict(held...), Evidence: []string{"results/collector"},
		Text: []string{Sentences(append(sentences, cellWarming(s), cellCaveats(s, brokers))...)},
	}
	switch {
	case len(held) == 0:
		finding.Verdict, finding.Summary = NotMeasured, cellTooFew
		return finding, nil
	case len(shaping) == 0:
		finding.Summary = fmt.Sprintf("No setting moved p99 beyond the noise, by Holm's test, in %s s of load each. Rarer pauses would not show.", seconds)
	case len(idle) == 0:
		finding.Summary = "By Holm's test, latency changed with " + units.List(shaping) + "."
	default:
		finding.Summary = "By Holm's test, latency changed with " + units.List(shaping) + ". No change was shown with " + units.List(idle) + "."
	}
	if len(unjudged) > 0 {
		// The rule asks for every setting, so one that was not judged has not held.
		finding.Verdict, finding.Summary = cellVerdict(append(held, false)...), finding.Summary+" Not judged: "+units.List(unjudged)+"."
	}
	return finding, nil
}

// collectorSettings judges the targets whose ids begin with a broker's. Their titles name the setting after a comma.
func collectorSettings(s *summary.Summary, broker contestant) (settings []collectorSetting) {
	usual := cellOn(s, collectorCell, broker.id)
	var ratios []*stats.Ratio
	for _, group := range s.Cell(collectorCell).Groups {
		if !strings.HasPrefix(group.Target, broker.id+"-") {
			continue
		}
		_, name, _ := strings.Cut(s.TargetName(group.Target), ", ")
		setting, ratio := collectorSetting{name: name, outcome: "no run counts"}, cellRatio(summary.P99, group, usual)
		if group.Counted > 0 {
			setting.outcome, setting.judged = collectorTail(group), cellBounded(ratio)
		} else if !slices.ContainsFunc(group.Runs, func(run *summary.Run) bool { return run.Outcome != summary.Saturated }) {
			setting.outcome, setting.judged = "it never held the rate", usual.Counted == len(usual.Runs) && usual.Counted > 1
			setting.shaped = setting.judged
		}
		settings, ratios = append(settings, setting), append(ratios, ratio)
	}
	for i, different := range stats.Different(ratios) {
		if settings[i].shaped = settings[i].shaped || different; cellBounded(ratios[i]) {
			settings[i].outcome += ", p99 " + Times(ratios[i])
		}
	}
	return settings
}

// collectorTail is the p50, p99 and p99.9 of a group's merged histograms. The rule judges only p99, but a setting may move the others.
func collectorTail(group *summary.Group) string {
	tail := group.Latency.EndToEnd
	if tail == nil {
		return "not known"
	}
	return Number(float64(tail.P50)/1e3) + ", " + Number(float64(tail.P99)/1e3) + " and " + Number(float64(tail.P999)/1e3) + " ms"
}
