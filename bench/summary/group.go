package summary

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stats"
)

// Group is the repeats of one cell on one target. Its figures come from the
// runs that are Counted, and every other run says why it is not.
type Group struct {
	Target     string `json:"target"`
	Counted    int    `json:"runs_counted"`
	Durability string `json:"durability,omitempty"`
	// Figures are medians over the runs. For a latency, quote the percentile in Latency.
	Figures map[Figure]*stats.Median `json:"figures"`
	Latency Latency                  `json:"latency_us"`
	// Loss is set if something was done to the brokers in these runs.
	Loss *Loss `json:"loss,omitempty"`
	// Bottleneck is the one named most often, and CeilingShare the median share in those runs.
	Bottleneck   string   `json:"bottleneck,omitempty"`
	CeilingShare *float64 `json:"ceiling_share"`
	// Unlike names the conditions that differ between the counted runs, which should be none.
	Unlike []string `json:"unlike_conditions,omitempty"`
	Runs   []*Run   `json:"runs"`
}

// Latency is percentiles of the merged histograms of a group's runs. Runs
// that held their rate are never merged with runs that did not.
type Latency struct {
	Regime   result.Regime    `json:"regime,omitempty"`
	Runs     int              `json:"runs"`
	Produce  *latency.Summary `json:"produce"`
	EndToEnd *latency.Summary `json:"end_to_end"`
	// Merged is kept for cells whose metric is latency.
	Merged result.Histograms `json:"-"`
}

// Loss is the sum of audits of runs with faults.
type Loss struct {
	Lost int64 `json:"lost"`
	// OutOf is the records acknowledged or, at acks=0, sent without an error.
	OutOf      int64 `json:"out_of"`
	Duplicated int64 `json:"duplicated"`
	Unaudited  int64 `json:"unaudited"`
	Runs       int   `json:"runs"`
	RunsLosing int   `json:"runs_that_lost"`
	// Untested is the runs that are missing or failed, and say nothing about loss.
	Untested     int      `json:"runs_untested"`
	LongestGapMs *float64 `json:"longest_gap_ms"`
}

// Add adds other to l.
func (l *Loss) Add(other Loss) {
	l.Lost, l.OutOf, l.Duplicated, l.Unaudited = l.Lost+other.Lost, l.OutOf+other.OutOf, l.Duplicated+other.Duplicated, l.Unaudited+other.Unaudited
	l.Runs, l.RunsLosing, l.Untested = l.Runs+other.Runs, l.RunsLosing+other.RunsLosing, l.Untested+other.Untested
	if other.LongestGapMs != nil && (l.LongestGapMs == nil || *other.LongestGapMs > *l.LongestGapMs) {
		l.LongestGapMs = other.LongestGapMs
	}
}

// NewGroup judges and summarizes the runs of a cell. It takes their
// histograms from them, to bound the memory of a large experiment.
func NewGroup(cell manifest.Cell, target string, runs []*Run) *Group {
	g := &Group{Target: target, Figures: map[Figure]*stats.Median{}, Runs: runs}
	for _, run := range runs {
		if run.judge(cell); run.Counted {
			g.Counted++
		}
	}
	if sample := g.Sample(); sample != nil {
		g.Durability = sample.Durability
	}
	g.mergeLatencies(cell.Metric == manifest.Latency)
	for _, figure := range Figures {
		values, _ := g.samples(figure)
		if median := stats.MedianOf(values); median != nil {
			g.Figures[figure] = median
		}
	}
	g.sumLoss(cell)
	g.findBottleneck()
	for _, run := range g.counted() {
		for _, difference := range Differences(Conditions(g.Sample()), Conditions(run.Result)) {
			if !slices.Contains(g.Unlike, difference.Name) {
				g.Unlike = append(g.Unlike, difference.Name)
			}
		}
	}
	return g
}

func (g *Group) counted() []*Run {
	return slices.DeleteFunc(slices.Clone(g.Runs), func(run *Run) bool { return !run.Counted })
}

// Sample returns a result that shows the group's conditions, or nil if no run left one.
func (g *Group) Sample() *result.Result {
	for _, run := range slices.Concat(g.counted(), g.Runs) {
		if run.Result != nil {
			return run.Result
		}
	}
	return nil
}

