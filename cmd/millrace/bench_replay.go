package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stored"
	"github.com/millrace/millrace/bench/yamlfile"
)

// resultPath takes a run folder, or its result.json.
func resultPath(path string) string {
	if filepath.Ext(path) == ".json" {
		return path
	}
	return filepath.Join(path, report.ResultFile)
}

// restore sets the workload and the brokers to those of the run in f.replay. It
// refuses a run that this command would repeat only in part.
func (f *benchRunFlags) restore(given func(flag string) bool) error {
	path := resultPath(f.replay)
	earlier, err := stored.Read[result.Result](path, result.SchemaVersion)
	if err != nil {
		return err
	}
	broker := earlier.Broker
	switch {
	case len(earlier.Workload.Whole) == 0:
		return fmt.Errorf("%s holds no whole workload; its field \"replay\" has the arguments that repeat it", path)
	case len(earlier.Events) > 0 || len(earlier.Hosts) > 0 || broker.Relayed:
		return errors.New("that run had faults, several hosts or relays between its brokers: repeat it with `millrace experiment run --only`")
	case !given("bootstrap") && (!broker.Started || broker.Kind == result.KindKafka):
		return fmt.Errorf("that run was on %q, which this command does not start: give --bootstrap", broker.Label)
	}
	if err := json.Unmarshal(earlier.Workload.Whole, &f.load); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if f.load.Topics < 1 || f.load.Partitions < 1 {
		return fmt.Errorf("%s: %w", path, f.load.Validate())
	}

	// What followed from a default that has since changed is pinned to what it was.
	properties := f.load.ClientValues()
	for _, name := range slices.Sorted(maps.Keys(earlier.Client.Properties)) {
		now, takes := properties[name]
		if then := earlier.Client.Properties[name]; takes && then != now {
			if err := f.load.SetProperty(name, yamlfile.Scalar(path, then)); err != nil {
				return err
			}
		}
	}
	if !maps.Equal(earlier.Workload.TopicSettings, f.load.Topic()) {
		f.load.AddTopicSettings(earlier.Workload.TopicSettings)
	}
	if given("bootstrap") {
		return nil
	}
	maps.Copy(f.broker.Settings, broker.Settings)
	if given("brokers") {
		return nil
	}
	f.broker.Brokers = broker.Brokers
	return checkBrokerCount(broker.Brokers)
}
