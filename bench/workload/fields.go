package workload

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/clientprops"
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
	for _, entry := range entries {
		if err := w.ApplyEntry(entry); err != nil {
			return err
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

		"record-size": w.readSizes,
		"keys": func(n yamlfile.Node) error {
			// Naming no keys overrides an earlier description of them.
			w.origin.keyDetails = false
			return yamlfile.ChoiceInto(&w.Keys.Distribution, distributions...)(n)
		},
		"key-count":    keyDetail(yamlfile.IntInto(&w.Keys.Count, 1, payload.MaxKeys)),
		"key-size":     keyDetail(yamlfile.IntInto(&w.Keys.Size, 1, payload.MaxKeySize)),
		"key-exponent": keyDetail(floatInto(&w.Keys.Exponent, 0, payload.MaxExponent)),

		"payload-compressible": w.generated(floatInto(&w.Payload.Compressible, 0, 1)),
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

		"producer":       func(n yamlfile.Node) error { return w.SetProperty("producer.type", n) },
		"acks":           func(n yamlfile.Node) error { return w.SetProperty("acks", n) },
		"properties":     w.readProperties,
		"topic-settings": w.readTopicSettings,
	}
}

func floatInto(field *float64, least, most float64) func(yamlfile.Node) error {
	return yamlfile.Into(field, func(n yamlfile.Node) (float64, error) { return n.Float(least, most) })
}

func (w *Workload) readTopics(n yamlfile.Node) error {
	err := yamlfile.IntInto(&w.Topics, 1, MaxTopics)(n)
	w.followTopics()
	return err
}

// readSizes takes one size, a mapping of sizes to weights, or that mapping on
// one line as a flag has it: 100:9,1KiB:1.
func (w *Workload) readSizes(n yamlfile.Node) error {
	pairs, err := sizePairs(n)
	if err != nil {
		return err
	}
	var sizes []payload.Size
	for _, pair := range pairs {
		bytes, err := pair.Key.Bytes()
		if err != nil {
			return err
		}
		if bytes < audit.MinRecordSize || bytes > MaxRecordSize {
			return pair.Key.Errorf("record size must be from %d to %d, not %d", audit.MinRecordSize, MaxRecordSize, bytes)
		}
		weight, err := pair.Value.Float(0, maxWeight)
		if err != nil {
			return err
		}
		sizes = append(sizes, payload.Size{Bytes: int(bytes), Weight: weight})
	}
	if len(sizes) == 0 {
		return n.Errorf("record-size names no size")
	}
	if w.RecordSize, w.Sizes = largest(sizes), sizes; len(sizes) == 1 {
		w.Sizes = nil
	}
	return nil
}

func sizePairs(n yamlfile.Node) (pairs []yamlfile.Entry, err error) {
	text, _ := n.Text()
	switch {
	case n.IsMapping():
		return n.Entries()
	case !strings.Contains(text, ":"):
		return []yamlfile.Entry{{Key: n, Value: yamlfile.Scalar(n.Place(), "1")}}, nil
	}
	for pair := range strings.SplitSeq(text, ",") {
		size, weight, _ := strings.Cut(pair, ":")
		pairs = append(pairs, yamlfile.Entry{Key: yamlfile.Scalar(n.Place(), size), Value: yamlfile.Scalar(n.Place(), weight)})
	}
	return pairs, nil
}

// generated returns read for a field that replaces a payload file.
func (w *Workload) generated(read func(yamlfile.Node) error) func(yamlfile.Node) error {
	return func(n yamlfile.Node) error {
		w.Payload.File, w.Payload.Data = "", nil
		return read(n)
	}
}

func (w *Workload) readPayloadFile(path string) error {
	data, err := yamlfile.ReadLimited(path, payload.MaxFileBytes)
	if err != nil {
		return fmt.Errorf("the payload file cannot be read: %w", err)
	}
	if len(data) == 0 {
		return fmt.Errorf("the payload file %s is empty", path)
	}
	w.Payload = payload.Body{File: filepath.Base(path), Data: data}
	return nil
}

func (w *Workload) readRate(n yamlfile.Node) error {
	if rate, err := n.Float(0, math.MaxFloat64); err == nil {
		*w = w.AtRate(rate)
		return nil
	}
	word, err := yamlfile.Choice(n, rateFlatOut, rateHighest, "a number of records a second")
	if word == rateHighest {
		w.Rate, w.FindRate = 0, true
	} else if err == nil {
		*w = w.AtRate(0)
	}
	return err
}

func (w *Workload) readP99(n yamlfile.Node) (err error) {
	if w.P99, err = n.Duration(); err == nil && w.P99 == 0 {
		return n.Errorf("the p99 target must be more than 0")
	}
	w.Rate, w.FindRate = 0, true
	return err
}

func (w *Workload) readProperties(n yamlfile.Node) error {
	entries, err := n.Entries()
	for _, entry := range entries {
		if err = w.SetProperty(entry.Name, entry.Value); err != nil {
			break
		}
	}
	return err
}

// SetProperty gives a client property a value, in place of any that it had.
func (w *Workload) SetProperty(name string, value yamlfile.Node) error {
	text, err := value.Text()
	if err != nil {
		return err
	}
	if strings.HasSuffix(name, ".location") {
		if text, err = value.Path(); err != nil {
			return err
		}
	}
	scratch := clientprops.Defaults()
	if err := scratch.SetFor(clientprops.Produces|clientprops.Fetches|clientprops.Joins, name, text); err != nil {
		return value.Wrap(err)
	}
	others := slices.DeleteFunc(slices.Clone(w.Properties), func(property Setting) bool { return property.Name == name })
	w.Properties = slices.Concat(others, []Setting{{name, text}})
	w.note("properties", value)
	return nil
}

func (w *Workload) readTopicSettings(n yamlfile.Node) error {
	settings, err := n.Settings()
	w.AddTopicSettings(settings)
	return err
}

// AddTopicSettings overlays settings of the topics.
func (w *Workload) AddTopicSettings(settings map[string]string) {
	if len(settings) == 0 {
		return
	}
	all := map[string]string{}
	maps.Copy(all, w.TopicSettings)
	maps.Copy(all, settings)
	w.TopicSettings = all
}
