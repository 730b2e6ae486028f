package claims

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/plots"
	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/units"
)

var sequentialClaim = Claim{
	ID:   "sequential",
	Text: "Sequential disk writes are faster than random memory writes.",
	Rule: "At each size of write, compare random memory with a disk that is appended to through a buffer and flushed, with and without O_DIRECT. " +
		"The disk wins if either way is faster beyond the noise, by Holm's method over all the comparisons, and memory wins if both are slower. " +
		"Reproduced if the disk wins at every size, conditional if at some, and not reproduced if at none while memory wins at any.",
	Judge: sequentialJudge,
}

var sequentialWays = []struct{ id, name string }{
	{"memory-random", "memory, random"}, {"disk-flushed", "disk, sequential"}, {"disk-direct", "disk, sequential, O_DIRECT"},
	{"memory-sequential", "memory, sequential"}, {"disk-each", "disk, sequential, a call for each"}, {"disk-random", "disk, random"},
}

type sequentialRuns struct{ *observation.Set }

func (s sequentialRuns) of(way string, size float64) observation.Runs {
	return s.Of("machine", fmt.Sprintf("%s-%.0f", way, size))
}

func (s sequentialRuns) rate(way string, size float64) string {
	return Number(medianOf(s.of(way, size), "rate"))
}

// sizes are those at which there is something to compare, in order.
func (s sequentialRuns) sizes() (sizes []float64) {
	for _, run := range s.Runs {
		if size := run.Values["size"]; len(s.of("memory-random", size)) > 1 && len(s.of("disk-flushed", size)) > 1 {
			sizes = append(sizes, size)
		}
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

// winners sorts the sizes by what was faster.
func (s sequentialRuns) winners(sizes []float64) (disk, memory, neither []string) {
	var ratios []*stats.Ratio
	for _, size := range sizes {
		for _, way := range []string{"disk-flushed", "disk-direct"} {
			ratios = append(ratios, s.of(way, size).Over(s.of("memory-random", size), "rate"))
		}
	}
	different := stats.Different(ratios)
	for i, size := range sizes {
		faster := func(n int) bool { return different[n] && ratios[n].Value > 1 }
		flushed, direct := 2*i, 2*i+1
		switch {
		case faster(flushed) || faster(direct):
			disk = append(disk, Count(size))
		case different[flushed] && (different[direct] || ratios[direct] == nil):
			memory = append(memory, Count(size))
		default:
			neither = append(neither, Count(size))
		}
	}
	return disk, memory, neither
}

func sequentialJudge(results *Results) (Finding, error) {
	set, err := results.Survey("sequential")
	if err != nil {
		return Finding{}, err
	}
	s := sequentialRuns{set}
	sizes := s.sizes()
	if len(sizes) == 0 {
		return Finding{}, fmt.Errorf("two rounds of writes to memory and disk were %w", ErrNotMeasured)
	}
	disk, memory, neither := s.winners(sizes)
	least, most := sizes[0], sizes[len(sizes)-1]
	text := fmt.Sprintf("One thread wrote at random into %s MiB of memory, or appended to a file through a 1 MiB buffer and flushed it. No broker took part.",
		Count(medianOf(s.of("memory-random", least), "array")))
	for _, size := range slices.Compact([]float64{least, most}) {
		text += fmt.Sprintf(" With %s-byte writes, memory took %s MB/s and the disk %s", Count(size), s.rate("memory-random", size), s.rate("disk-flushed", size))
		if len(s.of("disk-direct", size)) > 0 {
			text += fmt.Sprintf(" (%s with O_DIRECT)", s.rate("disk-direct", size))
		}
		text += "."
	}
	for _, outcome := range []struct {
		words string
		sizes []string
	}{{"The disk won", disk}, {"Memory won", memory}, {"Neither clearly won", neither}} {
		if len(outcome.sizes) > 0 {
			text += fmt.Sprintf(" %s at %s bytes.", outcome.words, units.List(outcome.sizes))
		}
	}
	if len(s.of("disk-each", least)) > 0 {
		text += fmt.Sprintf(" With a system call for each %s-byte write, the disk took %s MB/s.", Count(least), s.rate("disk-each", least))
	}
	text += " Kafka's documentation says this only of some cases, and its source read 4-byte values. A virtual disk's host may cache it, which flatters the disk." + storageCaveats(set, nil)

	finding := Finding{Text: []string{text}, Evidence: []string{"results/sequential"}, Figures: []Figure{s.figure(sizes)}}
	span := fmt.Sprintf("from %s to %s bytes", Count(least), Count(most))
	switch {
	case len(disk) == len(sizes):
		finding.Verdict, finding.Summary = Reproduced, fmt.Sprintf("Buffered, sequential writes to disk were faster at every size %s.", span)
	case len(disk) > 0:
		finding.Verdict, finding.Summary = Conditional, fmt.Sprintf("Shown only for writes of %s bytes, gathered into large ones for the disk.", units.List(disk))
		if len(memory) > 0 {
			finding.Summary += fmt.Sprintf(" Random memory was faster at %s bytes.", units.List(memory))
		}
	case len(memory) > 0:
		finding.Verdict = NotReproduced
		finding.Summary = fmt.Sprintf("The disk was not clearly faster at any size %s. Random memory was, at %s bytes.", span, units.List(memory))
	default:
		finding.Verdict, finding.Summary = NotMeasured, "The rounds were too noisy to tell disk from memory at any size."
	}
	return finding, nil
}

func (s sequentialRuns) figure(sizes []float64) Figure {
	chart := plots.Chart{Title: "Writing to memory and to disk", Axis: "MB/s", Scale: plots.Logarithmic}
	for _, way := range sequentialWays {
		chart.Series = append(chart.Series, way.name)
	}
	for _, size := range sizes {
		row := plots.Row{Name: Count(size) + " bytes"}
		for series, way := range sequentialWays {
			row.Marks = append(row.Marks, storageMark(series, s.of(way.id, size), "rate")...)
		}
		chart.Rows = append(chart.Rows, row)
	}
	return Figure{
		Name: "sequential", Plot: plots.Rows(chart),
		Caption: "One thread's rate by the size of each write: medians of the rounds, with their intervals. Every time on disk includes a final flush.",
	}
}
