package summary

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/bench/result"
)

// Conditions returns, by name, what was asked of the broker in a run. Runs
// with equal conditions are repeats of one load, whatever their seeds and brokers.
func Conditions(r *result.Result) map[string]string {
	load := r.Workload
	load.Seed, load.Name, load.Whole, load.TopicSettings = 0, "", nil, nil
	load.Topics, load.Groups = max(load.Topics, 1), max(load.Groups, 1)
	// Going through JSON takes in every field, also one that is added later.
	var fields map[string]json.RawMessage
	encoded, _ := json.Marshal(load) // It was read from JSON.
	_ = json.Unmarshal(encoded, &fields)

	conditions := map[string]string{"driver": r.Client.Driver, "brokers": strconv.Itoa(r.Broker.Brokers)}
	for name, value := range fields {
		conditions[name] = strings.Trim(string(value), `"`)
	}
	for name, value := range r.Workload.TopicSettings {
		conditions[topicPrefix+name] = value
	}
	maps.Copy(conditions, r.Client.Properties)
	delete(conditions, "client.id")
	if r.Broker.DelayMs > 0 {
		conditions["delay_ms"] = strconv.FormatFloat(r.Broker.DelayMs, 'g', -1, 64)
	}
	for _, event := range r.Events {
		conditions["events"] = strings.TrimPrefix(conditions["events"]+", "+event.Name, ", ")
	}
	return conditions
}

const topicPrefix = "topic "

// Difference is one condition that two runs do not share.
type Difference struct{ Name, First, Second string }

// OfTopic reports whether it is in a topic setting, which unlike brokers may need.
func (d Difference) OfTopic() bool { return strings.HasPrefix(d.Name, topicPrefix) }

func (d Difference) String() string { return d.Name + " " + d.First + " against " + d.Second }

// Differences compares two sets of conditions, in order of name.
func Differences(first, second map[string]string) (differences []Difference) {
	names := maps.Clone(first)
	maps.Copy(names, second)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if first[name] != second[name] {
			differences = append(differences, Difference{name, cmp.Or(first[name], "unset"), cmp.Or(second[name], "unset")})
		}
	}
	return differences
}
