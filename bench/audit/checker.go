package audit

// Checker follows one partition, read from offset 0. It is for one goroutine.
type Checker struct {
	partition int32
	streams   []stream // by producer
	room      budget
	position  int64 // the offset after the highest one read
	finished  bool

	consumed, duplicated, reordered, corrupt int64
	abortedRead                              int64
	expired                                  int64 // offsets that retention took before they were read
}

// stream is what has been read of one producer's records in one partition:
// every sequence number below next that is neither missing nor skipped.
type stream struct {
	next int64
	// A gap is skipped if retention took offsets between the records on its two
	// sides, and may have taken these. Retention is no excuse for the missing.
	missing, skipped spans
	expired          int64 // the checker's count when next was last advanced
}

// NewChecker returns a checker that has read nothing.
func NewChecker(partition int32, producers int) *Checker {
	return &Checker{partition: partition, streams: make([]stream, producers)}
}

// Position returns the offset after the highest one that is accounted for.
func (c *Checker) Position() int64 { return c.position }

// Check is CheckKeyed for a record without a key.
func (c *Checker) Check(value []byte, offset, logStart int64) (Stamp, bool) {
	return c.CheckKeyed(nil, value, offset, logStart)
}

// CheckKeyed accounts for one record. logStart is the partition's first offset
// as the same fetch reported it: only offsets skipped below it are put down to
// retention. It returns the stamp, and true if the record is intact and read
// for the first time.
func (c *Checker) CheckKeyed(key, value []byte, offset, logStart int64) (Stamp, bool) {
	c.skipTo(min(offset, logStart))
	c.position = max(c.position, offset+1)

	stamp, intact := read(key, value, c.partition)
	if !intact || stamp.Producer >= len(c.streams) {
		if string(value) != Marker {
			c.consumed++
			c.corrupt++
		}
		return stamp, false
	}
	c.consumed++
	stream := &c.streams[stamp.Producer]
	switch {
	case stamp.Sequence >= stream.next:
		if stamp.Sequence > stream.next {
			if stamp.Sequence >= firstDoomed {
				c.abortedRead++
				return stamp, false
			}
			c.gapsOf(stream).add(span{stream.next, stamp.Sequence}, &c.room)
		}
		stream.next, stream.expired = stamp.Sequence+1, c.expired
	case stream.missing.remove(stamp.Sequence, &c.room) || stream.skipped.remove(stamp.Sequence, &c.room):
		c.reordered++
	default:
		c.duplicated++
		return stamp, false
	}
	return stamp, true
}

// Pass accounts for an offset that holds nothing for a consumer: a transaction's marker, or
// the last of an aborted batch. logStart is as for CheckKeyed.
func (c *Checker) Pass(offset, logStart int64) {
	c.skipTo(min(offset, logStart))
	c.position = max(c.position, offset+1)
}

// gapsOf returns the set that a gap after the stream's last record belongs in.
func (c *Checker) gapsOf(stream *stream) *spans {
	if stream.expired == c.expired {
		return &stream.missing
	}
	return &stream.skipped
}

// Finish gives the partition's first and end offsets after the last write.
// Until a checker has been read to that end, nothing it lacks is called lost.
func (c *Checker) Finish(logStart, logEnd int64) {
	c.skipTo(logStart)
	c.finished = c.position >= logEnd
}

// NothingExpired follows Finish for a log without retention. Records below the
// start that its broker reports are then lost like any others.
func (c *Checker) NothingExpired() { c.expired = 0 }

func (c *Checker) skipTo(offset int64) {
	if offset > c.position {
		c.expired += offset - c.position
		c.position = offset
	}
}
