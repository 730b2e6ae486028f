package inspect

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"strings"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/partition/aborted"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/multiraft/ledger"
)

// maxFindings of one partition are kept. More are only counted.
const maxFindings = 100

// Summary is what a partition's intact batches add up to. Its JSON form is the output of `log verify`.
type Summary struct {
	Partition
	// Start is the first offset in the files, and End follows the last. Consumers are not
	// shown those below Hidden.
	Start  batch.Offset `json:"start_offset"`
	End    batch.Offset `json:"end_offset"`
	Hidden batch.Offset `json:"hidden_before"`
	// Checkpointed is the offset below which a loss cannot pass for a torn write, or NoOffset.
	Checkpointed batch.Offset `json:"checkpointed_offset"`
	Segments     int          `json:"segments"`
	Compacted    int          `json:"compacted_segments"`
	Batches      int64        `json:"batches"`
	Bytes        int64        `json:"bytes"`
	// Records leaves out the markers, which Commits and Aborts count. Open is the transactions that have none yet.
	Records int64 `json:"records"`
	Commits int64 `json:"commit_markers"`
	Aborts  int64 `json:"abort_markers"`
	Open    int   `json:"open_transactions"`

	Damaged  bool                 `json:"damaged"`
	Findings []segmentlog.Finding `json:"findings"`
	Omitted  int                  `json:"findings_omitted"`
}

// Reading has the parts of a segmentlog.Inspection that a caller may add. Either may be nil.
type Reading struct {
	Skip  func(file string, end batch.Offset) bool
	Visit func(file string, position int64, b batch.Batch) error
}

// reader adds up a Summary.
type reader struct {
	Summary
	file string
	open map[batch.ProducerID]bool
}

// Read goes through one of the Partitions. Its error is no verdict on the data.
func (f *Folder) Read(ctx context.Context, p Partition, reading Reading) (Summary, error) {
	r := reader{Summary: Summary{Partition: p, Checkpointed: batch.NoOffset, Findings: []segmentlog.Finding{}}, open: map[batch.ProducerID]bool{}}
	inspection := segmentlog.Inspection{Skip: reading.Skip, Found: r.found, Visit: func(file string, position int64, b batch.Batch) error {
		if r.count(file, b); ctx.Err() != nil || reading.Visit == nil {
			return context.Cause(ctx)
		}
		return reading.Visit(file, position, b)
	}}
	dir := filepath.Join(f.path, p.Name())
	err := f.recall(&r, &inspection, aborted.Folder{Files: f.files, Dir: dir})
	if err == nil {
		err = segmentlog.Inspect(f.files, dir, inspection)
	}
	r.Open = len(r.open)
	return r.Summary, err
}

// recall gives the inspection what the Raft store has, and checks the files that only the checkpoint names.
func (f *Folder) recall(r *reader, inspection *segmentlog.Inspection, folder aborted.Folder) error {
	note := func(kind segmentlog.FindingKind, detail string) {
		r.found(segmentlog.Finding{Kind: kind, Offset: batch.NoOffset, Detail: strings.ReplaceAll(detail, folder.Dir+string(filepath.Separator), "")})
	}
	if r.group == 0 {
		note(segmentlog.Harmless, "the Raft store tells nothing of it, so each file is checked only by itself")
		return nil
	}
	stored, err := f.store.Replica(r.group)
	if err != nil {
		note(segmentlog.Damage, err.Error())
		return nil
	}
	checkpoint := stored.Checkpoint
	if checkpoint.Segments == nil {
		checkpoint = partition.EmptyCheckpoint(stored.Base.Mark, nil)
	}
	inspection.Manifest, inspection.EpochOf = checkpoint.Segments, ledger.New(stored.Base, stored.Entries).EpochOfBatch
	r.Start, r.End, r.Hidden = checkpoint.Segments.Start().Offset, checkpoint.Segments.End().Offset, checkpoint.HiddenBefore
	if r.Checkpointed = r.End; stored.State.Lost && len(ledger.New(stored.Base, stored.Entries).Members(stored.State.Commit).Voters) != 1 {
		note(segmentlog.Damage, "its broker found that it had lost data, and will rebuild it from another replica")
	}
	if err = checkpoint.Aborted.Check(folder); err == nil {
		_, err = checkpoint.Aborted.Between(folder, 0, math.MaxInt64)
	}
	if errors.Is(err, segmentlog.ErrDamaged) {
		note(segmentlog.Damage, "the list of aborted transactions: "+err.Error())
		return nil
	}
	return err
}

func (r *reader) found(f segmentlog.Finding) {
	// The first loss is kept even past the limit, so that a verdict has its reason.
	if len(r.Findings) < maxFindings || IsLoss(f) && !r.Damaged {
		r.Findings = append(r.Findings, f)
	} else {
		r.Omitted++
	}
	r.Damaged = r.Damaged || IsLoss(f)
}

func (r *reader) count(file string, b batch.Batch) {
	if r.Batches == 0 && r.Checkpointed == batch.NoOffset {
		r.Start = b.BaseOffset()
	}
	if file != r.file {
		if r.file, r.Segments = file, r.Segments+1; segmentlog.IsCompacted(file) {
			r.Compacted++
		}
	}
	r.Batches, r.Bytes, r.End = r.Batches+1, r.Bytes+b.Size(), max(r.End, b.NextOffset())
	switch marker, is := b.Marker(); {
	case is && marker.Commit:
		r.Commits++
	case is:
		r.Aborts++
	case !b.Control():
		r.Records += int64(b.RecordCount())
	}
	if b.Control() {
		delete(r.open, b.ProducerID())
	} else if b.Transactional() && b.RecordCount() > 0 {
		r.open[b.ProducerID()] = true
	}
}
