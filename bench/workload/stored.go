package workload

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/bench/clientprops"
)

// plain is a Workload without its methods.
type plain Workload

type stored struct {
	Version int `json:"version"`
	plain
}

// MarshalJSON writes all of w but its Secrets.
func (w Workload) MarshalJSON() ([]byte, error) {
	w.Properties = slices.DeleteFunc(slices.Clone(w.Properties), func(property Setting) bool { return clientprops.Private(property.Name) })
	return json.Marshal(stored{Version, plain(w)})
}

// UnmarshalJSON reads what MarshalJSON wrote. The caller must Validate it.
func (w *Workload) UnmarshalJSON(data []byte) error {
	var read stored
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&read)
	if read.Version > Version {
		return fmt.Errorf("the workload is of version %d, and this Millrace reads up to version %d", read.Version, Version)
	}
	*w = Workload(read.plain)
	return err
}

// Secrets returns the properties that the JSON form leaves out, with files
// replaced by their contents. Append them to the Properties of that form to run
// it on another host. They must never be stored or printed.
func (w *Workload) Secrets() ([]Setting, error) {
	client, err := w.Client()
	if err != nil {
		return nil, err
	}
	values, err := client.Security.PrivateValues()
	var secrets []Setting
	for _, name := range slices.Sorted(maps.Keys(values)) {
		secrets = append(secrets, Setting{name, values[name]})
	}
	return secrets, err
}

// Arguments returns the flags of `bench run` that give a valid w, without its
// Secrets. They spell out every setting, so that they hold if a default changes.
// A payload file is named without its folder.
func (w *Workload) Arguments() []string {
	var args []string
	add := func(flag, value string) { args = append(args, flag, value) }
	decimal := func(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

	if w.Name != "" {
		add("--name", w.Name)
	}
	add("--driver", w.Driver)
	sizes := []string{strconv.Itoa(w.RecordSize)}
	if len(w.Sizes) > 0 {
		sizes = nil
		for _, size := range w.Sizes {
			sizes = append(sizes, strconv.Itoa(size.Bytes)+":"+decimal(size.Weight))
		}
	}
	add("--record-size", strings.Join(sizes, ","))
	add("--topics", strconv.Itoa(w.Topics))
	add("--partitions", strconv.Itoa(w.Partitions))
	add("--replicas", strconv.Itoa(w.Replicas))
	add("--producers", strconv.Itoa(w.Producers))
	add("--groups", strconv.Itoa(w.Groups))
	add("--consumers", strconv.Itoa(w.Consumers))
	if w.Subscribe {
		args = append(args, "--subscribe")
	}
	if w.Keys.Keyed() {
		add("--keys", string(w.Keys.Distribution))
		add("--key-count", strconv.Itoa(w.Keys.Count))
		add("--key-size", strconv.Itoa(w.Keys.Size))
		add("--key-exponent", decimal(w.Keys.Exponent))
	}
	if len(w.Payload.Data) > 0 {
		add("--payload-file", w.Payload.File)
	} else if w.Payload.Compressible > 0 || w.Payload.Pool > 0 {
		add("--payload-compressible", decimal(w.Payload.Compressible))
		add("--payload-pool", strconv.Itoa(w.Payload.Pool))
	}
	switch {
	case w.P99 > 0:
		add("--p99", w.P99.String())
	case w.FindRate:
		add("--rate", rateHighest)
	default:
		add("--rate", decimal(w.Rate))
	}
	if w.Backlog > 0 {
		add("--backlog", strconv.FormatInt(w.Backlog, 10))
	}
	args = append(args, w.Transactions.arguments()...)
	add("--warmup", w.Warmup.String())
	add("--duration", w.Duration.String())
	add("--seed", strconv.FormatUint(w.Seed, 10))
	add("--retain", strconv.FormatInt(w.RetainBytes, 10))

	addAll := func(flag string, settings map[string]string) {
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			add(flag, name+"="+settings[name])
		}
	}
	addAll("--topic-setting", w.Topic())
	addAll("-X", w.ClientValues())
	return args
}

// ClientValues returns every property of a valid w's clients that a result may hold.
func (w *Workload) ClientValues() map[string]string {
	client, _ := w.Client()
	values := client.ValuesFor(w.Roles())
	for _, name := range runProperties {
		delete(values, name)
	}
	return values
}
