package runner

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	scrapeTimeout  = 2 * time.Second
	maxMetricsSize = 16 << 20
)

// metrics are a broker's unlabelled millrace_ samples, by name.
type metrics map[string]float64

// scrape reads a page in Prometheus's text format.
func scrape(ctx context.Context, client *http.Client, url string) (metrics, error) {
	ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, fmt.Errorf("read metrics: %w", err)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("read metrics: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("read metrics: %s answered %s", request.URL.Redacted(), response.Status)
	}

	found := metrics{}
	lines := bufio.NewScanner(io.LimitReader(response.Body, maxMetricsSize))
	for lines.Scan() {
		fields := strings.Fields(lines.Text())
		if len(fields) < 2 || !strings.HasPrefix(fields[0], "millrace_") || strings.Contains(fields[0], "{") {
			continue
		}
		if value, err := strconv.ParseFloat(fields[1], 64); err == nil {
			found[fields[0]] = value
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("read metrics: %w", err)
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("read metrics: %s has none of Millrace's", request.URL.Redacted())
	}
	return found, nil
}

// clusterMetrics has the metrics of every broker, or of none.
type clusterMetrics []metrics

func (r *run) scrapeAll(ctx context.Context) (all clusterMetrics, err error) {
	all = make(clusterMetrics, len(r.MetricsURLs))
	for i, url := range r.MetricsURLs {
		if all[i], err = scrape(ctx, r.web, url); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// each returns every broker's sample, or nil if one lacks it.
func (c clusterMetrics) each(name string) (values []int64) {
	for _, broker := range c {
		value, ok := broker[name]
		if !ok {
			return nil
		}
		values = append(values, int64(value))
	}
	return values
}

// total returns nil for a sample that is absent.
func (c clusterMetrics) total(name string) *int64 {
	if values := c.each(name); values != nil {
		return new(sum(values))
	}
	return nil
}

// since returns the growth of a counter's total.
func (c clusterMetrics) since(before clusterMetrics, name string) *int64 {
	return growth(before.total(name), c.total(name))
}

// growth is nil for a counter that is absent or was reset.
func growth(first, last *int64) *int64 {
	if first == nil || last == nil || *last < *first {
		return nil
	}
	return new(*last - *first)
}
