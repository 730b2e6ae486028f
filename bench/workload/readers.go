package workload

import (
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

// floatInto reads a number from 0 to most.
func floatInto(field *float64, most float64) func(yamlfile.Node) error {
	return yamlfile.Into(field, func(n yamlfile.Node) (float64, error) { return n.Float(0, most) })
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
		if weight == 0 {
			return pair.Value.Errorf("each record size needs a weight above 0")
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

// readKeys overrides earlier details that do not apply to the new distribution.
func (w *Workload) readKeys(n yamlfile.Node) error {
	err := yamlfile.ChoiceInto(&w.Keys.Distribution, distributions...)(n)
	if w.origin.keyDetails = false; w.Keys.Distribution != payload.Zipf {
		w.Keys.Exponent = payload.DefaultExponent
	}
	return err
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
	if name == "transactional.id" || name == "transaction.timeout.ms" {
		return value.Errorf("%s cannot be set: give transaction-records or transaction-time, and the run sets it for each producer", name)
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
