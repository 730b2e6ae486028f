package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/stored/storedtest"
)

func TestBenchCompareAndReportStatuses(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for name, rate := range map[string]float64{"before": 1000, "after": 900} {
		for i := range 3 {
			storedtest.Store(t, filepath.Join(name, fmt.Sprint(i)), storedtest.Run(rate+float64(i), time.Millisecond))
		}
	}
	for _, test := range []struct {
		words  string
		status int
		want   string
	}{
		{"compare before after", 1, "worse by 9.99%"},
		{"compare after before", 0, "PASS"},
		{"compare before after --threshold 15%", 0, "PASS"},
		{"compare before after --threshold 15 --rule-out 5%", 1, "not ruled out"},
		{"compare before after --threshold 15 --rule-out 12%", 0, "is ruled out"},
		{"compare before after --metric memory", 0, "peak memory"},
		{"compare before/0 after/0", 0, "0.90×"},
		{"compare before/0 after/0 --threshold 5%", 1, "repeat each side"},
		{"compare before absent", 1, "absent"},
		{"compare", 2, "two folders"},
		{"compare before", 2, "no experiment"},
		{"compare before after --threshold 0.05", 2, "write 5% or 0.05%"},
		{"compare before after --rule-out NaN", 2, "not a percentage"},
		{"compare before after --metric speed", 2, "throughput, drain"},
		{"compare before after --candidate kafka", 2, "no target"},
		{"report before/1", 0, "Report: before/1/report.html"},
		{"report before/1/result.json", 1, "name the folder"},
		{"report", 2, "one folder"},
	} {
		status, stdout, stderr := runWords(t.Context(), "bench "+test.words)
		if status != test.status || !strings.Contains(stdout+stderr, test.want) {
			t.Errorf("%s: status %d, want %d and %q in:\n%s%s", test.words, status, test.status, test.want, stdout, stderr)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "before", "1", "throughput.svg")); err != nil {
		t.Error(err)
	}
	var compared struct{ Gate struct{ Passed *bool } }
	_, stdout, _ := runWords(t.Context(), "bench compare before after --json")
	if err := json.Unmarshal([]byte(stdout), &compared); err != nil || compared.Gate.Passed == nil || *compared.Gate.Passed {
		t.Errorf("%v in %s", err, stdout)
	}
}