// Value is the number to quote for a figure: the median over the runs or, of
// a latency, the percentile of their merged histograms. It is 0 if there is none.
func (g *Group) Value(figure Figure) float64 {
	if figure.IsLatency() {
		return figure.percentile(g.Latency.Produce, g.Latency.EndToEnd)
	}
	if median := g.Figures[figure]; median != nil {
		return median.Median
	}
	return 0
}

// samples returns each counted run's figure, in order and by repeat.
func (g *Group) samples(figure Figure) (values []float64, byRepeat map[int]float64) {
	byRepeat = map[int]float64{}
	for _, run := range g.counted() {
		if value := figure.Of(run.Result); value > 0 && (!figure.IsLatency() || run.Result.Latency.Regime == g.Latency.Regime) {
			values, byRepeat[run.Repeat] = append(values, value), value
		}
	}
	return values, byRepeat
}

func (g *Group) mergeLatencies(keep bool) {
	for _, run := range g.counted() {
		if g.Latency.Regime == "" || g.Latency.Regime == result.Saturated {
			g.Latency.Regime = run.Result.Latency.Regime
		}
	}
	merged := result.Histograms{Produce: latency.New(), EndToEnd: latency.New(), SendDelay: latency.New()}
	for _, run := range g.Runs {
		if run.Result == nil {
			continue
		}
		if run.Counted && run.Result.Latency.Regime == g.Latency.Regime {
			merged.Produce.Merge(run.Result.Histograms.Produce)
			merged.EndToEnd.Merge(run.Result.Histograms.EndToEnd)
			g.Latency.Runs++
		}
		run.Result.Histograms = result.Histograms{}
	}
	g.Latency.Produce, g.Latency.EndToEnd = merged.Produce.Summary(), merged.EndToEnd.Summary()
	if keep {
		g.Latency.Merged = merged
	}
}

func (g *Group) sumLoss(cell manifest.Cell) {
	if cell.Fault == "" && cell.Metric != manifest.Loss && !slices.ContainsFunc(g.Runs, (*Run).hasEvents) {
		return
	}
	g.Loss = new(Loss)
	for _, run := range g.Runs {
		// A loss counts even in a run that went on to fail.
		if !run.Counted && (run.Result == nil || run.Result.Audit.Lost == 0) {
			g.Loss.Untested++
			continue
		}
		audit := run.Result.Audit
		g.Loss.Add(Loss{
			Lost: audit.Lost, OutOf: audit.Promised(), Duplicated: audit.Duplicated, Unaudited: audit.Unaudited,
			Runs: 1, RunsLosing: int(min(audit.Lost, 1)), LongestGapMs: run.Result.Produce.LongestGapMs,
		})
	}
}

func (g *Group) findBottleneck() {
	times, shares := map[string]int{}, map[string][]float64{}
	var commonest string
	for _, run := range g.counted() {
		limit := run.Result.Limit
		if limit == nil {
			continue
		}
		if times[limit.Name]++; times[limit.Name] > times[commonest] {
			commonest = limit.Name
		}
		if limit.Share != nil {
			shares[limit.Name] = append(shares[limit.Name], *limit.Share)
		}
	}
	if median := stats.MedianOf(shares[commonest]); median != nil {
		g.CeilingShare = &median.Median
	}
	if g.Bottleneck = commonest; len(times) > 1 {
		g.Bottleneck += fmt.Sprintf(" in %d of %d runs", times[commonest], g.Counted)
	}
}

// FiguresOf returns the figures that a cell is run for. The sample tells which latency there is.
func FiguresOf(metric manifest.Metric, samples ...*result.Result) []Figure {
	switch sample := cmp.Or(samples...); {
	case metric == manifest.Throughput:
		return []Figure{Throughput}
	case metric == manifest.Drain:
		return []Figure{Drain}
	case metric == manifest.Loss:
		return nil
	case sample != nil && (sample.Workload.Consumers == 0 || sample.Workload.Rate == 0):
		return []Figure{ProduceP50, ProduceP99}
	}
	return []Figure{P50, P99}
}
