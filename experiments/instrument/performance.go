package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/experiments/kafka"
	"github.com/millrace/millrace/experiments/target/child"
)

// performance runs Kafka's ProducerPerformance.
type performance struct {
	install   *kafka.Install
	scratch   string // an absolute folder
	bootstrap string
}

// errand is one run of it.
type errand struct {
	topic         string
	load          workload.Workload
	warmup, total int64 // records; the total includes the warm-up
	// fromFile has it pick payloads that are ready, in place of drawing a random number for each byte.
	fromFile bool
}

// printed is what it reports.
type printed struct {
	whole, steady float64 // records a second
	batchBytes    float64
}

func (p performance) run(ctx context.Context, e errand) (printed, error) {
	args := []string{
		"--bootstrap-server", p.bootstrap, "--topic", e.topic, "--throughput", "-1", "--print-metrics",
		"--num-records", strconv.FormatInt(e.total, 10), "--warmup-records", strconv.FormatInt(e.warmup, 10),
	}
	if e.fromFile {
		path := filepath.Join(p.scratch, "payloads")
		if err := os.WriteFile(path, payloadLines(e.load.RecordSize), 0o600); err != nil {
			return printed{}, err
		}
		args = append(args, "--payload-file", path)
	} else {
		args = append(args, "--record-size", strconv.Itoa(e.load.RecordSize))
	}
	args = append(args, "--command-property")
	for _, property := range e.load.Properties {
		args = append(args, property.Name+"="+property.Value)
	}
	// The heap is that of kafka-producer-perf-test.sh. The locale fixes its decimal point.
	flags := append(kafka.PerformanceFlags(), "-Xmx512M", "-Duser.language=en", "-Duser.country=US")
	command, err := p.install.Command(p.scratch, flags, "org.apache.kafka.tools.ProducerPerformance", args...)
	if err != nil {
		return printed{}, err
	}
	var output bytes.Buffer
	command.Stdout = &output
	if err := child.Run(ctx, "ProducerPerformance", command); err != nil {
		return printed{}, err
	}
	return parsePrinted(output.String(), e.total)
}

func payloadLines(size int) (lines []byte) {
	const count = 1000
	for range count {
		var line strings.Builder
		for line.Len() < size {
			line.WriteString(rand.Text())
		}
		lines = append(lines, line.String()[:size]+"\n"...)
	}
	return lines
}

// Only a summary has percentiles: the lines before it are of intervals.
var (
	wholeLine  = regexp.MustCompile(`(?m)^(\d+) records sent, ([\d.]+) records/sec .* 99\.9th`)
	steadyLine = regexp.MustCompile(`(?m)^\d+ steady state records sent, ([\d.]+) records/sec .* 99\.9th`)
	batchLine  = regexp.MustCompile(`(?m)^producer-metrics:batch-size-avg:.*: ([\d.]+)\s*$`)
)

// parsePrinted refuses a run in which records failed, which the tool leaves out
// of its count while it still exits with 0.
func parsePrinted(output string, total int64) (figures printed, err error) {
	whole, steady, batch := wholeLine.FindStringSubmatch(output), steadyLine.FindStringSubmatch(output), batchLine.FindStringSubmatch(output)
	if whole == nil || steady == nil || batch == nil {
		return printed{}, fmt.Errorf("ProducerPerformance printed no summary: %.500s", output)
	}
	if whole[1] != strconv.FormatInt(total, 10) {
		return printed{}, fmt.Errorf("ProducerPerformance delivered %s of %d records", whole[1], total)
	}
	_, err = fmt.Sscan(whole[2]+" "+steady[1]+" "+batch[1], &figures.whole, &figures.steady, &figures.batchBytes)
	return figures, err
}
