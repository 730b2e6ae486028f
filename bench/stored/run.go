package stored

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/result"
)

// ResultFile is the name of a run folder's figures.
const ResultFile = "result.json"

// log is one of a run's histograms, with the summary of it that result.json holds.
type log struct {
	file      string
	histogram **latency.Histogram
	summary   *latency.Summary
}

func logs(r *result.Result) []log {
	return []log{
		{"produce.hlog", &r.Histograms.Produce, r.Latency.Produce},
		{"end-to-end.hlog", &r.Histograms.EndToEnd, r.Latency.EndToEnd},
		{"send-delay.hlog", &r.Histograms.SendDelay, r.Latency.SendDelay},
	}
}

// WriteRun stores a run in dir, which it creates if need be. The result is
// written last, so a folder that has one has its histograms too.
func WriteRun(dir string, r *result.Result) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	seconds := func(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
	for _, log := range logs(r) {
		histogram, path := *log.histogram, filepath.Join(dir, log.file)
		if histogram == nil || histogram.Count() == 0 {
			// An earlier try of the same run may have left one.
			if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			continue
		}
		var content bytes.Buffer
		if err := histogram.WriteLog(&content, r.StartedAt.Add(seconds(r.Workload.WarmupSeconds)), seconds(r.MeasuredSeconds)); err != nil {
			return err
		}
		if err := Replace(path, content.Bytes()); err != nil {
			return err
		}
	}
	return Write(filepath.Join(dir, ResultFile), r)
}

// ReadRun returns the run in dir, with its histograms, which must be those
// that the result summarizes. Only if there is no result is the error fs.ErrNotExist.
func ReadRun(dir string) (*result.Result, error) {
	path := filepath.Join(dir, ResultFile)
	r, err := Read[result.Result](path, result.SchemaVersion)
	if err != nil {
		return nil, err
	}
	if err := check(r); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	for _, log := range logs(r) {
		if *log.histogram, err = readLog(filepath.Join(dir, log.file), log.summary); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func readLog(path string, summary *latency.Summary) (*latency.Histogram, error) {
	if summary == nil {
		return latency.New(), nil
	}
	content, err := Bytes(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing, and %s summarizes it", path, ResultFile)
	} else if err != nil {
		return nil, err
	}
	histogram, err := latency.ReadLog(bytes.NewReader(content))
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if histogram.Count() != summary.Count || histogram.Percentile(99) != summary.P99 {
		return nil, fmt.Errorf("%s is not the histogram that %s summarizes: it has %d records and a p99 of %d µs, against %d and %d µs",
			path, ResultFile, histogram.Count(), histogram.Percentile(99), summary.Count, summary.P99)
	}
	return histogram, nil
}

// maxFigure is beyond any rate, count or time, and far from overflow.
const maxFigure = 1e15

// check refuses what no run writes, and what a report would have to misstate.
func check(r *result.Result) error {
	if !slices.Contains([]result.Status{result.Completed, result.Failed, result.Interrupted}, r.Status) {
		return fmt.Errorf("it has the unknown status %q", r.Status)
	}
	audit := r.Audit
	figures := []float64{
		r.Produce.RecordsPerSecond, r.MeasuredSeconds, r.Workload.Rate, r.Workload.WarmupSeconds,
		float64(audit.Sent), float64(audit.Lost), float64(audit.Duplicated), float64(audit.Reordered), float64(audit.Corrupt),
		float64(audit.Aborted), float64(audit.AbortedRead),
	}
	if t := r.Transactions; t != nil {
		figures = append(figures, float64(t.Committed), float64(t.Aborted), t.RecordsEach, t.MeanSeconds, t.CommitsPerSecond, t.WrittenPerSecond)
	}
	for _, point := range slices.Concat(r.Timeline.Produced, r.Timeline.Consumed) {
		// The stored basis falls when a new leader truncates its log.
		figures = append(figures, point.Seconds, math.Abs(point.RecordsPerSecond))
	}
	if r.Produce.Basis == result.Stored {
		figures[0] = math.Abs(figures[0])
	}
	if i := slices.IndexFunc(figures, func(figure float64) bool { return figure < 0 || figure > maxFigure }); i >= 0 {
		return fmt.Errorf("it has a rate, time or count of %g", figures[i])
	}
	if audit.Clean && audit.Faults() > 0 {
		return errors.New("its audit is called clean, and counts faults")
	}
	return nil
}

// maxDepth is how far below a folder FindRuns looks.
const maxDepth = 4

// FindRuns returns the run folders at or below dir, relative to it, in order of name.
func FindRuns(dir string) (folders []string, err error) {
	if info, err := os.Stat(dir); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, fmt.Errorf("%s is a file; name the folder that holds the results", dir)
	}
	var visit func(folder string, depth int) error
	visit = func(folder string, depth int) error {
		if _, err := os.Lstat(filepath.Join(dir, folder, ResultFile)); err == nil {
			folders = append(folders, folder)
			return nil
		}
		entries, err := os.ReadDir(filepath.Join(dir, folder))
		for _, entry := range entries {
			// Stat follows a link to a run kept elsewhere. The depth ends a loop of them.
			below := filepath.Join(folder, entry.Name())
			if info, unknown := os.Stat(filepath.Join(dir, below)); err == nil && unknown == nil && info.IsDir() && depth < maxDepth {
				err = visit(below, depth+1)
			}
		}
		return err
	}
	err = visit(".", 0)
	return folders, err
}
