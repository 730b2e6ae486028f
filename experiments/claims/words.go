package claims

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/units"
)

// Number writes a measured value to three significant digits, as in 0.412, 31,400 and 1.63 million.
func Number(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', 2, 64), 64)
	switch size := math.Abs(rounded); {
	case size == 0:
		return "0" // and never -0
	case size >= 1e9:
		return Number(rounded/1e9) + " billion"
	case size >= 1e6:
		return Number(rounded/1e6) + " million"
	case size >= 1e3:
		return Count(rounded)
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Count writes a whole number exactly, as in 1,275,079.
func Count(value float64) string { return units.Count(int64(math.Round(value))) }

// Times writes a ratio, and its 95% interval if it has one, as in 1.29× (1.17–1.43).
func Times(ratio *stats.Ratio) string {
	if ratio.Low == nil {
		return Number(ratio.Value) + "×"
	}
	return fmt.Sprintf("%s× (%s–%s)", Number(ratio.Value), Number(*ratio.Low), Number(*ratio.High))
}

// timesIfKnown is Times for a ratio that may be nil.
func timesIfKnown(ratio *stats.Ratio) string {
	if ratio == nil {
		return "an unknown factor"
	}
	return Times(ratio)
}

// Sentences joins those that are not empty.
func Sentences(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), " ")
}
