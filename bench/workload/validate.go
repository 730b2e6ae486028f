package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/payload"
	"github.com/millrace/millrace/bench/yamlfile"
)

// Limits of a workload.
const (
	MaxRecordSize = 64 << 20
	MaxTopics     = 10_000
	MaxPartitions = 10_000
	MaxLanes      = 100_000
	MaxReplicas   = 100
	MaxClients    = 1024    // producers, and consumers of all groups: each has its own connections and histograms
	MaxStreams    = 1 << 20 // producers times lanes times groups: the audit keeps 64 bytes for each
	MinRate       = 0.01
	MaxRate       = 1e9
	MinDuration   = 100 * time.Millisecond
	MaxDuration   = 24 * time.Hour
	MaxBacklog    = 1 << 50
	MaxNameLength = 200

	maxWeight = 1e12
)

// Validate reports the first thing that makes w impossible to run, at the line
// or flag that asked for it if there is one.
func (w *Workload) Validate() error {
	for _, check := range []func() error{w.checkCounts, w.checkRecords, w.checkPace, w.checkTransactions, w.checkClient} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

// refuse returns an error at the place of whichever of the fields, separated by
// spaces, was set last.
func (w *Workload) refuse(fields, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	for _, set := range slices.Backward(w.origin.places) {
		if slices.Contains(strings.Fields(fields), set.Name) {
			return &yamlfile.Error{Place: set.Value, Err: err}
		}
	}
	return err
}

func (w *Workload) checkCounts() error {
	for _, count := range []struct {
		field              string
		value, least, most int
	}{
		{"record-size", w.RecordSize, audit.MinRecordSize, MaxRecordSize},
		{"topics", w.Topics, 1, MaxTopics},
		{"partitions", w.Partitions, 1, MaxPartitions},
		{"replicas", w.Replicas, 1, MaxReplicas},
		{"producers", w.Producers, 1, MaxClients},
		{"groups", w.Groups, 1, MaxClients},
		{"consumers", w.Consumers, 0, MaxClients},
	} {
		if count.value < count.least || count.value > count.most {
			return w.refuse(count.field, "%s must be from %d to %d, not %d%s",
				strings.ReplaceAll(count.field, "-", " "), count.least, count.most, count.value, w.origin.advice(count.field))
		}
	}
	switch {
	case len(w.Name) > MaxNameLength || strings.ContainsFunc(w.Name, unicode.IsControl):
		return w.refuse("name", "the name must be one line of at most %d bytes", MaxNameLength)
	case w.Driver != ClientDriver && w.Driver != RawDriver:
		return w.refuse("driver", "the driver must be %s or %s, not %q", ClientDriver, RawDriver, w.Driver)
	case w.Lanes() > MaxLanes:
		return w.refuse("topics partitions", "topics times partitions must be at most %d, not %d", MaxLanes, w.Lanes())
	case w.Groups*w.Consumers > MaxClients:
		return w.refuse("groups consumers", "groups times consumers must be at most %d, not %d", MaxClients, w.Groups*w.Consumers)
	case w.Consumers > w.Lanes() && !w.Subscribe:
		return w.refuse("consumers partitions topics subscribe", "%d consumers cannot divide %d partitions, unless they subscribe", w.Consumers, w.Lanes())
	case w.Consumers == 0 && (w.Groups > 1 || w.Subscribe || w.Backlog > 0):
		return w.refuse("consumers groups subscribe backlog", "groups, subscribing and a backlog each need at least one consumer")
	case w.Producers*w.Lanes()*w.Groups > MaxStreams:
		return w.refuse("producers topics partitions groups", "producers times partitions (of all topics) times groups must be at most %d", MaxStreams)
	}
	return nil
}

func (w *Workload) checkRecords() error {
	for _, size := range w.Sizes {
		if size.Bytes < audit.MinRecordSize || !(size.Weight > 0 && size.Weight <= maxWeight) {
			return w.refuse("record-size", "each record size must be at least %d, with a weight above 0", audit.MinRecordSize)
		}
	}
	keys, body := w.Keys, w.Payload
	switch {
	case len(w.Sizes) > payload.MaxSizes:
		return w.refuse("record-size", "there can be at most %d record sizes", payload.MaxSizes)
	case w.RecordSize != largest(w.sizes()):
		return w.refuse("record-size", "the record size must be the largest of the sizes")
	case !(body.Compressible >= 0 && body.Compressible <= 1) || body.Pool < 0 || body.Pool > payload.MaxPool || len(body.Data) > payload.MaxFileBytes:
		return w.refuse("payload", "the payload's compressible share, pool or file is out of range")
	case len(body.Data) > 0 && (body.Compressible > 0 || body.Pool > 0):
		return w.refuse("payload", "a payload comes from a file, or has a compressible share and a pool, and not both")
	case !keys.Keyed():
		if w.origin.keyDetails {
			return w.refuse("keys", "a count, size or exponent of keys needs a distribution: round-robin, uniform or zipf")
		}
		return nil
	case !slices.Contains(distributions, keys.Distribution):
		return w.refuse("keys", "keys cannot be %q", keys.Distribution)
	case keys.Count < 1 || keys.Count > payload.MaxKeys:
		return w.refuse("keys", "the count of keys must be from 1 to %d, not %d", payload.MaxKeys, keys.Count)
	case keys.Size < payload.LeastKeySize(keys.Count) || keys.Size > min(payload.MaxKeySize, payload.MaxKeyBytes/keys.Count):
		return w.refuse("keys", "the size of each of %d keys must be from %d to %d, not %d",
			keys.Count, payload.LeastKeySize(keys.Count), min(payload.MaxKeySize, payload.MaxKeyBytes/keys.Count), keys.Size)
	case keys.Distribution == payload.Zipf && !(keys.Exponent > 0 && keys.Exponent <= payload.MaxExponent):
		return w.refuse("keys", "the exponent of zipf must be above 0 and at most %d, not %v", payload.MaxExponent, keys.Exponent)
	case keys.Distribution != payload.Zipf && keys.Exponent != 0 && keys.Exponent != payload.DefaultExponent:
		return w.refuse("keys", "an exponent is for zipf keys, and these are %s", keys.Distribution)
	}
	return nil
}

func largest(sizes []payload.Size) int {
	return slices.MaxFunc(sizes, func(a, b payload.Size) int { return cmp.Compare(a.Bytes, b.Bytes) }).Bytes
}

func (w *Workload) checkPace() error {
	switch {
	case w.Rate != 0 && (!(w.Rate >= MinRate) || w.Rate > MaxRate): // The negation catches NaN.
		return w.refuse("rate", "rate must be 0 (flat out) or from %v to %.0f, not %v", MinRate, MaxRate, w.Rate)
	case w.Duration < MinDuration || w.Duration > MaxDuration:
		return w.refuse("duration", "duration must be from %v to %v, not %v", MinDuration, MaxDuration, w.Duration)
	case w.Warmup < 0 || w.Warmup > MaxDuration:
		return w.refuse("warmup", "warm-up must be from 0s to %v, not %v", MaxDuration, w.Warmup)
	case w.Rate != 0 && w.Rate*w.Duration.Seconds() < 1:
		return w.refuse("rate duration", "at a rate of %v no record is due in %v", w.Rate, w.Duration)
	case w.RetainBytes < 0:
		return w.refuse("retain", "the bytes to retain cannot be negative")
	case w.Backlog != 0 && (w.Backlog < int64(w.RecordSize) || w.Backlog > MaxBacklog):
		return w.refuse("backlog record-size", "a backlog must be from one record to %d bytes, not %d bytes", int64(MaxBacklog), w.Backlog)
	case w.FindRate && w.Backlog > 0:
		return w.refuse("rate p99 backlog", "the highest rate cannot be searched for with a backlog: give a rate")
	case w.P99 < 0 || w.P99 > 0 && !w.FindRate || w.FindRate && w.Rate != 0:
		return w.refuse("rate p99", "a p99 target searches for the rate, so it cannot go with a given one")
	case w.FindRate && w.Consumers == 0:
		return w.refuse("rate p99 consumers", "the search for the highest rate times records end to end, so it needs a consumer")
	}
	return nil
}

func (w *Workload) checkClient() error {
	if _, err := w.Client(); err != nil {
		return w.refuse("properties "+transactionFields, "%w", err)
	}
	return nil
}
