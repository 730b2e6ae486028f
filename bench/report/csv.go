package report

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"strconv"
	"strings"

	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/summary"
)

// A field is a value that is safe in a CSV file. What was not measured is empty.
type field string

// text keeps a spreadsheet from taking a user's words for a formula, also one
// that splits fields at semicolons.
func text(words string) field {
	parts := strings.Split(Plain(words), ";")
	for i, part := range parts {
		if start := strings.IndexAny(strings.TrimLeft(part, ` "`), "=+-@"); start == 0 {
			parts[i] = "'" + part
		}
	}
	return field(strings.Join(parts, ";"))
}

func number[N int | int64 | float64](n N) field {
	return field(strconv.FormatFloat(float64(n), 'f', -1, 64))
}

func optional[N int64 | float64](n *N) field {
	if n == nil {
		return ""
	}
	return number(*n)
}

// measured is for figures in which 0 stands for none.
func measured(n float64) field {
	if n <= 0 {
		return ""
	}
	return number(n)
}

func truth(b bool) field { return field(strconv.FormatBool(b)) }

type sheet struct{ rows [][]string }

func newSheet(header string) *sheet { return &sheet{[][]string{strings.Fields(header)}} }

// add pads a short row.
func (s *sheet) add(fields ...field) {
	row := make([]string, len(s.rows[0]))
	for i, value := range fields {
		row[i] = string(value)
	}
	s.rows = append(s.rows, row)
}

func (s *sheet) bytes() []byte {
	var out bytes.Buffer
	_ = csv.NewWriter(&out).WriteAll(s.rows) // A buffer does not fail.
	return out.Bytes()
}

// unlessEmpty returns nil for a sheet with only its header.
func (s *sheet) unlessEmpty() []byte {
	if len(s.rows) == 1 {
		return nil
	}
	return s.bytes()
}

func timelineCSV(r *result.Result) []byte {
	out := newSheet("series seconds records_per_second")
	for _, point := range r.Timeline.Produced {
		out.add("produced", number(point.Seconds), number(point.RecordsPerSecond))
	}
	for _, point := range r.Timeline.Consumed {
		out.add("consumed", number(point.Seconds), number(point.RecordsPerSecond))
	}
	return out.bytes()
}

func percentilesCSV(r *result.Result) []byte {
	out := newSheet("percentile produce_us end_to_end_us send_delay_us regime")
	for _, percent := range []float64{10, 25, 50, 75, 90, 95, 99, 99.5, 99.9, 99.99, 99.999, 100} {
		row := []field{number(percent)}
		for _, histogram := range []*latency.Histogram{r.Histograms.Produce, r.Histograms.EndToEnd, r.Histograms.SendDelay} {
			row = append(row, measured(float64(histogram.Percentile(percent))))
		}
		out.add(append(row, text(string(r.Latency.Regime)))...)
	}
	return out.bytes()
}

// figureColumns are those of summary.Figures.
const figureColumns = ` records_per_second backlog_records_per_second end_to_end_p50_us end_to_end_p99_us produce_p50_us produce_p99_us
	broker_cpu_ns_per_record client_cpu_ns_per_record peak_rss_bytes `

func (e experiment) cellsCSV() []byte {
	out := newSheet("cell title factors brokers target runs runs_counted durability latency_regime bottleneck ceiling_share" + figureColumns +
		"rate_low rate_high rate_coverage lost lost_out_of")
	for _, cell := range e.Cells {
		var factors []string
		for _, factor := range cell.Factors {
			factors = append(factors, factor.Name+"="+factor.Value)
		}
		for _, group := range cell.Groups {
			row := []field{
				text(cell.ID), text(cell.Title), text(strings.Join(factors, " ")), measured(float64(cell.Brokers)), text(group.Target), number(len(group.Runs)),
				number(group.Counted), text(group.Durability), text(string(group.Latency.Regime)), text(group.Bottleneck), optional(group.CeilingShare),
			}
			for _, figure := range summary.Figures {
				row = append(row, measured(group.Value(figure)))
			}
			if rate := group.Figures[rateOf(group)]; rate != nil {
				row = append(row, number(rate.Low), number(rate.High), number(rate.Coverage))
			} else {
				row = append(row, "", "", "")
			}
			if loss := group.Loss; loss != nil && loss.Runs > 0 {
				row = append(row, number(loss.Lost), number(loss.OutOf))
			}
			out.add(row...)
		}
	}
	return out.unlessEmpty()
}

func (e experiment) ratiosCSV() []byte {
	out := newSheet("cell role figure subject baseline ratio low high pairs verdict why")
	subject, baseline, _ := e.Sides()
	for _, cell := range e.Cells {
		for _, c := range cell.Comparisons {
			ratio := cmp.Or(c.Ratio, &stats.Ratio{})
			out.add(text(cell.ID), field(cell.Role), field(c.Figure), text(subject.ID), text(baseline.ID),
				measured(ratio.Value), optional(ratio.Low), optional(ratio.High), number(ratio.Samples), field(c.Verdict), text(c.Why))
		}
	}
	return out.unlessEmpty()
}

const runColumns = " status latency_regime" + figureColumns + "sent acknowledged lost duplicated reordered corrupt unaudited aborted aborted_read"

func runFields(r *result.Result) []field {
	if r == nil {
		return nil
	}
	row := []field{text(string(r.Status)), text(string(r.Latency.Regime))}
	for _, figure := range summary.Figures {
		row = append(row, measured(figure.Of(r)))
	}
	audit := r.Audit
	for _, count := range []int64{audit.Sent, audit.Acknowledged, audit.Lost, audit.Duplicated, audit.Reordered, audit.Corrupt, audit.Unaudited, audit.Aborted, audit.AbortedRead} {
		row = append(row, number(count))
	}
	return row
}

func (e experiment) runsCSV() []byte {
	out := newSheet("cell target repeat order folder outcome remarks" + runColumns)
	e.eachRun(func(cell *summary.Cell, group *summary.Group, run *summary.Run) {
		out.add(append([]field{
			text(cell.ID), text(group.Target), number(run.Repeat), number(run.Order), text(run.Folder), field(run.Outcome), text(strings.Join(run.Remarks, "; ")),
		}, runFields(run.Result)...)...)
	})
	return out.unlessEmpty()
}

func (e experiment) searchesCSV() []byte {
	out := newSheet("cell target repeat p99_target_us rate folder held reason" + runColumns)
	for _, search := range e.Searches {
		for _, step := range search.Steps {
			out.add(append([]field{
				text(search.Cell), text(search.Target), number(search.Repeat), measured(float64(search.P99Microseconds)), measured(step.Rate),
				text(step.Folder), truth(step.Held), text(step.Reason),
			}, runFields(step.Result)...)...)
		}
	}
	return out.unlessEmpty()
}
