package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// `bench sink --measure` starts its own executable as the sink, and in a test that is this one.
func init() {
	if len(os.Args) > 2 && os.Args[1] == "bench" && os.Args[2] == "sink" {
		main()
	}
}

func TestBenchSinkMeasuresEitherDriver(t *testing.T) {
	for driver, flags := range map[string]string{"raw": "--keys uniform --partitions 20", "client": "--driver client"} {
		status, stdout, stderr := runWords(t.Context(), "bench sink --measure --warmup 0s --duration 700ms -X buffer.memory=20000 "+flags)
		if status != 0 || !regexp.MustCompile(`^The `+driver+` driver.*\n +rate +[1-9]`).MatchString(stdout) {
			t.Errorf("exit status %d: %s%s", status, stdout, stderr)
		}
	}
}

func TestBenchSinkEndsWithItsStandardInput(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), os.Args[0], "bench", "sink", "--listen", "127.0.0.1:0", "--until-stdin-closes").CombinedOutput()
	if err != nil || !regexp.MustCompile(`^ready: 127.0.0.1:\d+\ndiscarded 0 records`).Match(output) {
		t.Errorf("%v: %s", err, output)
	}
}

func TestBenchSinkRefusesWhatItWouldIgnore(t *testing.T) {
	for flags, want := range map[string]string{
		"--producers 2":                      "needs --measure",
		"--measure --listen 127.0.0.1:0":     "--listen",
		"--measure --rate 5":                 "unknown flag",
		"--measure --record-size 3":          "record-size",
		"--measure -X max.block.ms=5":        "max.block.ms",
		"--measure -X security.protocol=SSL": "no TLS",
	} {
		if status, _, stderr := runWords(t.Context(), "bench sink "+flags); status != exitUsage || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit status %d and %q, want %q", flags, status, stderr, want)
		}
	}
}
