package study

import (
	"context"
	"fmt"
	"slices"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/search"
	"github.com/millrace/millrace/bench/units"
)

const (
	// A heap is enough if one of heapTries runs reaches heapShare of the cell's median.
	heapShare = 0.95
	heapTries = 3
)

// searchRates runs a cell's searches. Those of one repeat take their steps in turn.
func (s *session) searchRates(ctx context.Context, index int) error {
	cell := &s.plan.cells[index]
	if err := s.readyAll(ctx, index); err != nil {
		return err
	}
	for repeat := 1; repeat <= cell.Repeats; repeat++ {
		for round := range cell.Goal.Runs() {
			for _, v := range cell.turns(index, repeat+round) {
				i := slices.IndexFunc(s.manifest.Searches, func(r manifest.Search) bool {
					return r.Cell == cell.ID && r.Target == v.Target && r.Repeat == repeat
				})
				if i < 0 || s.manifest.Searches[i].Finished {
					continue
				}
				if err := s.searchStep(ctx, cell, v, &s.manifest.Searches[i]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// searchStep takes the next step of a search, which it rebuilds from the stored ones.
func (s *session) searchStep(ctx context.Context, cell *Cell, v *Variant, record *manifest.Search) error {
	finder, err := search.New(*cell.Goal)
	if err != nil {
		return err
	}
	for _, step := range record.Steps {
		if rate, more := finder.Next(); !more || rate != step.Rate {
			return fmt.Errorf("cannot resume the search of %s on %s: one of its stored runs is missing or changed", cell.ID, v.Target)
		}
		finder.Record(s.stored(step.Folder), step.Folder)
	}
	rate, _ := finder.Next()
	what := "searching at " + units.Rate(rate) + "/s"
	if rate == 0 {
		what = "flat out"
	}
	folder := runFolder(cell.ID, v.Target, fmt.Sprintf("search-%d-step-%02d", record.Repeat, len(record.Steps)+1))
	kept, err := s.keepRun(ctx, cell, v, v.Load.AtRate(rate), folder, what)
	if err != nil {
		return err
	}
	finder.Record(kept.result, kept.folder)
	finder.Curve().Fill(record)
	return s.save()
}

// searchHeaps finishes the heap searches of cells, whose own runs are over.
func (s *session) searchHeaps(ctx context.Context, cells []Cell) error {
	for i := range s.manifest.Heaps {
		record := &s.manifest.Heaps[i]
		if at := slices.IndexFunc(cells, func(cell Cell) bool { return cell.ID == record.Cell }); at >= 0 && !record.Finished {
			s.step = "heap search of " + record.Cell
			s.say("The %s on %s", s.step, record.Target)
			if err := s.searchHeap(ctx, &cells[at], record); err != nil {
				return err
			}
		}
	}
	return nil
}

// searchHeap bisects a variant's heaps. The first step is the cell's median run, at the target's own heap.
func (s *session) searchHeap(ctx context.Context, cell *Cell, record *manifest.HeapSearch) error {
	v := cell.variant(record.Target)
	peak, folder := s.medianRun(cell.ID, v.Target)
	if len(record.Steps) == 0 && peak > 0 {
		record.Steps, record.SmallestBytes = append(record.Steps, manifest.HeapStep{HeapBytes: v.heap(), Folder: folder, Good: true}), new(v.heap())
	}
	for open := v.Heaps; len(open) > 0 && peak > 0; {
		middle := (len(open) - 1) / 2
		i := slices.IndexFunc(record.Steps, func(step manifest.HeapStep) bool { return step.HeapBytes == open[middle] })
		if i < 0 {
			step, err := s.tryHeap(ctx, cell, *v, open[middle], peak)
			if err != nil {
				return err
			}
			i, record.Steps = len(record.Steps), append(record.Steps, step)
		}
		if record.Steps[i].Good {
			record.SmallestBytes, open = new(open[middle]), open[:middle]
		} else {
			open = open[middle+1:]
		}
		if err := s.save(); err != nil {
			return err
		}
	}
	record.Finished = true
	return s.save()
}

// tryHeap measures a variant with another heap. The step names the best of its runs.
func (s *session) tryHeap(ctx context.Context, cell *Cell, v Variant, heap int64, peak float64) (manifest.HeapStep, error) {
	v.Spec.Heap = heap
	step, best := manifest.HeapStep{HeapBytes: heap}, 0.0
	defer s.stop(v.Target)
	// A heap that is too small may keep the broker from starting, or from living through its warming.
	if err := s.stand(ctx, cell, &v); err != nil {
		step.Reason = "the broker did not start"
		s.say("  %s, %d MiB: %s", v.Target, heap>>20, step.Reason)
		return step, context.Cause(ctx)
	}
	if failure := s.warm(ctx, cell, &v).Error; failure != "" || ctx.Err() != nil {
		step.Reason = failure
		return step, context.Cause(ctx)
	}
	s.up[v.Target].warmed = cell.ID

	for try := 1; try <= heapTries && !step.Good && s.up[v.Target] != nil; try++ {
		folder := runFolder(cell.ID, v.Target, fmt.Sprintf("heap-%dKiB-%d", heap>>10, try))
		kept, err := s.keepRun(ctx, cell, &v, v.Load, folder, fmt.Sprintf("%d MiB", heap>>20))
		if err != nil {
			return step, err
		}
		if kept.failure != "" {
			step.Folder, step.Reason = kept.folder, kept.failure
			break
		}
		if rate := rateOf(kept.result); rate > best {
			best, step.Folder, step.Good = rate, kept.folder, rate >= heapShare*peak
		}
	}
	if !step.Good && step.Reason == "" {
		step.Reason = fmt.Sprintf("it reached %.1f%% of the peak", 100*best/peak)
	}
	return step, nil
}
