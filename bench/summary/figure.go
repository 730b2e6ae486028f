package summary

import (
	"fmt"
	"strconv"

	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/units"
)

// Figure is one number that a run yields.
type Figure string

// The figures. Rates are records a second, latencies microseconds, CPU
// nanoseconds a record, and memory the bytes resident in the largest broker.
const (
	Throughput Figure = "throughput"
	Drain      Figure = "drain"
	P50        Figure = "p50" // end to end
	P99        Figure = "p99"
	ProduceP50 Figure = "produce-p50"
	ProduceP99 Figure = "produce-p99"
	BrokerCPU  Figure = "broker-cpu"
	ClientCPU  Figure = "client-cpu"
	Memory     Figure = "memory"
)

// Figures lists every figure, in the order that reports use.
var Figures = []Figure{Throughput, Drain, P50, P99, ProduceP50, ProduceP99, BrokerCPU, ClientCPU, Memory}

var figureNames = map[Figure]string{
	Throughput: "records/s", Drain: "backlog records/s", P50: "end-to-end p50", P99: "end-to-end p99",
	ProduceP50: "produce p50", ProduceP99: "produce p99", BrokerCPU: "broker CPU a record", ClientCPU: "client CPU a record", Memory: "peak memory",
}

// Name is the figure in words.
func (f Figure) Name() string { return figureNames[f] }

// IsRate is true of the figures for which more is better.
func (f Figure) IsRate() bool { return f == Throughput || f == Drain }

// IsLatency is true of the percentiles.
func (f Figure) IsLatency() bool { return f == P50 || f == P99 || f == ProduceP50 || f == ProduceP99 }

// Of returns the figure of a run, or 0 if it was not measured.
func (f Figure) Of(r *result.Result) float64 {
	switch {
	case f == Throughput:
		return delivered(r)
	case f == Drain && r.Drain != nil:
		return r.Drain.RecordsPerSecond
	case f.IsLatency():
		return f.percentile(r.Latency.Produce, r.Latency.EndToEnd)
	case f == BrokerCPU && r.Broker.CPU != nil:
		return perDelivered(r, r.Broker.CPU)
	case f == ClientCPU && r.Client.CPU != nil:
		return perDelivered(r, r.Client.CPU)
	case f == Memory && r.Broker.PeakRSSBytes != nil:
		return float64(*r.Broker.PeakRSSBytes)
	}
	return 0
}

// delivered is the producers' rate or, if the consumers fell behind, the slowest
// group's. Otherwise a broker that served fewer reads would look the faster for it.
func delivered(r *result.Result) float64 {
	rate := r.Produce.RecordsPerSecond
	if keptUp := r.Consume.KeptUp; keptUp != nil && !*keptUp && r.Drain == nil && len(r.Events) == 0 {
		for _, group := range r.Groups {
			rate = min(rate, group.RecordsPerSecond)
		}
	}
	return rate
}

func perDelivered(r *result.Result, cpu *result.CPU) float64 {
	if rate := delivered(r); rate > 0 {
		return cpu.NanosecondsPerRecord * (r.Produce.RecordsPerSecond / rate)
	}
	return cpu.NanosecondsPerRecord
}

func (f Figure) percentile(produce, endToEnd *latency.Summary) float64 {
	summary := endToEnd
	if f == ProduceP50 || f == ProduceP99 {
		summary = produce
	}
	switch {
	case summary == nil:
		return 0
	case f == P50 || f == ProduceP50:
		return float64(summary.P50)
	}
	return float64(summary.P99)
}

// Format writes a value of the figure with its unit, but a rate with none.
func (f Figure) Format(value float64) string {
	switch {
	case f.IsRate():
		return units.Rate(value)
	case f == Memory:
		return units.Count(int64(value/(1<<20)+0.5)) + " MiB"
	case f.IsLatency():
		return units.Microseconds(value)
	case value < 999.5:
		return units.Short(value) + " ns"
	}
	return units.Microseconds(value / 1e3)
}

// Times writes a ratio: 0.042×, 1.25×, 31×.
func Times(ratio float64) string { return ratioDigits(ratio) + "×" }

func ratioDigits(ratio float64) string {
	switch {
	case ratio < 0.1 || ratio >= 1e6:
		return strconv.FormatFloat(ratio, 'g', 2, 64)
	case ratio < 10:
		return strconv.FormatFloat(ratio, 'f', 2, 64)
	}
	return units.Short(ratio)
}

// Interval writes a ratio's interval, or "none".
func Interval(ratio *stats.Ratio) string {
	if ratio == nil || ratio.Low == nil {
		return "none"
	}
	return fmt.Sprintf("%s to %s", ratioDigits(*ratio.Low), ratioDigits(*ratio.High))
}
