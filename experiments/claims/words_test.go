package claims

import (
	"math"
	"testing"

	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/units"
)

func TestNumbersReadAsPeopleWriteThem(t *testing.T) {
	for _, c := range [][2]string{
		{Number(math.Copysign(0, -1)), "0"}, {Number(0.41249), "0.412"}, {Number(31_449), "31,400"}, {Number(999.6), "1,000"},
		{Number(999_600), "1 million"}, {Number(1_628_604), "1.63 million"}, {Number(-2.5e9), "-2.5 billion"},
		{Count(1_275_079), "1,275,079"}, {Count(-1000), "-1,000"}, {Count(-0.2), "0"}, {Count(999), "999"},
		{units.Microseconds(999.4), "999 µs"}, {units.Microseconds(999.6), "1 ms"}, {units.Microseconds(1_770_000), "1.77 s"},
		{Times(&stats.Ratio{Value: 2}), "2×"}, {Times(&stats.Ratio{Value: 1.291, Low: new(1.17), High: new(1.434)}), "1.29× (1.17–1.43)"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
