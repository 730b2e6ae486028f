package claims

import (
	"fmt"
	"math"
	"slices"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
)

var statelessClaim = Claim{
	ID:   "stateless",
	Text: "Consumers keep their own offsets, so the broker needs no per-message state or locks, and more groups cost it little.",
	Rule: "Against one group at the same rate, each added group must raise the bytes that a broker writes by under 1% (no state for each message), " +
		"and its CPU by under 25% at the top of the 95% interval (little). Reproduced if both hold on each broker, not reproduced if neither " +
		"holds on any, and otherwise conditional. Memory is reported and not judged, since a JVM fills the heap that it is given.",
	Judge: statelessJudge,
}

const (
	statelessOne, statelessMany          = "groups-1", "groups-16"
	statelessMostBytes, statelessMostCPU = 0.01, 0.25
)

func statelessJudge(results *Results) (Finding, error) {
	s, err := results.Experiment("stateless")
	if err != nil {
		return Finding{}, err
	}
	brokers, err := cellBrokersWith(s, statelessOne, statelessMany)
	if err != nil {
		return Finding{}, err
	}
	load := cellOn(s, statelessMany, brokers[0].id).Sample().Workload
	// percent turns a ratio of many groups to one into what each added group adds.
	percent := func(ratio float64) float64 { return 100 * (ratio - 1) / float64(load.Groups-1) }

	var held []bool
	var bytes, cpu, intervals, totals, memory []string
	bounded, worst := true, math.Inf(-1)
	for _, broker := range brokers {
		one, many := cellOn(s, statelessOne, broker.id), cellOn(s, statelessMany, broker.id)
		cost := cellRatio(summary.BrokerCPU, many, one)
		if cost == nil || slices.Contains(slices.Concat(cellValues(one, statelessWritten), cellValues(many, statelessWritten)), 0) {
			return Finding{}, fmt.Errorf("the CPU and the writes of %s were %w", broker.name, ErrNotMeasured)
		}
		written := percent(cellMedian(many, statelessWritten) / cellMedian(one, statelessWritten))
		interval := ""
		if bounded = bounded && cellBounded(cost); cellBounded(cost) {
			interval, worst = fmt.Sprintf(" (%s to %s)", Count(percent(*cost.Low)), Count(percent(*cost.High))), max(worst, percent(*cost.High))
			held = append(held, written < 100*statelessMostBytes, percent(*cost.High) < 100*statelessMostCPU)
		}
		bytes = append(bytes, fmt.Sprintf("%+.2f%% on %s", written, broker.name))
		cpu = append(cpu, fmt.Sprintf("%+.0f%% on %s", percent(cost.Value), broker.name))
		intervals = append(intervals, fmt.Sprintf("%+.0f%%%s of %s on %s", percent(cost.Value), interval, units.Microseconds(one.Value(summary.BrokerCPU)/1e3), broker.name))
		totals = append(totals, fmt.Sprintf("%s× on %s", Number(cost.Value), broker.name))
		// Later rounds begin with the memory that the most groups left.
		memory = append(memory, fmt.Sprintf("from %s to %s MiB on %s",
			Count(summary.Memory.Of(one.Sample())/(1<<20)), Count(summary.Memory.Of(many.Sample())/(1<<20)), broker.name))
	}

	finding := Finding{
		Verdict: cellVerdict(held...), Evidence: []string{"results/stateless"},
		Summary: fmt.Sprintf("Each added group changed writes by %s, and CPU by %s (the noise allows %+.0f%%).", units.List(bytes), units.List(cpu), worst),
		Text: []string{Sentences(
			fmt.Sprintf("One group, or %d, each read %s records a second from one broker, unflushed. Both brokers do store each group's committed offsets.",
				load.Groups, Number(load.Rate)),
			fmt.Sprintf("On average, each added group changed the CPU for each record produced by %s.", units.List(intervals)),
			fmt.Sprintf("That adds up: the CPU for %d groups, over that for one, was %s.", load.Groups, units.List(totals)),
			fmt.Sprintf("In the first round, peak memory went %s; a JVM's follows its heap. Locks were not measured.", units.List(memory)),
			cellWarming(s), cellCaveats(s, brokers),
		)},
	}
	if !bounded {
		finding.Verdict, finding.Summary = NotMeasured, cellTooFew
	}
	return finding, nil
}

// statelessWritten is the bytes that a broker wrote for each record, or 0 if that is not known.
func statelessWritten(r *result.Result) float64 {
	if r.Broker.WrittenBytes == nil {
		return 0
	}
	return float64(*r.Broker.WrittenBytes) / float64(max(r.Audit.Sent, 1))
}
