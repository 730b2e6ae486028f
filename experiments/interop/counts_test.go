package interop

import (
	"fmt"
	"maps"
	"slices"
	"testing"
)

// count is one record of a word count's output.
type count struct {
	word  string
	total int64
}

// checkCounts says how a word count's output differs from 1, 2, 3 and so on for
// each word, up to the number of times that the word was written.
func checkCounts(written map[string]int64, output []count) error {
	reached := map[string]int64{}
	for _, c := range output {
		if c.total != reached[c.word]+1 {
			return fmt.Errorf("the count of %q went from %d to %d", c.word, reached[c.word], c.total)
		}
		if reached[c.word] = c.total; c.total > written[c.word] {
			return fmt.Errorf("%q was written %d times, and counted more often", c.word, written[c.word])
		}
	}
	for _, word := range slices.Sorted(maps.Keys(written)) {
		if reached[word] < written[word] {
			return fmt.Errorf("%q was written %d times, and counted only %d", word, written[word], reached[word])
		}
	}
	return nil
}

func TestCheckerFindsFaultsInCounts(t *testing.T) {
	for name, test := range map[string]struct {
		output    []count
		complaint string
	}{
		"none":                {[]count{{"a", 1}, {"b", 1}, {"a", 2}, {"a", 3}}, ""},
		"aborted count read":  {[]count{{"a", 1}, {"b", 1}, {"a", 2}, {"a", 2}, {"a", 3}}, "from 2 to 2"},
		"count lost":          {[]count{{"a", 1}, {"b", 1}, {"a", 3}}, "from 1 to 3"},
		"state lost":          {[]count{{"a", 1}, {"b", 1}, {"a", 2}, {"a", 1}}, "from 2 to 1"},
		"input read twice":    {[]count{{"a", 1}, {"b", 1}, {"a", 2}, {"a", 3}, {"b", 2}}, "more often"},
		"input skipped":       {[]count{{"a", 1}, {"b", 1}, {"a", 2}}, "only 2"},
		"word never counted":  {[]count{{"a", 1}, {"a", 2}, {"a", 3}}, "only 0"},
		"word never produced": {[]count{{"c", 1}}, "written 0 times"},
	} {
		t.Run(name, func(t *testing.T) {
			wantComplaint(t, checkCounts(map[string]int64{"a": 3, "b": 1}, test.output), test.complaint)
		})
	}
}
