package cleaner

import (
	"bytes"
	"slices"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/segmentlog"
)

const (
	// roomStep is the most that is written between two looks at the free space,
	// which producers take from too.
	roomStep = 1 << 20
	// Under retention, a merged segment spans at most this fraction of retention.ms.
	// It expires with its newest record, so old ones could otherwise stay for ever.
	retentionShare = 4
)

// merge makes one segment out of one or more.
type merge struct {
	*pass
	first segmentlog.Summary
	// There is no draft until something changes. Till then, the batches of first
	// that end by unchanged are what it would hold.
	draft     *segmentlog.Draft
	unchanged batch.Offset
	// closing ends the segment, if the latest source's last batch was left out.
	closing batch.Batch
	// allowance may be written before the next look at the free space.
	allowance int64
}

// rewrite replaces the first of the segments, with as many that start below an
// offset as join it, and returns the rest. A segment that would stay as it is stays.
func (p *pass) rewrite(segments segmentlog.Manifest, before batch.Offset) (rest segmentlog.Manifest, err error) {
	m := &merge{pass: p, first: segments[0]}
	defer func() { m.draft.Discard() }()
	var last segmentlog.Summary
	var read int64
	for rest = segments; ; {
		last, rest, read = rest[0], rest[1:], read+rest[0].Bytes
		if err := m.take(last); err != nil {
			return nil, err
		}
		if len(rest) == 0 || rest[0].Start.Offset >= before || !m.admits(rest[0]) {
			break
		}
		if err := m.begin(); err != nil {
			return nil, err
		}
	}
	if m.draft == nil {
		return rest, nil
	}
	if err := m.add(m.closing); err != nil {
		return nil, err
	}
	if err := m.draft.Finish(last); err != nil {
		return nil, err
	}
	if err := p.commit(m.draft); err != nil {
		return nil, err
	}
	p.outcome.BytesBefore += read
	p.outcome.BytesAfter += m.draft.Summary().Bytes
	return rest, nil
}

// admits tells whether the next segment joins. How much of it stays is not known
// yet, so one that is half full takes the chance, and may end up half over.
// On a tight disk none joins, so that each swap frees space for the next.
func (m *merge) admits(next segmentlog.Summary) bool {
	so, owed := m.first, m.first.Bytes
	if m.draft != nil {
		so, owed = m.draft.Summary(), 0
	}
	topic, most := m.topic, so.Bytes+next.Bytes
	if topic.Delete && topic.RetentionMillis >= 0 && so.Latest >= 0 && int64(next.Newest()-so.Opened) > topic.RetentionMillis/retentionShare {
		return false
	}
	fits := most <= topic.SegmentBytes || so.Bytes <= topic.SegmentBytes/2 && next.Bytes <= topic.SegmentBytes
	return fits && most <= segmentlog.MaxSegmentBytes && owed+next.Bytes <= m.replica.Room()
}

func (m *merge) take(source segmentlog.Summary) error {
	m.closing = nil
	return m.scan(source, source.Start.Offset, func(b batch.Batch) (bool, error) {
		kept, err := m.sift(b)
		if err != nil {
			return false, err
		}
		result := kept
		if kept == nil && b.NextOffset() == source.End.Offset {
			// A marker stays whole, since some clients fail on a control batch without its record.
			if m.closing = b.Emptied(); b.Control() {
				m.closing = slices.Clone(b)
			}
			result = m.closing
		}
		if m.draft == nil && bytes.Equal(result, b) {
			if kept != nil {
				m.unchanged = b.NextOffset()
			}
			return true, nil
		}
		if err := m.begin(); err != nil {
			return false, err
		}
		return true, m.add(kept)
	})
}

// begin makes the draft, if there is none yet.
func (m *merge) begin() (err error) {
	if m.draft != nil {
		return nil
	}
	if m.draft, err = m.replica.Log().NewDraft(m.first.Start); err != nil || m.unchanged == 0 {
		return err
	}
	return m.scan(m.first, m.first.Start.Offset, func(b batch.Batch) (bool, error) { return b.NextOffset() < m.unchanged, m.add(b) })
}

// add does nothing with nil.
func (m *merge) add(b batch.Batch) error {
	size := int64(len(b))
	if size == 0 {
		return nil
	}
	if size > m.allowance {
		if m.allowance = min(m.replica.Room(), max(roomStep, size)); size > m.allowance {
			return ErrNoRoom
		}
	}
	m.allowance -= size
	if err := m.pace(size); err != nil {
		return err
	}
	return m.draft.Add(b)
}
