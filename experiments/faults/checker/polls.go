package checker

import "github.com/millrace/millrace/experiments/faults/history"

// checkPolls requires every reader to be given each offset once and in turn,
// save those that retention took first.
func checkPolls(h *history.History, report *Report) {
	follow := func(reader string, partition history.Partition, next history.Offset, records []history.Record) history.Offset {
		for _, record := range records {
			if record.Offset < next {
				report.addf(Reordered, "%s went back from offset %d to %d in partition %d", reader, next-1, record.Offset, partition)
			} else if record.Offset > next && !retired(h, partition, record.Offset-1) {
				report.addf(Skipped, "%s got offset %d of partition %d in place of %d", reader, record.Offset, partition, next)
			}
			next = record.Offset + 1
		}
		return next
	}
	type cursor struct {
		consumer  string
		partition history.Partition
	}
	positions := map[cursor]history.Offset{}
	for _, poll := range h.Polls {
		key := cursor{poll.Consumer, poll.Partition}
		positions[key] = follow(poll.Consumer, poll.Partition, positions[key], poll.Records)
	}
	for _, log := range h.Logs {
		if next := follow("the final read", log.Partition, 0, log.Records); next < log.End {
			report.addf(Skipped, "the final read of partition %d stops at offset %d, and the log ends at %d", log.Partition, next, log.End)
		}
	}
}
