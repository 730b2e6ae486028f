package stored

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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

// ReadRun returns the run in dir. If there is none, the error is fs.ErrNotExist.
func ReadRun(dir string) (*result.Result, error) {
	r, err := Read[result.Result](filepath.Join(dir, ResultFile), result.SchemaVersion)
	if err != nil {
		return nil, err
	}
	for _, log := range logs(r) {
		*log.histogram = latency.New()
	}
	return r, nil
}
