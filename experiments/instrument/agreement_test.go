package main

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestOnlyTheSummariesOfAWholeDeliveryAreRead(t *testing.T) {
	const output = `300 records sent, 600.0 records/sec (0.06 MB/sec), 1.0 ms avg latency, 2.0 ms max latency.
900 records sent, 450.500000 records/sec (0.04 MB/sec), 1.00 ms avg latency, 2.00 ms max latency, 1 ms 50th, 1 ms 95th, 2 ms 99th, 2 ms 99.9th.
400 steady state records sent, 800.250000 records/sec (0.08 MB/sec), 1.00 ms avg latency, 2.00 ms max latency, 1 ms 50th, 1 ms 95th, 2 ms 99th, 2 ms 99.9th.
producer-metrics:batch-size-avg:{client-id=perf-producer-client}     : 16000.500
`
	if got, err := parsePrinted(output, 900); err != nil || got != (printed{450.5, 800.25, 16000.5}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := parsePrinted(output, 1000); err == nil || !strings.Contains(err.Error(), "900 of 1000") {
		t.Errorf("with failed records: %v", err)
	}
	if _, err := parsePrinted(output[:100], 900); err == nil {
		t.Error("an interval was taken for the summary")
	}
}

func TestTheWitnessLeavesOutTheWarmUpAndTheIdleEnd(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(int64(second), 0) }
	var seen testimony
	for second, records := range []float64{0, 10, 20, 120, 220, 300, 300} {
		seen = append(seen, sighting{at(second), records})
	}
	byTime, _ := seen.rateDuring(at(2), at(4))
	bySize, _ := seen.rateBetween(20, 300)
	if _, err := seen.rateBetween(250, 300); byTime != 100 || bySize != 100 || !errors.Is(err, errUnseen) {
		t.Errorf("got %v, %v and %v", byTime, bySize, err)
	}
}

func TestTheTableGivesMediansAndRatios(t *testing.T) {
	var out strings.Builder
	err := setup{tools: []string{"client", javaRandom}}.print(&out, map[string][]reading{
		"client":   {{steady: 100, witnessed: 100}, {steady: 300, witnessed: 300}},
		javaRandom: {{steady: 160, whole: 100, witnessed: 200}},
	})
	text := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{"client driver 200 100 300 1.00 1.000", "whole run 100 100 100 2.00", "steady state 160 160 160 1.25 0.800"} {
		if err != nil || !strings.Contains(text, want) {
			t.Errorf("%v: %q is not in %s", err, want, text)
		}
	}
}
