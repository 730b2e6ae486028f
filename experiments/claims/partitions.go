package claims

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/plots"
	"github.com/millrace/millrace/bench/units"
)

var partitionsClaim = Claim{
	ID:   "partitions",
	Text: "Throughput grows linearly with partitions; producers, brokers and consumers scale out online.",
	Rule: "Two parts, on each broker. Growth is linear if the 95% interval of the rate on ten partitions over that on one lies above 5. " +
		"Scale-out is online if every run adds a producer, a consumer, partitions and a broker under load, with no record refused, lost, duplicated, " +
		"reordered or corrupt in the log, and none missed by the group. Reproduced if both hold on every broker measured, not reproduced if neither does on any.",
	Judge: partitionsJudge,
}

const partitionsOne, partitionsTen = "partitions-1", "partitions-10"

func partitionsJudge(results *Results) (Finding, error) {
	set, brokers, err := replicatedSurvey(results, "partitions", partitionsOne, partitionsTen)
	if err != nil {
		return Finding{}, err
	}
	linear := brokers.where(func(b contestant) bool {
		ratio := b.runs(set, partitionsTen).Over(b.runs(set, partitionsOne), "rate")
		return ratio != nil && ratio.Low != nil && *ratio.Low > 5
	})
	gains := func(name string) string {
		return brokers.each(func(b contestant) string {
			return timesIfKnown(b.runs(set, name).Over(b.runs(set, partitionsOne), "rate"))
		})
	}
	text := "Four producers wrote flat out to one broker, with no flush awaited. Against one partition, ten gave " + gains(partitionsTen)
	if slices.Contains(set.Cases(), "partitions-100") {
		text += "; a hundred, " + gains("partitions-100")
	}
	text += ". Here more partitions bring no more cores or disks." + replicatedGaps(set, "partitions-", brokers)
	finding := Finding{
		Summary:  "Within one machine, throughput " + linear.saying("grew linearly with partitions", "did not grow linearly with partitions") + ".",
		Model:    partitionsModel(set, brokers),
		Evidence: []string{"results/partitions"},
		Figures:  []Figure{partitionsFigure(set, brokers)},
	}

	growth, grown, err := replicatedSurvey(results, "scale-out", "growth")
	if errors.Is(err, ErrNotMeasured) {
		finding.Verdict, finding.Summary = brokers.verdict(linear, nil), finding.Summary+" No run of scale-out was completed."
		finding.Text = []string{text + " No run of scale-out was completed."}
		return finding, nil
	} else if err != nil {
		return Finding{}, err
	}
	faults := func(b contestant) float64 {
		return sumOf(b.runs(growth, "growth"), "failed", "lost", "duplicated", "reordered", "corrupt", "unread")
	}
	online := grown.where(func(b contestant) bool {
		return slices.Contains(brokers, b) && faults(b) == 0 && !slices.ContainsFunc(growth.Failed(), func(run observation.Run) bool { return run.System == b.id })
	})
	finding.Verdict = brokers.verdict(linear, online)
	finding.Summary += " Producers, consumers, partitions and a broker were " + online.saying("added under load without loss", "not added under load without a fault") + "."
	finding.Evidence = append(finding.Evidence, "results/scale-out")
	finding.Text = []string{text, fmt.Sprintf("Under load, three brokers gained a producer, a consumer, three partitions and a fourth broker, which took over a partition. "+
		"Records refused, unread or faulty in the log were %s. Redeliveries were %s.",
		grown.each(func(b contestant) string {
			runs := b.runs(growth, "growth")
			return fmt.Sprintf("%s of %s (%s)", Count(faults(b)), Count(sumOf(runs, "promised", "failed")), units.Plural(len(runs), "run"))
		}),
		grown.each(func(b contestant) string { return Count(sumOf(b.runs(growth, "growth"), "redelivered")) }),
	) + replicatedGaps(growth, "growth", grown)}
	return finding, nil
}

func partitionsModel(set *observation.Set, brokers contestants) string {
	nanoseconds := func(b contestant) float64 { return medianOf(b.runs(set, partitionsTen), "broker_cpu") }
	if brokers = brokers.where(func(b contestant) bool { return nanoseconds(b) > 0 }); len(brokers) == 0 {
		return ""
	}
	return "By measured CPU, each added broker core would write at most " + brokers.each(func(b contestant) string { return Number(1e9 / nanoseconds(b)) }) +
		", in records a second, divided by the replicas. This assumes large batches, even load, enough partitions, followers costing what leaders do, no readers, and no disk or network limit."
}

func partitionsFigure(set *observation.Set, brokers contestants) Figure {
	levels := slices.DeleteFunc([]string{"1", "2", "10", "100"}, func(count string) bool { return !slices.Contains(set.Cases(), "partitions-"+count) })
	var lines []plots.SweepLine
	for _, b := range brokers {
		line := plots.SweepLine{Name: b.String()}
		for _, count := range levels {
			line.Values = append(line.Values, medianOf(b.runs(set, "partitions-"+count), "rate")/1e6)
		}
		lines = append(lines, line)
	}
	return Figure{
		Name: "partitions",
		Caption: "The median rate of 100-byte records into one broker, in short bursts with no reader. Millrace flushes in the background meanwhile and Kafka does not, " +
			"so compare along a line.",
		Plot: plots.Sweep("Throughput against partitions", nil, "Partitions", levels, "Million records/s", Number, lines...),
	}
}
