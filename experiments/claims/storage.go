package claims

import (
	"fmt"
	"slices"

	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/plots"
	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/units"
)

// This file has what the judges of the storage surveys share.

// storageBrokers returns the brokers that have at least two rounds, which an interval needs, of each of the cases.
func storageBrokers(set *observation.Set, cases ...string) ([]surveyed, error) {
	brokers := slices.DeleteFunc(bothIn(set), func(b surveyed) bool {
		return slices.ContainsFunc(cases, func(name string) bool { return len(b.of(name)) < 2 })
	})
	if len(brokers) == 0 {
		return nil, fmt.Errorf("two rounds of %s were %w", set.Name, ErrNotMeasured)
	}
	return brokers, nil
}

func storageMark(series int, runs observation.Runs, quantity string) []plots.Mark {
	if median := runs.Median(quantity); median != nil {
		return []plots.Mark{{Series: series, Value: median.Median, Low: median.Low, High: median.High}}
	}
	return nil
}

// storageRatio returns a ratio that has an interval.
func storageRatio(over, under observation.Runs, quantity string) (*stats.Ratio, error) {
	if ratio := over.Over(under, quantity); ratio != nil && ratio.Low != nil {
		return ratio, nil
	}
	return nil, fmt.Errorf("two paired rounds of %s were %w", quantity, ErrNotMeasured)
}

// storageShare is the least share of reads that must be as cold, or as warm, as they were meant to be.
const storageShare = 0.9

// storageCheckCache refuses runs whose share of reads from the disk belies their name.
func storageCheckCache(b surveyed, cold, warm float64) error {
	if cold < storageShare || warm > 1-storageShare {
		return fmt.Errorf("%s went to the disk for %.0f%% of cold reads and %.0f%% of warm ones, so the page cache's part was %w", b.name, 100*cold, 100*warm, ErrNotMeasured)
	}
	return nil
}

// storageFaults counts the records that any audit found wrong, also in runs that failed.
func storageFaults(set *observation.Set) (faults float64) {
	for _, run := range set.Runs {
		faults += run.Values["lost"] + run.Values["duplicated"] + run.Values["reordered"] + run.Values["corrupt"]
	}
	return faults
}

// storageCaveats has a sentence, after a space, for each thing that went wrong or is missing.
func storageCaveats(set *observation.Set, brokers []surveyed) (text string) {
	if faults := storageFaults(set); faults > 0 {
		text += fmt.Sprintf(" The audit found %s records lost, duplicated, reordered or corrupt.", Count(faults))
	}
	text += failuresNote(set, "")
	if len(brokers) == 1 {
		text += fmt.Sprintf(" Only %s has the runs to be judged.", brokers[0].name)
	}
	return text
}

// storageSize writes MB in the unit that suits them.
func storageSize(megabytes float64) string {
	return units.Bytes(megabytes * 1e6)
}

// storageChange writes a ratio to something, and says so if it is no difference.
func storageChange(ratio *stats.Ratio, to string) string {
	if ratio.ExcludesOne() {
		return Times(ratio) + " " + to
	}
	return Times(ratio) + " " + to + ", within the noise"
}
