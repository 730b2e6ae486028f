// Package payload makes the keys, sizes and values of a run's records. They
// depend only on the description, the seed and the producer, so both drivers
// send the same records and a run can be replayed.
//
// It is internal to Millrace and not offered as API.
package payload

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace/millrace/bench/units"
)

// Limits and defaults.
const (
	MaxKeys         = 1_000_000
	MaxKeySize      = 1024
	MaxKeyBytes     = 64 << 20 // all keys together, which are made ahead
	MaxSizes        = 100
	MaxFileBytes    = 4 << 20 // a result holds the file, to replay from
	MaxPool         = 1 << 30
	MaxExponent     = 10
	DefaultKeys     = 10_000
	DefaultKeySize  = 10
	DefaultExponent = 1
)

// Distribution is how each record's key is chosen.
type Distribution string

// The distributions.
const (
	NoKeys     Distribution = "none"
	RoundRobin Distribution = "round-robin" // each key in turn
	Uniform    Distribution = "uniform"
	Zipf       Distribution = "zipf" // the key of rank k in proportion to 1/k^Exponent
)

// Keys describes the records' keys. The zero value is no keys.
type Keys struct {
	Distribution Distribution `json:"distribution"`
	Count        int          `json:"count"`    // different keys, which all producers share
	Size         int          `json:"size"`     // bytes in each
	Exponent     float64      `json:"exponent"` // of Zipf
}

// Keyed reports whether records have keys.
func (k Keys) Keyed() bool { return k.Distribution != NoKeys && k.Distribution != "" }

// Bytes returns the length of a record's key, which is 0 without keys.
func (k Keys) Bytes() int {
	if !k.Keyed() {
		return 0
	}
	return k.Size
}

// String describes the keys for a report.
func (k Keys) String() string {
	if !k.Keyed() {
		return "no keys"
	}
	text := fmt.Sprintf("%s of %d bytes, %s", units.Plural(k.Count, "key"), k.Size, k.Distribution)
	if k.Distribution == Zipf {
		text += fmt.Sprintf(" with exponent %v", k.Exponent)
	}
	return text
}

// Size is one length of value, and how often it occurs beside the others.
type Size struct {
	Bytes  int     `json:"bytes"`
	Weight float64 `json:"weight"`
}

// Body describes what fills a value behind the audit's stamp. The zero value is
// random bytes that never repeat.
type Body struct {
	// Compressible is the share of each value, at its end, that is zeros.
	Compressible float64 `json:"compressible"`
	// Pool, unless it is 0, is the number of different bodies.
	Pool int `json:"pool"`
	// Data, if there is any, is cut into values in order, again and again. File
	// is its name, without a folder.
	File string `json:"file,omitempty"`
	Data []byte `json:"data,omitempty"`
}

// String describes the body for a report.
func (b Body) String() string {
	if len(b.Data) > 0 {
		return fmt.Sprintf("from the file %s (%s)", b.File, units.Plural(len(b.Data), "byte"))
	}
	var parts []string
	if b.Compressible > 0 {
		parts = append(parts, strconv.FormatFloat(100*b.Compressible, 'g', 4, 64)+"% zeros")
	}
	if b.Pool > 0 {
		parts = append(parts, "from a pool of "+units.Plural(b.Pool, "value"))
	}
	if len(parts) == 0 {
		return "incompressible"
	}
	return strings.Join(parts, ", ")
}
