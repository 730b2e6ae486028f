package metrics

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/millrace/millrace/core/tally"
)

func TestNoRequestKeyCanSpoilAScrape(t *testing.T) {
	c := &Collector{Requests: new(tally.Requests), Refusals: new(tally.Refusals)}
	for key := range int16(len(c.Requests)) {
		c.Requests.Answered(key, time.Millisecond, 1, 1, false)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(requestsOnly{c})
	families, err := registry.Gather()
	if err != nil || len(families) == 0 {
		t.Fatalf("%d metrics, and %v", len(families), err)
	}
	if text := families[0].String(); !strings.Contains(text, "Produce") || strings.Contains(text, "Unknown") {
		t.Errorf("the types of request are %s", text)
	}
}

type requestsOnly struct{ *Collector }

func (c requestsOnly) Collect(out chan<- prometheus.Metric) {
	c.collectRequests(page{out: out, described: map[string]*prometheus.Desc{}})
}
