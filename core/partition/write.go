package partition

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/segmentlog"
)

// Write appends batches to the log, whether they came from Take or from the
// leader, and starts their flush. It keeps no reference to them. After an error
// the replica must stop.
func (p *Partition) Write(batches []batch.Batch) error {
	if len(batches) == 0 {
		return nil
	}
	if err := p.appendToLog(batches); err != nil {
		p.Abandon()
		return err
	}
	for _, a := range p.taken {
		a.Batch = nil
		a.Client.Consumed()
	}
	if len(p.taken) > 0 {
		p.await(p.taken[0].epoch, p.taken...)
	}
	p.forgetTaken()
	return nil
}

// Abandon refuses the batches from Take that will not be written.
func (p *Partition) Abandon() {
	refuse(p.taken, kerr.KafkaStorageError)
	p.forgetTaken()
}

func (p *Partition) forgetTaken() {
	clear(p.taken)
	p.taken = p.taken[:0]
}

// refuse ends appends that never reached the log.
func refuse(appends []*Append, cause error) {
	for _, a := range appends {
		a.Batch, a.Err = nil, cause
		a.Client.Consumed()
		a.Client.Answered()
	}
}

func (p *Partition) appendToLog(batches []batch.Batch) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	topic, written := p.Settings(), now()
	if err := p.log.Append(batches, segmentlog.Rolling{Bytes: topic.SegmentBytes, Millis: topic.SegmentMillis, Now: written}); err != nil {
		return err
	}
	var records, bytes int64
	transactional := false
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range batches {
		if first := p.record(b, written); first != batch.NoOffset && p.status.Leading {
			p.leader.closing = append(p.leader.closing, closing{first, b.BaseOffset()})
		}
		transactional = transactional || b.Transactional()
		if state, queued := p.leader.ahead[b.ProducerID()]; queued && state.Newest() == b.BaseOffset() {
			delete(p.leader.ahead, b.ProducerID())
		}
		records, bytes = records+int64(b.RecordCount()), bytes+int64(len(b))
	}
	p.countProducers()
	if p.status.Leading {
		p.produced = Produced{p.produced.Records + records, p.produced.Bytes + bytes}
		end := p.log.End()
		p.leader.writes, p.leader.appended = append(p.leader.writes[:min(len(p.leader.writes), maxWrites)], end), end.Offset
		if transactional {
			p.leader.awaited = append(p.leader.awaited[:min(len(p.leader.awaited), maxWrites)], end)
		}
	}
	p.shared.Batches.Add(int64(len(batches)))
	p.shared.Records.Add(records)
	p.shared.Bytes.Add(bytes)
	if transactional {
		p.startFlush()
	} else {
		p.scheduleFlush()
	}
	return nil
}

// Truncate removes, durably, the batches after the first count, none of which
// the group has committed, and rebuilds the history without them.
func (p *Partition) Truncate(count segmentlog.Count) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	if count >= p.log.End().Batches {
		return nil
	}
	p.candidate = nil
	if err := p.log.Truncate(count); err != nil {
		return err
	}
	rebuilt, at := p.checkpoint.history(), now()
	rebuilt.aborts = new(rebuilt.aborts.Over(*p.aborts))
	err := p.log.Scan(p.checkpoint.Segments.End().Batches, count, func(b batch.Batch) { rebuilt.record(b, at) })
	p.setHistory(rebuilt)
	return err
}

func (p *Partition) setHistory(h history) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.history = h
	p.countProducers()
}
