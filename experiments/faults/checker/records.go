package checker

import (
	"iter"

	"github.com/millrace/millrace/experiments/faults/history"
)

type place struct {
	partition history.Partition
	offset    history.Offset
}

// sighting is a promise that a value is at a place for good.
type sighting struct {
	place
	value, witness string
}

// sightings yields the final logs, then the acknowledgements at acks=all, then
// the polls. An acknowledgement at acks=1 promises nothing.
func sightings(h *history.History) iter.Seq[sighting] {
	return func(yield func(sighting) bool) {
		read := func(partition history.Partition, records []history.Record, witness string) bool {
			for _, record := range records {
				if !yield(sighting{place{partition, record.Offset}, record.Value, witness}) {
					return false
				}
			}
			return true
		}
		for _, log := range h.Logs {
			if !read(log.Partition, log.Records, "the final read") {
				return
			}
		}
		for _, send := range h.Sends {
			if send.Acknowledged && send.Producer.AcksAll && !yield(sighting{place{send.Partition, send.Offset}, send.Value, "its acknowledgement"}) {
				return
			}
		}
		for _, poll := range h.Polls {
			if !read(poll.Partition, poll.Records, poll.Consumer) {
				return
			}
		}
	}
}

// checkRecords requires that sightings pair values and places one to one, that
// each value was sent, and that each is still there at the end.
func checkRecords(h *history.History, report *Report) {
	sent := make(map[string]*history.Send, len(h.Sends))
	for i := range h.Sends {
		sent[h.Sends[i].Value] = &h.Sends[i]
	}
	kept := map[string]bool{}
	for _, log := range h.Logs {
		for _, record := range log.Records {
			kept[record.Value] = true
		}
	}
	byPlace, byValue := map[place]sighting{}, map[string]sighting{}
	for s := range sightings(h) {
		if first, seen := byPlace[s.place]; !seen {
			byPlace[s.place] = s
		} else if first.value != s.value {
			report.addf(Conflict, "offset %d of partition %d is %q to %s and %q to %s", s.offset, s.partition, first.value, first.witness, s.value, s.witness)
		}
		if first, seen := byValue[s.value]; seen {
			if first.place != s.place {
				report.addf(Duplicated, "%q is at %d/%d to %s and at %d/%d to %s", s.value, first.partition, first.offset, first.witness, s.partition, s.offset, s.witness)
			}
			continue
		}
		byValue[s.value] = s
		switch send := sent[s.value]; {
		case send == nil || send.Partition != s.partition:
			report.addf(Phantom, "%q is at %d/%d to %s, and was never sent there", s.value, s.partition, s.offset, s.witness)
		case send.Acknowledged && send.Offset != s.offset && !send.Producer.AcksAll:
			// acks=1 may lose a record, but not move it.
			report.addf(Duplicated, "%q was acknowledged at %d/%d, and is at %d to %s", s.value, s.partition, send.Offset, s.offset, s.witness)
		case !kept[s.value] && finalLog(h, s.partition) != nil && !retired(h, s.partition, s.offset):
			report.addf(Lost, "%q was at %d/%d to %s, and is not in the final log", s.value, s.partition, s.offset, s.witness)
		}
	}
}
