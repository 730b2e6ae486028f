package claims

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
)

var millionClaim = Claim{
	ID:   "million",
	Text: "One cheap machine writes and reads a million messages a second (elsewhere: over 100,000).",
	Rule: "One broker shares its machine with producers and consumers of small records in large batches. Reproduced if every counted run " +
		"both writes and reads a million a second, on each broker, with the raw driver and with an ordinary client. " +
		"Not reproduced if that is so for no broker and driver. Otherwise conditional.",
	Judge: millionJudge,
}

// The cells of versus-kafka. The last two show where the million ends, and are not judged.
const millionRaw, millionClient, millionLarge, millionSync = "a-1-raw", "a-1-client", "b-1-client", "d-1-client"

func millionJudge(results *Results) (Finding, error) {
	s, err := results.Experiment("versus-kafka")
	if err != nil {
		return Finding{}, err
	}
	brokers, err := cellBrokersWith(s, millionRaw, millionClient)
	if err != nil {
		return Finding{}, err
	}
	var held []bool
	var short []string
	slowest := math.Inf(1)
	for _, broker := range brokers {
		for _, driver := range [][2]string{{millionRaw, "raw driver"}, {millionClient, "ordinary client"}} {
			least := slices.Min(cellValues(cellOn(s, driver[0], broker.id), millionBothWays))
			if held, slowest = append(held, least >= 1e6), min(slowest, least); least < 1e6 {
				short = append(short, broker.name+"'s "+driver[1])
			}
		}
	}
	sample := cellOn(s, millionRaw, brokers[0].id).Sample()
	finding := Finding{Verdict: cellVerdict(held...), Evidence: []string{"results/versus-kafka"}}
	if finding.Verdict == Reproduced {
		finding.Summary = fmt.Sprintf("With %d-byte records in large batches, every run wrote and read at least %s a second on %d cores.",
			sample.Workload.RecordSize, Number(slowest), sample.Machine.Cores)
	} else {
		finding.Summary = fmt.Sprintf("Runs of %s fell short of a million, the slowest at %s a second.", units.List(short), Number(slowest))
	}
	finding.Text = []string{Sentences(
		fmt.Sprintf("One broker shared %d cores with its clients, which wrote and read %d-byte records in large batches, unflushed.",
			sample.Machine.Cores, sample.Workload.RecordSize),
		fmt.Sprintf("The raw driver moved %s, each second.", millionRates(s, millionRaw)),
		fmt.Sprintf("An ordinary client moved %s%s.", millionRates(s, millionClient), millionLead(s)),
		millionLimits(s), cellCaveats(s, brokers, millionRaw, millionClient),
	)}

	machine, err := results.Experiment("machine")
	if errors.Is(err, ErrNotMeasured) {
		return finding, nil
	} else if err != nil {
		return Finding{}, err
	}
	if text := millionFlushed(machine); text != "" {
		finding.Text[0], finding.Evidence = Sentences(finding.Text[0], text), append(finding.Evidence, "results/machine")
	}
	return finding, nil
}

// millionBothWays is the lower of a run's rates of writing and of reading.
func millionBothWays(r *result.Result) float64 {
	if r.Consume.RecordsPerSecond == nil {
		return 0
	}
	return min(r.Produce.RecordsPerSecond, *r.Consume.RecordsPerSecond)
}

// millionRates is empty if no run of the cell counts.
func millionRates(s *summary.Summary, cell string) string {
	brokers, _ := cellBrokersWith(s, cell)
	return brokers.each(func(broker contestant) string { return Number(cellOn(s, cell, broker.id).Value(summary.Throughput)) })
}

// millionLead says whether the brokers differ through an ordinary client.
func millionLead(s *summary.Summary) string {
	ours, theirs := cellOn(s, millionClient, "millrace"), cellOn(s, millionClient, "kafka")
	if ours == nil || theirs == nil {
		return ""
	}
	switch ratio := cellRatio(summary.Throughput, ours, theirs); {
	case !cellBounded(ratio):
		return ""
	case !ratio.ExcludesOne():
		return ", a difference within the noise"
	case ratio.Value < 1:
		return ", so Millrace loses"
	}
	return ", so Kafka loses"
}

func millionLimits(s *summary.Summary) string {
	large, sync := millionRates(s, millionLarge), millionRates(s, millionSync)
	if large == "" || sync == "" {
		return ""
	}
	return fmt.Sprintf("With 1 KiB records in 100 partitions it moved %s; with 16 sync producers, %s.", large, sync)
}

// millionFlushed is what Millrace did at its default durability.
func millionFlushed(machine *summary.Summary) string {
	peak := cellOn(machine, "large-consumers-3", "millrace")
	if peak == nil {
		return ""
	}
	text := "Flushing before each answer, Millrace took " + Number(peak.Value(summary.Throughput)) + " from the raw driver"
	if long := cellOn(machine, "sustained", "millrace"); long != nil {
		run := long.Sample()
		text += fmt.Sprintf(", and held %s on %d replicas for %s s", Number(run.Workload.Rate), run.Workload.Replicas, Number(run.MeasuredSeconds))
	}
	return text + "."
}
