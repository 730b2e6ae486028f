package interop

import "fmt"

// storedRecord is a record in the log, with the codec of its batch.
type storedRecord struct {
	record
	codec codec
}

// topicLog is a topic's content, indexed by partition and then by offset.
type topicLog [][]storedRecord

// offsets is indexed by partition.
type offsets []int64

func (l topicLog) ends() offsets {
	ends := make(offsets, len(l))
	for partition, records := range l {
		ends[partition] = int64(len(records))
	}
	return ends
}

// checkShipment says how the records in the log that have a shipment's headers differ from it.
func checkShipment(log topicLog, s shipment) error {
	order := map[record]int{}
	for i, r := range s.records {
		order[r] = i
	}
	found := map[record]bool{}
	for partition, records := range log {
		previous := -1
		for offset, stored := range records {
			if stored.headers != s.headers {
				continue
			}
			at := position{int32(partition), int64(offset)}
			i, written := order[stored.record]
			switch {
			case !written:
				return fmt.Errorf("%v holds %v, which was never written", at, stored.record)
			case s.idempotent && found[stored.record]:
				return fmt.Errorf("%v repeats %v", at, stored.record)
			case s.idempotent && i < previous:
				return fmt.Errorf("%v holds %v out of order", at, stored.record)
			// Some clients send a batch uncompressed if it would not shrink, as a lone null value does not.
			case stored.codec != s.codec && stored.value != null:
				return fmt.Errorf("%v is in a batch with the codec %s, not %s", at, stored.codec, s.codec)
			}
			found[stored.record], previous = true, i
		}
	}
	for _, r := range s.records {
		if !found[r] {
			return fmt.Errorf("%v was acknowledged, and is not in the log", r)
		}
	}
	return nil
}

// checkDeliveries says what is wrong with what a group's members printed while
// its commits went from the given offsets to the log's end. Records may come
// twice, as they do after a rebalance, but not once they are committed.
func checkDeliveries(log topicLog, committed offsets, deliveries []delivery) error {
	ends, delivered := log.ends(), map[position]bool{}
	for _, d := range deliveries {
		switch {
		case int(d.partition) >= len(log) || d.offset >= ends[d.partition]:
			return fmt.Errorf("it read %v, which does not exist", d.position)
		case d.offset < committed[d.partition]:
			return fmt.Errorf("it read %v again, after committing %d", d.position, committed[d.partition])
		case d.record != log[d.partition][d.offset].record:
			return fmt.Errorf("it read %v at %v, which holds %v", d.record, d.position, log[d.partition][d.offset].record)
		}
		delivered[d.position] = true
	}
	for partition, end := range ends {
		for offset := committed[partition]; offset < end; offset++ {
			if at := (position{int32(partition), offset}); !delivered[at] {
				return fmt.Errorf("it never read %v, which holds %v", at, log[partition][offset].record)
			}
		}
	}
	return nil
}

// checkCopy says how the records of a copy differ from those of a log. Their offsets and codecs may.
func checkCopy(log, copied topicLog) error {
	for partition, records := range log {
		for i, stored := range records[:min(len(records), len(copied[partition]))] {
			if got := copied[partition][i].record; got != stored.record {
				return fmt.Errorf("the copy has %v in place of %v, which holds %v", got, position{int32(partition), int64(i)}, stored.record)
			}
		}
		if len(copied[partition]) != len(records) {
			return fmt.Errorf("the copy of partition %d has %d records of %d", partition, len(copied[partition]), len(records))
		}
	}
	return nil
}
