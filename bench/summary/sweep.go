package summary

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/stats"
)

// Sweep is the cells of one title whose last factor is a quantity: what more of that costs.
type Sweep struct {
	Title  string `json:"title"`
	Factor string `json:"factor"`
	// Figure is the rate of a load that runs flat out, and otherwise the broker's CPU.
	Figure Figure   `json:"figure"`
	Levels []string `json:"levels"`
	// Lines has one for each target and each set of levels of the other factors.
	Lines []Line `json:"lines"`
}

// Line is a figure at each level of a sweep, with 0 where no run counts.
type Line struct {
	Target string            `json:"target"`
	Others []manifest.Factor `json:"factors,omitempty"`
	Values []float64         `json:"values"`
}

// OverFirst returns a line's figure at a level over that at the first, or 0.
func (l Line) OverFirst(level int) float64 {
	if l.Values[0] == 0 {
		return 0
	}
	return l.Values[level] / l.Values[0]
}

func isQuantity(level string) bool {
	_, notNumber := strconv.ParseFloat(level, 64)
	_, notTime := time.ParseDuration(strings.TrimSpace(level))
	return notNumber == nil || notTime == nil
}

// sweeps leaves out those with fewer than three levels, which make no curve.
func (s *Summary) sweeps() (sweeps []Sweep) {
	for _, cell := range s.Cells {
		last := len(cell.Factors) - 1
		if last < 0 || !isQuantity(cell.Factors[last].Value) || cell.Fault != "" {
			continue
		}
		factor, figure := cell.Factors[last], BrokerCPU
		if cell.Metric == manifest.Throughput {
			figure = Throughput
		}
		place := slices.IndexFunc(sweeps, func(w Sweep) bool { return w.Title == cell.Title && w.Factor == factor.Name && w.Figure == figure })
		if place < 0 {
			place, sweeps = len(sweeps), append(sweeps, Sweep{Title: cell.Title, Factor: factor.Name, Figure: figure})
		}
		sweeps[place].add(cell)
	}
	return slices.DeleteFunc(sweeps, func(w Sweep) bool { return len(w.Levels) < 3 })
}

func (w *Sweep) add(cell *Cell) {
	others, level := cell.Factors[:len(cell.Factors)-1], cell.Factors[len(cell.Factors)-1].Value
	if !slices.Contains(w.Levels, level) {
		w.Levels = append(w.Levels, level)
	}
	at := slices.Index(w.Levels, level)
	for _, group := range cell.Groups {
		// Another entry may have the same title and levels, and gets a line of its own.
		place := slices.IndexFunc(w.Lines, func(l Line) bool {
			return l.Target == group.Target && slices.Equal(l.Others, others) && (at >= len(l.Values) || l.Values[at] == 0)
		})
		if place < 0 {
			place, w.Lines = len(w.Lines), append(w.Lines, Line{Target: group.Target, Others: others})
		}
		for i := range w.Lines {
			w.Lines[i].Values = append(w.Lines[i].Values, make([]float64, len(w.Levels)-len(w.Lines[i].Values))...)
		}
		w.Lines[place].Values[at] = group.Value(w.Figure)
	}
}

// ShareOf returns the median share of a ceiling that the counted runs reached, or nil.
func (g *Group) ShareOf(resource ceilings.Resource) *stats.Median {
	var shares []float64
	for _, run := range g.counted() {
		if limit := run.Result.Limit; limit != nil {
			if i := slices.IndexFunc(limit.Shares, func(s ceilings.Share) bool { return s.Resource == resource }); i >= 0 {
				shares = append(shares, limit.Shares[i].Share)
			}
		}
	}
	return stats.MedianOf(shares)
}
