package claims

import (
	"fmt"

	"github.com/millrace/millrace/bench/plots"
	"github.com/millrace/millrace/bench/stats"
)

var quorumSizeClaim = Claim{
	ID:   "quorum-size",
	Text: "More coordination nodes make a cluster slower (1, 3, 5, 7 voters).",
	Rule: "Two parts, on each broker: a metadata write, and a produce request to a topic with one replica. One is slower if the 95% interval of its median " +
		"with seven voters over that with one lies above 1.1. Reproduced if both are slower on every broker measured, not reproduced if neither is on any.",
	Judge: quorumSizeJudge,
}

func quorumSizeJudge(results *Results) (Finding, error) {
	const one, three, seven = "voters-1", "voters-3", "voters-7"
	set, brokers, err := replicatedSurvey(results, "quorum-size", one, seven)
	if err != nil {
		return Finding{}, err
	}
	over := func(b contestant, fewer, quantity string) *stats.Ratio {
		return b.runs(set, seven).Over(b.runs(set, fewer), quantity)
	}
	slower := func(quantity string) contestants {
		return brokers.where(func(b contestant) bool {
			ratio := over(b, one, quantity)
			return ratio != nil && ratio.Low != nil && *ratio.Low > 1.1
		})
	}
	ratios := func(fewer, quantity string) string {
		return brokers.each(func(b contestant) string { return timesIfKnown(over(b, fewer, quantity)) })
	}
	metadata, produce := slower("metadata"), slower("produce")

	levels := []string{"1", "3", "5", "7"}
	var lines []plots.SweepLine
	for _, quantity := range []string{"metadata", "produce"} {
		for _, b := range brokers {
			line := plots.SweepLine{Name: b.String() + ", " + quantity}
			for _, voters := range levels {
				line.Values = append(line.Values, float64(b.runs(set, "voters-"+voters).Merged(quantity).Percentile(50))/1000)
			}
			lines = append(lines, line)
		}
	}
	return Finding{
		Verdict: brokers.verdict(metadata, produce),
		Summary: fmt.Sprintf("On one shared machine, seven voters in place of one %s, and %s.",
			metadata.saying("slowed metadata writes", "did not measurably slow metadata writes"), produce.saying("slowed produce requests", "did not measurably slow produce requests")),
		Text: []string{fmt.Sprintf("Every node was a broker and a voter. With seven voters a flushed metadata write took, against one voter, %s; against three, %s. "+
			"A produce request to one unflushed replica, which no voter handles, took %s. Kafka's controller linger was off, and its heaps small. "+
			"All voters shared one machine's cores and disk, so they did in turn what separate machines do side by side: the growth of metadata writes includes that, and no network delay.",
			ratios(one, "metadata"), ratios(three, "metadata"), ratios(one, "produce")) + replicatedGaps(set, "voters-", brokers)},
		Evidence: []string{"results/quorum-size"},
		Figures: []Figure{{
			Name:    "quorum-size",
			Caption: "The median time of one request at a time, by the number of voters on one machine. The brokers ran one after the other and Kafka was not fully warm, so compare along a line.",
			Plot:    plots.Sweep("Latency against voters", nil, "Voters", levels, "Median ms", Number, lines...).Logarithmic(),
		}},
	}, nil
}
