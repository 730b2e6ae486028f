package workload

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/payload"
	"github.com/millrace/millrace/bench/yamlfile"
)

// Version is the newest format of a workload, in YAML and in JSON.
const Version = 1

// The words that rate takes beside a number.
const (
	rateFlatOut = "flat-out"
	rateHighest = "highest"
)

var distributions = []payload.Distribution{payload.NoKeys, payload.RoundRobin, payload.Uniform, payload.Zipf}

// origin is what a Workload remembers of how it was written. No run depends on it.
type origin struct {
	places []Setting // each field that was set and where, in order
	// keyDetails is whether keys were described since their distribution was last named.
	keyDetails bool
	// perTopic holds the counts that an OpenMessaging file gave for each topic.
	// They follow the number of topics until they are set themselves.
	perTopic struct{ producers, consumers int }
}

// Load reads a workload file, in Millrace's format or the OpenMessaging
// Benchmark's, over Default. The caller may change it, and then must Validate it.
func Load(path string) (Workload, error) {
	w := Default()
	root, err := yamlfile.Read(path)
	if err != nil {
		return w, err
	}
	err = w.Apply(root)
	w.Name = cmp.Or(w.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	return w, err
}

// Apply overlays a mapping of fields, in either format. Properties and topic
// settings add to those that w has. It checks each value alone, and Validate
// checks them together.
func (w *Workload) Apply(mapping yamlfile.Node) error {
	entries, err := mapping.Entries()
	if err != nil {
		return err
	}
	if isOpenMessaging(entries) {
		return w.applyOpenMessaging(mapping)
	}
	return w.ApplyEntries(entries)
}

// ApplyEntries overlays fields of Millrace's format that were written together,
// in one mapping or on one command line. Their order does not matter, so it
// refuses two of which one would undo the other.
func (w *Workload) ApplyEntries(entries []yamlfile.Entry) error {
	if err := refuseRivals(entries); err != nil {
		return err
	}
	for _, first := range []bool{true, false} {
		for _, entry := range entries {
			if (entry.Name == "keys") != first { // It resets the details of the keys before it.
				continue
			}
			if err := w.ApplyEntry(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

func refuseRivals(entries []yamlfile.Entry) error {
	given := map[string]yamlfile.Node{}
	for _, entry := range entries {
		given[entry.Name] = entry.Value
		if entry.Name == "properties" {
			properties, _ := entry.Value.Entries()
			for _, property := range properties {
				given["the property "+property.Name] = property.Value
			}
		}
	}
	if rate, ok := given["rate"]; ok {
		if _, err := yamlfile.Choice(rate, rateHighest); err == nil {
			delete(given, "rate")
		}
	}
	for _, rivals := range [][2]string{
		{"p99", "rate"}, {"payload-file", "payload-compressible"}, {"payload-file", "payload-pool"},
		{"acks", "the property acks"}, {"producer", "the property producer.type"},
	} {
		if one, other := given[rivals[0]], given[rivals[1]]; !one.IsZero() && !other.IsZero() {
			return one.Errorf("%s cannot go with %s (%s)", rivals[0], rivals[1], other.Place())
		}
	}
	return nil
}

// ApplyEntry overlays one field of Millrace's format.
func (w *Workload) ApplyEntry(entry yamlfile.Entry) error {
	if err := w.fields().Read(entry); err != nil {
		return err
	}
	w.note(entry.Name, entry.Key)
	return nil
}

// Set overlays one field from a single value, which may be a yamlfile.Scalar.
func (w *Workload) Set(field string, value yamlfile.Node) error {
	return w.ApplyEntry(yamlfile.Entry{Name: field, Key: value, Value: value})
}

// FieldNames returns the fields of Millrace's format.
func FieldNames() []string { return new(Workload).fields().Names() }

// note remembers where a field was set, for Validate's errors.
func (w *Workload) note(field string, at yamlfile.Node) {
	if group, _, found := strings.Cut(field, "-"); found && (group == "key" || group == "payload") {
		field = map[string]string{"key": "keys", "payload": "payload"}[group]
	}
	w.origin.places = append(slices.Clip(w.origin.places), Setting{field, at.Place()})
}

// fields is Millrace's format. Each name is also a flag of `bench run`, but for
// version and the two mappings.
func (w *Workload) fields() yamlfile.Fields {
	keyDetail := func(read func(yamlfile.Node) error) func(yamlfile.Node) error {
		return func(n yamlfile.Node) error {
			w.origin.keyDetails = true
			return read(n)
		}
	}
	return yamlfile.Fields{
		"version":    yamlfile.Version(Version),
		"name":       yamlfile.Into(&w.Name, yamlfile.Node.Text),
		"driver":     yamlfile.ChoiceInto(&w.Driver, ClientDriver, RawDriver),
		"topics":     w.readTopics,
		"partitions": yamlfile.IntInto(&w.Partitions, 1, MaxPartitions),
		"replicas":   yamlfile.IntInto(&w.Replicas, 1, MaxReplicas),
		"producers": func(n yamlfile.Node) error {
			w.origin.perTopic.producers = 0
			return yamlfile.IntInto(&w.Producers, 1, MaxClients)(n)
		},
		"consumers": func(n yamlfile.Node) error {
			w.origin.perTopic.consumers = 0
			return yamlfile.IntInto(&w.Consumers, 0, MaxClients)(n)
		},
		"groups":    yamlfile.IntInto(&w.Groups, 1, MaxClients),
		"subscribe": yamlfile.Into(&w.Subscribe, yamlfile.Node.Bool),

		"record-size":  w.readSizes,
		"keys":         w.readKeys,
		"key-count":    keyDetail(yamlfile.IntInto(&w.Keys.Count, 1, payload.MaxKeys)),
		"key-size":     keyDetail(yamlfile.IntInto(&w.Keys.Size, 1, payload.MaxKeySize)),
		"key-exponent": keyDetail(floatInto(&w.Keys.Exponent, payload.MaxExponent)),

		"payload-compressible": w.generated(floatInto(&w.Payload.Compressible, 1)),
		"payload-pool":         w.generated(yamlfile.IntInto(&w.Payload.Pool, 0, payload.MaxPool)),
		"payload-file": func(n yamlfile.Node) error {
			path, err := n.Path()
			if err != nil {
				return err
			}
			return w.readPayloadFile(path)
		},

		"rate":     w.readRate,
		"p99":      w.readP99,
		"backlog":  yamlfile.Into(&w.Backlog, yamlfile.Node.Bytes),
		"warmup":   yamlfile.Into(&w.Warmup, yamlfile.Node.Duration),
		"duration": yamlfile.Into(&w.Duration, yamlfile.Node.Duration),
		"seed":     yamlfile.Into(&w.Seed, yamlfile.Node.Uint64),
		"retain":   yamlfile.Into(&w.RetainBytes, yamlfile.Node.Bytes),

		"transaction-records": yamlfile.IntInto(&w.Transactions.Records, 0, MaxTransactionRecords),
		"transaction-time":    yamlfile.Into(&w.Transactions.Time, yamlfile.Node.Duration),
		"transaction-aborts":  floatInto(&w.Transactions.Aborts, MaxAbortShare),

		"producer":       func(n yamlfile.Node) error { return w.SetProperty("producer.type", n) },
		"acks":           func(n yamlfile.Node) error { return w.SetProperty("acks", n) },
		"properties":     w.readProperties,
		"topic-settings": w.readTopicSettings,
	}
}
