package checker

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/experiments/faults/history"
)

// checkOrder requires offsets to follow each producer's order, and real time.
func checkOrder(h *history.History, report *Report) {
	stored := map[string]history.Offset{}
	for s := range sightings(h) {
		if _, seen := stored[s.value]; !seen {
			stored[s.value] = s.offset
		}
	}
	checkProducerOrder(h, stored, report)
	for partition := range history.Partition(h.Partitions) {
		checkRealTimeOrder(h, partition, stored, report)
	}
}

func checkProducerOrder(h *history.History, stored map[string]history.Offset, report *Report) {
	type stream struct {
		producer  string
		partition history.Partition
	}
	latest := map[stream]string{}
	for _, send := range h.Sends {
		offset, found := stored[send.Value]
		if !found {
			continue
		}
		key := stream{send.Producer.Name, send.Partition}
		if earlier, exists := latest[key]; exists && stored[earlier] > offset {
			report.addf(Reordered, "%q is at %d/%d, before %q at %d, which was sent first", send.Value, send.Partition, offset, earlier, stored[earlier])
		}
		// A plain request that its client gave up on may still arrive after later ones.
		if send.Acknowledged || send.Producer.Idempotent {
			latest[key] = send.Value
		}
	}
}

// checkRealTimeOrder requires a record to come after all that was acknowledged
// at acks=all, to any producer, before it was sent.
func checkRealTimeOrder(h *history.History, partition history.Partition, stored map[string]history.Offset, report *Report) {
	var promised []history.Send
	for _, send := range h.Sends {
		if send.Partition == partition && send.Acknowledged && send.Producer.AcksAll {
			promised = append(promised, send)
		}
	}
	slices.SortFunc(promised, func(a, b history.Send) int { return cmp.Compare(a.Completed, b.Completed) })
	highest := history.Send{Offset: -1}
	for _, send := range h.Sends {
		for ; len(promised) > 0 && promised[0].Completed < send.Invoked; promised = promised[1:] {
			if promised[0].Offset > highest.Offset {
				highest = promised[0]
			}
		}
		if offset, found := stored[send.Value]; found && send.Partition == partition && offset < highest.Offset {
			report.addf(Reordered, "%q is at %d/%d, though %q had been acknowledged at %d when it was sent", send.Value, partition, offset, highest.Value, highest.Offset)
		}
	}
}
