package units

import (
	"testing"
	"time"
)

func TestFormats(t *testing.T) {
	for _, pair := range [][2]string{
		{Count(0), "0"}, {Count(999), "999"}, {Count(1234567), "1,234,567"}, {Count(-123456), "-123,456"},
		{Rate(999_999.9), "999,999"}, {Rate(0.5), "0.5"},
		{Microseconds(87), "87 µs"}, {Microseconds(999.7), "1 ms"}, {Microseconds(1254), "1.25 ms"}, {Microseconds(12e6), "12 s"},
		{Short(250e3), "250k"}, {Short(1.5e6), "1.5M"}, {Plural(1, "core"), "1 core"}, {Plural(0, "core"), "0 cores"},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %q, want %q", pair[0], pair[1])
		}
	}
}

func TestParseBytes(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "4096": 4096, "1.5GB": 1.5e9, "512MiB": 512 << 20, "2 kb": 2000} {
		if got, err := ParseBytes(text); err != nil || got != want {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "GB", "-1", "1G", "1.2.3", "99999999TB"} {
		if got, err := ParseBytes(text); err == nil {
			t.Errorf("%q: got %d", text, got)
		}
	}
}

func TestEstimates(t *testing.T) {
	for got, want := range map[string]string{
		Bytes(999): "999 B", Bytes(999_600): "1 MB", Bytes(1 << 30): "1.07 GB", Bytes(2e12): "2 TB",
		About(1200 * time.Millisecond): "2 s", About(362 * time.Second): "6 min", About(130 * time.Minute): "2 h 10 min",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
