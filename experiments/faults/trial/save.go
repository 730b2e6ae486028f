package trial

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/experiments/faults/history"
)

// Summary is the run's anomalies and timeline, for people.
func (r *Result) Summary() string {
	var text bytes.Buffer
	fmt.Fprintf(&text, "seed %d: %v\n", r.Spec.Seed, r.Spec)
	for _, anomaly := range r.Anomalies {
		fmt.Fprintln(&text, anomaly)
	}
	notes := slices.Concat(r.History.Timeline, r.History.Crashes, r.History.Stalls)
	slices.SortStableFunc(notes, func(a, b history.Note) int { return cmp.Compare(a.At, b.At) })
	for _, note := range notes {
		fmt.Fprintf(&text, "%10v  %s\n", note.At.Round(time.Millisecond), note.Text)
	}
	return text.String()
}

// Save writes the summary, the history and each broker's log into a new folder
// under parent, and returns the folder.
func (r *Result) Save(parent string) (string, error) {
	encoded, err := json.Marshal(r.History)
	if err := errors.Join(err, os.MkdirAll(parent, 0o755)); err != nil {
		return "", err
	}
	folder, err := os.MkdirTemp(parent, fmt.Sprintf("seed-%d-", r.Spec.Seed))
	if err != nil {
		return "", err
	}
	files := map[string][]byte{"summary.txt": []byte(r.Summary()), "history.json": encoded}
	for broker, log := range r.Logs {
		files[fmt.Sprintf("broker-%d.log", broker)] = log
	}
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), content, 0o644))
	}
	return folder, err
}
