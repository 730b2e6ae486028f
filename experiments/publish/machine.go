package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/experiments/claims"
)

// The project's goals for Millrace alone.
const (
	goalShareOfCeiling  = 0.8
	goalSustainedRate   = 1e6
	goalSustainedFor    = 600 // seconds
	goalShareOverSpread = 0.5
)

// counted returns the runs of a cell that has one target, or nil if none counts.
func counted(s *summary.Summary, id string) *summary.Group {
	if cell := s.Cell(id); cell != nil && len(cell.Groups) > 0 && cell.Groups[0].Counted > 0 {
		return cell.Groups[0]
	}
	return nil
}

func againstTheMachine(s *summary.Summary) passage {
	var rates []string
	if large := counted(s, "large-consumers-3"); large != nil {
		rates = append(rates, fmt.Sprintf("one broker took and delivered %s records of %d bytes a second", claims.Number(large.Value(summary.Throughput)), large.Sample().Workload.RecordSize))
	}
	if sustained := counted(s, "sustained"); sustained != nil {
		r := sustained.Sample()
		rates = append(rates, fmt.Sprintf("%s held %s a second for %s (%s, at a p99 of %s)", units.Plural(r.Workload.Replicas, "replica"), claims.Number(r.Workload.Rate),
			seconds(r.MeasuredSeconds), units.Plural(sustained.Counted, "run"), units.Microseconds(sustained.Value(summary.P99))))
	}
	peak, peakMet := peakGoal(s)
	return passage{
		headline: filled(sentence("With every record flushed on a majority before it is acknowledged, and a load generator that sends ready-made batches, %s.", strings.Join(rates, ", and ")), peakMet),
		text:     filled(machineCeilings(s), claims.Sentences(peak, sustainedGoal(s), spreadGoal(s)), audits(s)),
		tables:   []claims.Table{curves(s)},
	}
}

func seconds(n float64) string {
	if n >= 120 {
		return claims.Number(n/60) + " minutes"
	}
	return claims.Number(n) + " s"
}

func machineCeilings(s *summary.Summary) string {
	if s.Manifest.Ceilings == nil || len(s.Manifest.Ceilings.Hosts) == 0 {
		return ""
	}
	host := s.Manifest.Ceilings.Hosts[0]
	var parts []string
	for _, rate := range []struct {
		name   string
		figure *ceilings.Figure
	}{{"the disk wrote and flushed", host.Disk.Buffered}, {"loopback carried", host.Loopback.Bandwidth}, {"a copy from sockets to flushed files reached", host.Disk.SocketToDisk}} {
		if f := rate.figure; f != nil {
			parts = append(parts, fmt.Sprintf("%s %s MB/s (%s–%s)", rate.name, claims.Number(f.Median/1e6), claims.Number(f.Min/1e6), claims.Number(f.Max/1e6)))
		}
	}
	return sentence("With no broker in the way, %s, as medians and ranges.", units.List(parts))
}

// peakGoal returns the goal's sentences, and a short one for the headline if it is missed.
func peakGoal(s *summary.Summary) (text, missed string) {
	alone := counted(s, "large-consumers-0")
	if alone == nil || alone.ShareOf(ceilings.DiskAndLoopback) == nil {
		return "", ""
	}
	share := alone.ShareOf(ceilings.DiskAndLoopback).Median
	text = fmt.Sprintf("With large batches and no consumer, one broker took %s records a second, whose batches, with their framing, came to %s of the copy from sockets to files. The goal of %s is %s.",
		claims.Number(alone.Value(summary.Throughput)), percent(share), percent(goalShareOfCeiling), metOrNot(share >= goalShareOfCeiling))
	if read := counted(s, "large-consumers-3"); read != nil && read.ShareOf(ceilings.DiskAndLoopback) != nil {
		text += fmt.Sprintf(" With consumers it took %s, or %s.", claims.Number(read.Value(summary.Throughput)), percent(read.ShareOf(ceilings.DiskAndLoopback).Median))
	}
	if share < goalShareOfCeiling {
		missed = fmt.Sprintf("Without consumers one broker reached %s of the machine's ceiling, short of a goal of %s.", percent(share), percent(goalShareOfCeiling))
	}
	return text, missed
}

func sustainedGoal(s *summary.Summary) string {
	if s.Cell("sustained") == nil {
		return ""
	}
	const goal = "The goal of a million a second on three replicas for ten minutes is "
	group := counted(s, "sustained")
	if group == nil || group.Latency.Regime != result.FixedRate {
		return goal + "not met: no run held its rate."
	}
	r := group.Sample()
	text := fmt.Sprintf("%s%s: %s held %s for %s, with retention and a consumer, at an end-to-end p99 of %s.", goal,
		metOrNot(r.Workload.Rate >= goalSustainedRate && r.Workload.DurationSeconds >= goalSustainedFor && group.Counted == len(group.Runs)),
		units.Plural(group.Counted, "run"), claims.Number(r.Workload.Rate), seconds(r.MeasuredSeconds), units.Microseconds(group.Value(summary.P99)))
	if busy := group.ShareOf(ceilings.CPU); busy != nil {
		text += fmt.Sprintf(" That took %s of the machine's cores.", percent(busy.Median))
	}
	return text
}

func spreadGoal(s *summary.Summary) string {
	var shares []float64
	for _, cell := range s.Cells {
		round, isFirst := strings.CutSuffix(cell.ID, "-partitions-1")
		one, many := counted(s, cell.ID), counted(s, round+"-partitions-100")
		if isFirst && strings.HasPrefix(round, "small-") && one != nil && many != nil {
			shares = append(shares, many.Value(summary.Throughput)/one.Value(summary.Throughput))
		}
	}
	if len(shares) == 0 {
		return ""
	}
	median := stats.MedianOf(shares).Median
	return fmt.Sprintf("Sync writes spread over 100 partitions kept %s of their rate on one (the median of %s, from %.1f%% to %.1f%%), so the goal of %s is %s.",
		percent(median), units.Plural(len(shares), "round"), 100*slices.Min(shares), 100*slices.Max(shares), percent(goalShareOverSpread), metOrNot(median >= goalShareOverSpread))
}

// curves gives the two ends of each sweep.
func curves(s *summary.Summary) claims.Table {
	table := claims.Table{
		Caption: "What more costs on one Millrace broker that flushes before it answers, as medians. Producers and partitions vary at a fixed rate, so more of either means smaller batches. The stored data is written flat out.",
		Header:  []string{"With", "Records/s", "CPU a record", "Memory"},
	}
	producers := func(r *result.Result) string { return units.Plural(r.Workload.Producers, "sync producer") }
	partitions := func(r *result.Result) string { return units.Plural(r.Workload.Partitions, "partition") }
	data := func(r *result.Result) string { return units.Bytes(float64(r.Broker.PeakDataBytes)) + " stored" }
	for _, end := range []struct {
		id   string
		name func(*result.Result) string
	}{
		{"connections-producers-10", producers}, {"connections-producers-1000", producers},
		{"partitions-partitions-1", partitions}, {"partitions-partitions-1000", partitions},
		{"stored-warmup-200ms", data}, {"stored-warmup-20s", data},
	} {
		if group := counted(s, end.id); group != nil {
			table.Rows = append(table.Rows, []string{
				end.name(group.Sample()), claims.Number(group.Value(summary.Throughput)),
				summary.BrokerCPU.Format(group.Value(summary.BrokerCPU)), summary.Memory.Format(group.Value(summary.Memory)),
			})
		}
	}
	return table
}
