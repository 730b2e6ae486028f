package claims

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
)

var batchingClaim = Claim{
	ID:   "batching",
	Text: "Larger batches and linger raise throughput and delay; compression (gzip, snappy, lz4, zstd) saves network.",
	Rule: "Five parts are judged on each broker: a larger batch.size, and a longer linger.ms, must each raise the flat-out rate, and the median " +
		"delay at a fixed rate, with a 95% interval above 1; and every codec must save a tenth of the bytes of a compressible payload. " +
		"Reproduced if all hold, not reproduced if none does, and otherwise conditional.",
	Judge: batchingJudge,
}

// batchingEffects each set a cell with large, lingering batches over one that lacks one of the two.
var batchingEffects = []struct {
	part        string
	figure      summary.Figure
	over, under string
}{
	{"throughput with size", summary.Throughput, "peak-both", "peak-small"},
	{"delay with size", summary.P50, "delay-both", "delay-small"},
	{"throughput with linger", summary.Throughput, "peak-both", "peak-eager"},
	{"delay with linger", summary.P50, "delay-both", "delay-eager"},
}

var batchingCodecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

const batchingLeastSaving = 0.1

func batchingCell(payload, codec string) string { return payload + "-compression.type-" + codec }

func batchingJudge(results *Results) (Finding, error) {
	s, err := results.Experiment("batching")
	if err != nil {
		return Finding{}, err
	}
	needed := []string{"peak-both", "peak-small", "peak-eager", "delay-both", "delay-small", "delay-eager"}
	for _, codec := range batchingCodecs {
		needed = append(needed, batchingCell("zeros", codec))
	}
	brokers, err := cellBrokersWith(s, needed...)
	if err != nil {
		return Finding{}, err
	}

	var held []bool
	var ratios []*stats.Ratio
	var effects, unseen []string
	for _, effect := range batchingEffects {
		var lacking []string
		effects = append(effects, brokers.each(func(broker contestant) string {
			ratio := cellRatio(effect.figure, cellOn(s, effect.over, broker.id), cellOn(s, effect.under, broker.id))
			if ratios, held = append(ratios, ratio), append(held, aboveOne(ratio)); !aboveOne(ratio) {
				lacking = append(lacking, broker.name)
			}
			return timesIfKnown(ratio)
		}))
		if len(lacking) == len(brokers) {
			unseen = append(unseen, effect.part)
		} else if len(lacking) > 0 {
			unseen = append(unseen, effect.part+" ("+lacking[0]+")")
		}
	}
	zeros := batchingSavings(s, brokers, "zeros")
	held = append(held, slices.Min(zeros) >= batchingLeastSaving)

	finding := Finding{Verdict: cellVerdict(held...), Evidence: []string{"results/batching"}, Tables: []Table{batchingTable(s, brokers)}}
	saved := fmt.Sprintf("Codecs saved %.0f–%.0f%% of half-zero values", max(100*slices.Min(zeros), 0), max(100*slices.Max(zeros), 0))
	switch {
	case !cellBounded(ratios...):
		finding.Verdict, finding.Summary = NotMeasured, cellTooFew
	case len(unseen) == 0:
		finding.Summary = "Batch size and linger each raised throughput and delay. " + saved + "."
	case len(unseen) == len(batchingEffects):
		finding.Summary = "Neither batch size nor linger raised throughput or delay beyond the noise on every broker. " + saved + "."
	default:
		finding.Summary = "Holds, except that no rise was shown in " + units.List(unseen) + ". " + saved + "."
	}
	if random := batchingSavings(s, brokers, "random"); len(random) > 0 {
		saved += fmt.Sprintf(", and at most %.0f%% of random ones", max(100*slices.Max(random), 0))
	}
	sample := func(cell string) *result.Result { return cellOn(s, cell, brokers[0].id).Sample() }
	usual := sample("delay-both")
	finding.Text = []string{Sentences(
		fmt.Sprintf("An ordinary client sent %d-byte records to one broker, unflushed.", usual.Workload.RecordSize),
		fmt.Sprintf("Raising batch.size from %s to %s bytes multiplied the flat-out rate by %s, and the median delay at %s a second by %s.",
			sample("delay-small").Client.Properties["batch.size"], usual.Client.Properties["batch.size"], effects[0], Number(usual.Workload.Rate), effects[1]),
		fmt.Sprintf("Lingering for %s ms multiplied the rate by %s, and the delay by %s.", usual.Client.Properties["linger.ms"], effects[2], effects[3]),
		saved+".", cellWarming(s), cellCaveats(s, brokers),
	)}
	return finding, nil
}

func batchingWireBytes(r *result.Result) float64 {
	return float64(r.Produce.BatchBytes) / float64(max(r.Audit.Sent, 1))
}

// batchingSavings returns the share of a payload's bytes that each codec saved, on each broker that ran it.
func batchingSavings(s *summary.Summary, brokers contestants, payload string) (savings []float64) {
	for _, broker := range brokers {
		plain := cellOn(s, batchingCell(payload, "none"), broker.id)
		for _, codec := range batchingCodecs[1:] {
			if packed := cellOn(s, batchingCell(payload, codec), broker.id); plain != nil && packed != nil {
				savings = append(savings, 1-cellMedian(packed, batchingWireBytes)/max(cellMedian(plain, batchingWireBytes), 1))
			}
		}
	}
	return savings
}

func batchingTable(s *summary.Summary, brokers contestants) Table {
	first := brokers[0]
	load := cellOn(s, batchingCell("zeros", "none"), first.id).Sample().Workload
	table := Table{
		Caption: fmt.Sprintf("Bytes of batch and µs of CPU for each %s-byte record, at %s a second. Each pair is for values that are half zeros, "+
			"then for random ones, which ran once, later, on a warmer JVM. Bytes and the clients' CPU are from the runs on %s.", Count(float64(load.RecordSize)), Number(load.Rate), first.name),
		Header: []string{"Codec", "Bytes", "Clients, µs"},
	}
	for _, broker := range brokers {
		table.Header = append(table.Header, broker.name+", µs")
	}
	for _, codec := range batchingCodecs {
		pair := func(broker contestant, figure func(*result.Result) float64, unit float64) string {
			texts := [2]string{"–", "–"}
			for i, payload := range []string{"zeros", "random"} {
				if group := cellOn(s, batchingCell(payload, codec), broker.id); group != nil && cellMedian(group, figure) > 0 {
					texts[i] = Number(cellMedian(group, figure) / unit)
				}
			}
			return texts[0] + " / " + texts[1]
		}
		row := []string{codec, pair(first, batchingWireBytes, 1), pair(first, summary.ClientCPU.Of, 1e3)}
		for _, broker := range brokers {
			row = append(row, pair(broker, summary.BrokerCPU.Of, 1e3))
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}
