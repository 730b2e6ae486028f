package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/bench/ceilings"
)

func runCeilings(ctx context.Context, args ...string) (status int, stdout, stderr string) {
	var out, logs bytes.Buffer
	status = run(ctx, append([]string{"bench", "ceilings"}, args...), &out, &logs)
	return status, out.String(), logs.String()
}

func TestCeilingsArePrintedAndSavedOnce(t *testing.T) {
	out := filepath.Join(t.TempDir(), "new")
	status, stdout, stderr := runCeilings(t.Context(), "--quick", "--repeats", "1", "--max-data", "32MiB", "--json", "--out", out)
	var measured ceilings.Ceilings
	if err := json.Unmarshal([]byte(stdout), &measured); status != 0 || err != nil {
		t.Fatalf("status %d, %v: %s", status, err, stderr)
	}
	if measured.SchemaVersion != ceilings.SchemaVersion || !measured.Quick || len(measured.Hosts[0].Disk.Buffered.Samples) != 1 {
		t.Errorf("got %s", stdout)
	}
	if status, _, stderr := runCeilings(t.Context(), "--out", out); status != exitFailure || !strings.Contains(stderr, "exists") {
		t.Errorf("into the same folder: status %d, %s", status, stderr)
	}
	saved, _ := os.ReadFile(filepath.Join(out, ceilingsFile))
	if entries, _ := os.ReadDir(out); string(saved) != stdout || len(entries) != 1 {
		t.Errorf("the folder holds %v, and %s", entries, saved)
	}
}

func TestInterruptedCeilingsLeaveNoFolder(t *testing.T) {
	parent := t.TempDir()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	status, stdout, stderr := runCeilings(ctx, "--out", filepath.Join(parent, "new"))
	if left, _ := os.ReadDir(parent); status != exitFailure || stdout != "" || !strings.Contains(stderr, "interrupted") || len(left) > 0 {
		t.Errorf("status %d, %q, %q, and %v is left", status, stdout, stderr, left)
	}
}

func TestCeilingsRefuseWrongUsage(t *testing.T) {
	for flag, want := range map[string]string{
		"--repeats=0": "from 1 to", "--repeats=101": "from 1 to", "--max-data=0": "at least 32MiB", "--max-data=lots": "not a size",
	} {
		if status, _, stderr := runCeilings(t.Context(), flag); status != exitUsage || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, %s", flag, status, stderr)
		}
	}
}
