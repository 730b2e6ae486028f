package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/report"
)

const tinyExperiment = `
title: <b>Tiny</b>
repeats: 1
warming: {most: 0}
workload: {rate: 2000, partitions: 2, warmup: 0s, duration: 200ms, retain: 8MiB}
targets:
  flushed: {kind: millrace, side: subject}
  cached: {kind: millrace, side: baseline, topic-settings: {write.caching: true}}
vary: {driver: [raw, client]}
`

func writeExperiment(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mine.yaml")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

// cancelOn is a progress stream that cancels once a text is written to it.
type cancelOn struct {
	text   string
	cancel func()
	strings.Builder
}

func (c *cancelOn) Write(p []byte) (int, error) {
	if strings.Contains(string(p), c.text) {
		c.cancel()
	}
	return c.Builder.Write(p)
}

// This test starts the real broker as processes.
func TestAnExperimentIsInterruptedAndResumed(t *testing.T) {
	file, out := writeExperiment(t, tinyExperiment), t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	progress := &cancelOn{text: "[2/2]", cancel: cancel}
	status := run(ctx, []string{"experiment", "run", file, "--quick", "--out", out}, io.Discard, progress)
	if status != exitFailure || !strings.Contains(progress.String(), "interrupted\nThe finished runs are kept") {
		t.Fatalf("exit status %d: %s", status, progress)
	}
	if _, err := os.Stat(filepath.Join(out, "broker-data")); err == nil {
		t.Error("the brokers' data is left")
	}
	kept, err := report.Read(filepath.Join(out, "runs/driver-raw/cached/1"))
	if err != nil {
		t.Fatal(err)
	}

	status, stdout, stderr := runWords(t.Context(), "experiment run --quick", file, "--out", out)
	if status != 0 || !strings.Contains(stdout, filepath.Join(out, report.PageFile)) {
		t.Fatalf("exit status %d: %s%s", status, stdout, stderr)
	}
	m, err := manifest.Read(out)
	if err != nil || len(m.Runs) != 4 || m.Ceilings == nil {
		t.Fatalf("%+v, %v", m, err)
	}
	for _, each := range m.Runs {
		r, err := report.Read(filepath.Join(out, each.Folder))
		if err != nil {
			t.Fatal(err)
		}
		if r.Audit.Sent == 0 || r.Audit.Consumed != r.Audit.Sent || "driver-"+r.Client.Driver != each.Cell ||
			strings.HasPrefix(r.Durability, "written") != (each.Target == "cached") && !r.Broker.InMemory() {
			t.Errorf("%s: %s driver, %q, %+v", each.Folder, r.Client.Driver, r.Durability, r.Audit)
		}
		if each.Folder == "runs/driver-raw/cached/1" && !r.StartedAt.Equal(kept.StartedAt) {
			t.Error("a finished run was made again")
		}
	}
	for _, name := range []string{manifest.File, "summary.json", report.PageFile} {
		saved, err := os.ReadFile(filepath.Join(out, name))
		if err != nil || strings.Contains(string(saved), filepath.Dir(out)) || strings.Contains(string(saved), "<b>Tiny") {
			t.Errorf("%s is missing, or holds a path or the user's markup: %v", name, err)
		}
	}
}

func TestABuiltinExperimentCanBeCopiedAndChanged(t *testing.T) {
	_, list, _ := runWords(t.Context(), "experiment list")
	_, source, _ := runWords(t.Context(), "experiment show versus-kafka")
	file := writeExperiment(t, strings.Replace(source, "record-size: 1KiB", "record-size: 777", 1))
	status, plan, stderr := runWords(t.Context(), "experiment run --dry-run --only b-3", file)
	if status != 0 || strings.Count(plan, "777 B") != 2 || !strings.Contains(plan, "2 cells") || !strings.Contains(list, "\nversus-kafka ") {
		t.Errorf("exit status %d:\n%s%s%s", status, list, plan, stderr)
	}
}

func TestExperimentMistakesAreUsageErrors(t *testing.T) {
	for words, want := range map[string]string{
		"run":                                    "name one experiment",
		"run versus-kafak":                       `did you mean "versus-kafka"?`,
		"show ack":                               `did you mean "acks"?`,
		"run missing.yaml":                       "no such file",
		"run acks --repeats 0":                   "--repeats must be",
		"run acks --duration 1ms":                "--duration must be",
		"run versus-kafka --only a-2-raw":        `the nearest is "a-1-raw"`,
		"run acks --hosts h.yaml --kafka-home k": "each agent has its own",
	} {
		expectOneLine(t, exitUsage, want, "experiment "+words)
	}
	expectOneLine(t, exitUsage, `mine.yaml:3: unknown field "repeat"; did you mean "repeats"?`,
		"experiment run", writeExperiment(t, strings.Replace(tinyExperiment, "repeats", "repeat", 1)))
}
