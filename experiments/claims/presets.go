package claims

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/bench/summary"
)

// presets are published set-ups. The published figures are quotations, from other
// hardware. The notes of each experiment list how its runs differ from the original.
var presets = []Claim{
	presetClaim("netdb-2011", "Kreps, Narkhede and Rao, 2011: one broker, 200-byte messages, no acknowledgements.",
		"The original had two 8-core machines on a 1 Gb link, and ten million messages. Here an ordinary client runs for seconds, and rates are what the broker stored.",
		presetRow{"Batches of 1, records/s", "50,000", "row-single", presetRate(summary.Throughput)},
		presetRow{"Batches of 50, records/s", "400,000", "row-fifty", presetRate(summary.Throughput)},
		presetRow{"Consumer, records/s", "22,000", "row-consumer", presetRate(summary.Drain)},
	),
	presetClaim("linkedin-2014", "Kreps, 2014: three brokers, 6 partitions, 100-byte records, batches of 8,196 bytes.",
		"The original had six machines on 1 Gb links. Here three brokers and an ordinary client share one for seconds, unflushed, which costs JVMs more. "+
			"The row at acks=all, and the consumers' backlog, have batches of 64,000 bytes.",
		presetRow{"1 replica, records/s", "821,557", "row-unreplicated", presetRate(summary.Throughput)},
		presetRow{"3 replicas, acks=1", "786,980", "row-leader", presetRate(summary.Throughput)},
		presetRow{"3 replicas, acks=all, 64 kB", "421,823", "row-all", presetRate(summary.Throughput)},
		presetRow{"3 producers, acks=1", "2,024,032", "row-producers", presetRate(summary.Throughput)},
		presetRow{"1 consumer", "940,521", "row-consumer", presetRate(summary.Drain)},
		presetRow{"3 consumers", "2,615,968", "row-consumers", presetRate(summary.Drain)},
		presetRow{"p50, p99, p99.9, ms", "2, 3, 14", "latency", presetPercentiles},
	),
	presetClaim("confluent-2020", "Confluent, 2020: three brokers, 100 partitions, 1 KiB records, 3 replicas, acks=all, 4 producers and 4 consumers.",
		"The original gave each broker 8 virtual cores and two disks. Here all three share one machine with the raw driver for seconds, unflushed, which costs JVMs more.",
		presetRow{"Peak, MiB/s", "605", "peak", presetMebibytes},
		presetRow{"p99 at the peak, ms", "1,553", "peak", func(*summary.Group) string { return "queueing" }},
		presetRow{"p99 at 200,000/s, ms", "5", "latency", func(group *summary.Group) string { return Number(group.Value(summary.P99) / 1e3) }},
	),
}

// presetRow is one published figure, and how to write ours from the counted runs of a cell.
type presetRow struct {
	name, published, cell string
	write                 func(*summary.Group) string
}

func presetClaim(id, text, differences string, rows ...presetRow) Claim {
	return Claim{
		ID: id, Text: text, Rule: "No verdict and no ratio: the published figures are from other hardware.",
		Judge: func(results *Results) (Finding, error) {
			s, err := results.Experiment(id)
			if err != nil {
				return Finding{}, err
			}
			if s.Outcomes[summary.Sound] == 0 {
				return Finding{}, fmt.Errorf("%s was %w: no run counts", id, ErrNotMeasured)
			}
			table := Table{Caption: "The set-up " + id + ": as published for Kafka, on other hardware, and as measured here" + presetProcessor(s) + ".", Header: []string{"", "Published"}}
			for _, broker := range both {
				table.Header = append(table.Header, broker.name)
			}
			for _, row := range rows {
				texts := []string{row.name, row.published}
				for _, broker := range both {
					texts = append(texts, row.on(cellRuns(s, row.cell, broker.id)))
				}
				table.Rows = append(table.Rows, texts)
			}
			return Finding{
				Summary: "Shown beside the published figures, which are from other hardware.", Evidence: []string{"results/" + id}, Tables: []Table{table},
				Text: []string{Sentences(differences, cellWarming(s), cellCaveats(s, both))},
			}, nil
		},
	}
}

// presetProcessor names the processor in brackets, if a run recorded it.
func presetProcessor(s *summary.Summary) string {
	for _, cell := range s.Cells {
		for _, group := range cell.Groups {
			if group.Counted > 0 && group.Sample().Machine.CPU != "" {
				return " (" + group.Sample().Machine.CPU + ")"
			}
		}
	}
	return ""
}

// on writes the row's figure for a group, which may be nil.
func (r presetRow) on(group *summary.Group) string {
	switch {
	case group == nil:
		return "not run"
	case group.Counted == len(group.Runs):
		return r.write(group)
	case group.Counted > 0:
		return fmt.Sprintf("%s (%d of %d runs)", r.write(group), group.Counted, len(group.Runs))
	case slices.ContainsFunc(group.Runs, func(run *summary.Run) bool { return run.Outcome == summary.Saturated }):
		return "rate not held"
	}
	return string(group.Runs[0].Outcome)
}

func presetRate(figure summary.Figure) func(*summary.Group) string {
	return func(group *summary.Group) string { return Number(group.Value(figure)) }
}

func presetMebibytes(group *summary.Group) string {
	return Number(group.Value(summary.Throughput) * float64(group.Sample().Workload.RecordSize) / (1 << 20))
}

func presetPercentiles(group *summary.Group) string {
	times := group.Latency.EndToEnd
	if times == nil {
		return "not known"
	}
	return fmt.Sprintf("%s, %s, %s", Number(float64(times.P50)/1e3), Number(float64(times.P99)/1e3), Number(float64(times.P999)/1e3))
}
