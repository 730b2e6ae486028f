package segmentlog

import (
	"errors"
	"slices"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/disk"
)

// SalvageCompacted returns a manifest from which Open can salvage a log that has
// less than an earlier manifest describes. It has the segments up to the end of the
// compacted ones, which Open could not find again, as far as their files are whole.
// A compacted file that is short is cut after its last intact batch, and countAt
// gives that place a count: above that of every mark before it, and not above the true one.
func SalvageCompacted(files disk.FS, dir string, m Manifest, countAt func(batch.Offset) Count) (Manifest, error) {
	l := &Log{files: files, dir: dir}
	var kept Manifest
	for _, summary := range m {
		if summary.Start == m.Compacted() {
			break
		}
		s := summary.segment()
		size, err := l.sizeOf(s, logSuffix)
		if err != nil {
			return nil, err
		}
		if size >= summary.Bytes {
			kept = append(kept, summary)
			continue
		}
		if size > 0 && s.compacted() {
			if err := l.cutShort(s, size); err != nil {
				return nil, err
			}
			if s.end.Batches = max(countAt(s.end.Offset), s.start.Batches+1); !s.empty() {
				kept = append(kept, s.summary())
			}
		}
		break
	}
	end := m.Start()
	if len(kept) > 0 {
		end = kept.End()
	}
	return slices.Concat(kept, EmptyManifest(end)), nil
}

// cutShort ends a compacted segment with the last batch that its file has intact.
func (l *Log) cutShort(s *segment, size int64) error {
	if err := l.openSegment(s); err != nil {
		return err
	}
	defer l.closeSegment(s)
	v := view{segment: *s, log: l}
	end, err := v.walk(s.beginning(), size, wholeBatches, func(boundary, batch.Batch) bool { return true })
	if err != nil && !errors.Is(err, ErrDamaged) {
		return err
	}
	s.end = end
	return errors.Join(s.file.Truncate(end.position), s.file.Flush())
}
