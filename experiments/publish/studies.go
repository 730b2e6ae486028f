package main

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/experiments/claims"
)

func costOfTLS(s *summary.Summary) passage {
	table := claims.Table{
		Caption: "Millrace with TLS over Millrace without, with 95% intervals. Large batches are answered before the flush, and the other loads after it.",
		Header:  []string{"Load", "Brokers", "Figure", "With TLS", "Without", "Ratio", "Ratio of broker CPU a record"},
	}
	subject, baseline, _ := s.Sides()
	for _, cell := range s.Cells {
		figures := cell.Figures()
		if len(figures) == 0 || ratioOf(cell, figures[len(figures)-1]) == nil {
			continue
		}
		figure := figures[len(figures)-1]
		value := claims.Number
		if figure.IsLatency() {
			value = units.Microseconds
		}
		cpu := "–"
		if ratio := ratioOf(cell, summary.BrokerCPU); ratio != nil {
			cpu = bounded(ratio)
		}
		table.Rows = append(table.Rows, []string{
			cell.Name(), fmt.Sprint(cell.Brokers), figure.Name(), value(cell.On(subject.ID).Value(figure)), value(cell.On(baseline.ID).Value(figure)),
			bounded(ratioOf(cell, figure)), cpu,
		})
	}
	return passage{
		text: []string{claims.Sentences(
			sentence("As a geometric mean of large batches and sync writes, throughput with TLS over that without is %s.", byBrokers(s, func(set summary.RatioSet) summary.Pooled { return set.Throughput })),
			sentence("The brokers' CPU for each record is %s.", byBrokers(s, func(set summary.RatioSet) summary.Pooled { return set.BrokerCPU })),
			audits(s))},
		tables: []claims.Table{table},
	}
}

func costOfAcks(s *summary.Summary) passage {
	var starts []string
	for _, warmup := range s.Manifest.Warmups {
		if warmup.ColdStartSeconds > 0 {
			starts = append(starts, claims.Number(warmup.ColdStartSeconds)+" s before "+warmup.Cell)
		}
	}
	return passage{text: slices.Clone(s.Findings), limits: filled(sentence("Kafka's cold start lasted %s.", units.List(starts)))}
}

func againstItself(s *summary.Summary) passage {
	var tested, called int
	for _, cell := range s.Cells {
		for _, c := range cell.Comparisons {
			if c.Verdict != "" && c.Verdict != summary.Unknown {
				tested++
			}
			if c.Verdict == summary.Better || c.Verdict == summary.Worse {
				called++
			}
		}
	}
	if tested == 0 || s.Ratios == nil {
		return passage{text: []string{"Millrace was set against itself in too few runs to tell anything."}}
	}
	return passage{text: []string{fmt.Sprintf("With Millrace on both sides, the method called a difference in %s of %s, and put the ratio of throughput at %s.",
		orNone(called), units.Plural(tested, "comparison"), times(s.Ratios.Throughput.Ratio))}}
}
