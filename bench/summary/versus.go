package summary

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/stats"
)

// Ratios are the subject over the baseline, pooled over all the headline cells
// and over those with each number of brokers.
type Ratios struct {
	Subject  string `json:"subject"`
	Baseline string `json:"baseline"`
	RatioSet
	ByBrokers map[int]RatioSet `json:"by_brokers"`
}

// RatioSet is the pooled ratios of some cells. Above 1 is in the subject's
// favour for throughput, and against it for the rest.
type RatioSet struct {
	// Throughput covers records produced and backlogs drained.
	Throughput Pooled `json:"throughput"`
	// Beside is the same for the cells of the client driver that stand beside the headline ones.
	Beside Pooled `json:"throughput_client_driver"`
	// BrokerCPU is for each record, in the cells of Throughput.
	BrokerCPU Pooled `json:"broker_cpu_per_record"`
	P50       Pooled `json:"end_to_end_p50"`
	P99       Pooled `json:"end_to_end_p99"`
	// Memory is in the cells with a heap search, the baseline at its smallest good heap.
	Memory Pooled `json:"peak_memory"`
}

// Pooled is the ratios of several cells. Its figures are null if none has one.
type Pooled struct {
	Geomean *float64 `json:"geomean"`
	Low     *float64 `json:"low"` // the 95% interval of Geomean
	High    *float64 `json:"high"`
	Min     *float64 `json:"min"`
	MinCell string   `json:"min_cell,omitempty"`
	Max     *float64 `json:"max"`
	MaxCell string   `json:"max_cell,omitempty"`
	Cells   int      `json:"cells"`
	// Missing is the cells that belong here and have no ratio.
	Missing []string `json:"missing_cells,omitempty"`

	Ratio *stats.Ratio `json:"-"`
}

type cellRatio struct {
	cell  string
	ratio *stats.Ratio
}

func pool(cells []cellRatio) (pooled Pooled) {
	var ratios []*stats.Ratio
	for _, one := range cells {
		if one.ratio == nil {
			pooled.Missing = append(pooled.Missing, one.cell)
			continue
		}
		ratios = append(ratios, one.ratio)
		if pooled.Min == nil || one.ratio.Value < *pooled.Min {
			pooled.Min, pooled.MinCell = &one.ratio.Value, one.cell
		}
		if pooled.Max == nil || one.ratio.Value > *pooled.Max {
			pooled.Max, pooled.MaxCell = &one.ratio.Value, one.cell
		}
	}
	if pooled.Ratio = stats.Pool(ratios); pooled.Ratio != nil {
		pooled.Geomean, pooled.Low, pooled.High, pooled.Cells = &pooled.Ratio.Value, pooled.Ratio.Low, pooled.Ratio.High, len(ratios)
	}
	return pooled
}

func (s *Summary) ratios() *Ratios {
	subject, baseline, _ := s.Sides()
	ratios := &Ratios{Subject: subject.ID, Baseline: baseline.ID, RatioSet: s.ratioSet(s.Cells), ByBrokers: map[int]RatioSet{}}
	for _, cell := range s.Cells {
		if _, done := ratios.ByBrokers[cell.Brokers]; !done && cell.Role != "" && cell.Brokers > 0 {
			ratios.ByBrokers[cell.Brokers] = s.ratioSet(slices.DeleteFunc(slices.Clone(s.Cells), func(other *Cell) bool { return other.Brokers != cell.Brokers }))
		}
	}
	return ratios
}

func (s *Summary) ratioSet(cells []*Cell) RatioSet {
	var throughput, beside, cpu, p50, p99, memory []cellRatio
	for _, cell := range cells {
		of := func(figure Figure) cellRatio {
			return cellRatio{cell.ID, cmp.Or(cell.Comparison(figure), &Comparison{}).Ratio}
		}
		switch figures := cell.Figures(); {
		case len(figures) == 0:
		case cell.Role == manifest.Beside && figures[0].IsRate() && cell.Driver() != "raw":
			beside = append(beside, of(figures[0]))
		case cell.Role == manifest.Headline && figures[0].IsRate():
			throughput, cpu = append(throughput, of(figures[0])), append(cpu, of(BrokerCPU))
		case cell.Role == manifest.Headline && figures[0] == P50:
			p50, p99 = append(p50, of(P50)), append(p99, of(P99))
		}
		for _, heap := range s.Heaps {
			if heap.Cell == cell.ID {
				memory = append(memory, cellRatio{cell.ID, s.MemoryRatio(heap)})
			}
		}
	}
	return RatioSet{pool(throughput), pool(beside), pool(cpu), pool(p50), pool(p99), pool(memory)}
}

// MemoryRatio returns the subject's peak memory in the heap search's cell over
// the baseline's at its smallest good heap, or nil if either is not known.
func (s *Summary) MemoryRatio(heap Heap) *stats.Ratio {
	subject, baseline, both := s.Sides()
	group := s.Cell(heap.Cell).On(subject.ID)
	if !both || !heap.Shrank() || heap.Target != baseline.ID || group == nil || group.Value(Memory) <= 0 || heap.PeakRSSBytes == nil || *heap.PeakRSSBytes <= 0 {
		return nil
	}
	return stats.Unpaired([]float64{group.Value(Memory)}, []float64{float64(*heap.PeakRSSBytes)})
}
