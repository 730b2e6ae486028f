package report

import (
	"errors"

	"github.com/millrace/millrace/bench/manifest"
)

// Experiment builds an experiment's summary.json, CSV files, plots, README.md
// and report.html from its manifest and run folders alone, and returns the
// conclusion and main tables for a terminal. The experiment may be unfinished.
func Experiment(dir string) (text string, err error) {
	if _, err := manifest.Read(dir); err != nil {
		return "", err
	}
	return "", errors.New("experiment reports are not built yet")
}
