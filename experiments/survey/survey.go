// Package survey runs measurements that no workload can express, such as a read at
// a cold offset or a count of duplicates after a rebalance, and stores what they observe.
//
// It is internal to Millrace and not offered as API.
package survey

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/millrace/millrace/bench/machine"
	"github.com/millrace/millrace/bench/observation"
)

// Survey is one such measurement. Its name is also that of its folder under results/.
type Survey struct {
	Name, Question string
	Method         []string
	Quantities     []observation.Quantity
	// Full and Quick are about what it takes on two cores.
	Full, Quick Cost
	// Measure makes the runs, and records each in the lab. It leaves no process
	// behind. A run that fails is recorded so; an error means that no more could be made.
	Measure func(ctx context.Context, lab *Lab) error
}

// Cost is a survey's time, and the most that it has on disk at once.
type Cost struct {
	Time      time.Duration
	DiskBytes int64
}

// Options say how and where a survey runs.
type Options struct {
	Quick bool
	Seed  uint64
	// Out is the survey's own results folder.
	Out string
	// DataDir is an existing folder. The data goes in a temporary folder inside it.
	DataDir string
	// Executable is the millrace command.
	Executable string
	// Only, if not empty, is the id of the one system to measure.
	Only string
	// Log takes the progress.
	Log io.Writer
}

// Run makes the survey and saves what it observed, also when it fails part-way.
// What an earlier one saved in the folder is kept, under a dated name.
func (s Survey) Run(ctx context.Context, options Options) (*observation.Set, error) {
	if err := os.MkdirAll(options.Out, 0o777); err != nil {
		return nil, err
	}
	if err := setAside(options.Out); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(options.DataDir, "survey-")
	if err != nil {
		return nil, err
	}
	set := &observation.Set{
		SchemaVersion: observation.SchemaVersion, Name: s.Name, Question: s.Question, Method: s.Method,
		Quick: options.Quick, Seed: options.Seed, StartedAt: time.Now().UTC(),
		Machine: machine.Describe(), Build: machine.DescribeBuild(), Quantities: s.Quantities,
		Systems: []observation.System{}, Runs: []observation.Run{}, Skipped: []observation.Skip{},
	}
	options.DataDir = dir
	err = errors.Join(s.Measure(ctx, &Lab{Options: options, set: set}), ctx.Err())
	set.Complete, set.Seconds = err == nil, time.Since(set.StartedAt).Round(time.Second).Seconds()
	return set, errors.Join(err, set.Write(options.Out), os.RemoveAll(dir))
}

func setAside(dir string) error {
	path := filepath.Join(dir, observation.File)
	earlier, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Rename(path, strings.TrimSuffix(path, ".json")+earlier.ModTime().Format("-20060102-150405.000")+".json")
}
