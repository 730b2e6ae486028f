// Package units writes figures for people to read.
//
// It is internal to Millrace and not offered as API.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Count writes a whole number with commas: 1,234,567.
func Count(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Rate writes a rate, rounded down so that it never claims a mark that was not reached.
func Rate(perSecond float64) string {
	if perSecond < 10 {
		return strconv.FormatFloat(math.Floor(perSecond*100)/100, 'f', -1, 64)
	}
	return Count(int64(perSecond))
}

// Microseconds writes a time to three digits: 87 µs, 1.25 ms, 12 s.
func Microseconds(us float64) string {
	switch {
	case us < 999.5:
		return threeDigits(us) + " µs"
	case us < 999.5e3:
		return threeDigits(us/1e3) + " ms"
	}
	return threeDigits(us/1e6) + " s"
}

// Short writes a number to three digits with a suffix: 250k, 1.5M.
func Short(n float64) string {
	switch {
	case n < 999.5:
		return threeDigits(n)
	case n < 999.5e3:
		return threeDigits(n/1e3) + "k"
	}
	return threeDigits(n/1e6) + "M"
}

func threeDigits(n float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Bytes writes a size to three digits, in powers of 1,000: 640 kB, 1.07 GB.
func Bytes(n float64) string {
	for _, unit := range []string{"B", "kB", "MB", "GB"} {
		if n < 999.5 {
			return threeDigits(n) + " " + unit
		}
		n /= 1e3
	}
	return threeDigits(n) + " TB"
}

// About writes an estimate of a time: 15 s, 6 min, 2 h 10 min.
func About(d time.Duration) string {
	switch minutes := int(d.Round(time.Minute).Minutes()); {
	case d < 100*time.Second:
		return fmt.Sprintf("%.0f s", math.Ceil(d.Seconds()))
	case minutes < 100:
		return fmt.Sprintf("%d min", minutes)
	default:
		return fmt.Sprintf("%d h %d min", minutes/60, minutes%60)
	}
}

// Plural writes a count and its noun: 1 replica, 3 replicas.
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(int64(n)) + " " + noun
}

// List writes "a, b and c".
func List(items []string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}

// maxBytes keeps sums of sizes far from overflow.
const maxBytes = 1 << 60

var byteUnits = map[string]float64{
	"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
}

// ParseBytes reads a size such as 4096, 1.5GB or 512MiB.
func ParseBytes(text string) (int64, error) {
	unit := strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	scale, known := byteUnits[strings.ToLower(strings.TrimSpace(unit))]
	if err != nil || !known || number*scale > maxBytes {
		return 0, fmt.Errorf("%q is not a size such as 4096, 500MB or 2GiB", text)
	}
	return int64(number * scale), nil
}
