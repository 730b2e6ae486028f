package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/rawdriver"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/bench/yamlfile"
)

// fieldFlags are the flags that set the workload's field of the same name. They
// are read as a file's values are, so their default is only shown.
var fieldFlags = []struct{ name, shownDefault, usage string }{
	{"name", "", "`TEXT` that names the workload in the report (default the file's name)"},
	{"driver", "client", "`NAME` of the load generator: client is franz-go, and raw sends batches encoded ahead"},
	{"producer", "async", "`TYPE` of producer: sync, async or fire-and-forget"},
	{"acks", "all", "`ACKS` to wait for: 0, 1 or all"},
	{"record-size", "100", "`BYTES` in each value, at least 20; or sizes and their weights, as in 100:9,4KiB:1"},
	{"topics", "1", "`N` topics"},
	{"partitions", "6", "`N` partitions in each topic"},
	{"replicas", "1", "`N` replicas of each partition"},
	{"producers", "1", "`N` producers in all, each a client of its own"},
	{"groups", "1", "`N` groups of consumers, each of which reads every record"},
	{"consumers", "1", "`N` consumers in each group; with 0 the audit reads afterwards"},
	{"subscribe", "", "consumers join real groups, instead of being given their partitions"},
	{"keys", "none", "`DISTRIBUTION` of keys: none, round-robin, uniform or zipf"},
	{"key-count", "10000", "`N` different keys"},
	{"key-size", "10", "`BYTES` in each key"},
	{"key-exponent", "1", "`SKEW` of zipf keys"},
	{"payload-compressible", "0", "`SHARE` of each value that is zeros, from 0 to 1"},
	{"payload-pool", "", "draw values from `N` different ones (default no repeats)"},
	{"payload-file", "", "`FILE` to cut values from"},
	{"rate", "flat-out", "records `PER_SECOND` over all producers, or highest to search for the highest that is sustained"},
	{"p99", "", "search for the highest rate whose end-to-end p99 is within `TIME`"},
	{"backlog", "", "write `SIZE` before the consumers start, and measure its drain"},
	{"transaction-records", "", "produce in transactions of `N` records each"},
	{"transaction-time", "", "produce in transactions that each end `TIME` after their first record"},
	{"transaction-aborts", "0", "`SHARE` of the transactions to abort, from 0 to 0.99"},
	{"duration", "10s", "`TIME` to measure"},
	{"warmup", "2s", "`TIME` under load before measuring"},
	{"seed", "1", "`N` that fixes the keys, sizes, payloads and choice of partitions"},
	{"retain", "1GiB", "`SIZE` of the topics for retention to keep; 0 leaves it to the broker"},
}

// benchLoadFlags is the part of a command line that describes a workload.
type benchLoadFlags struct {
	load workload.Workload

	file, clientConfig        string
	properties, topicSettings []string
}

func (f *benchLoadFlags) bind(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.file, "workload", "", "YAML `FILE` of a workload, Millrace's or the OpenMessaging Benchmark's; other flags override it")
	for _, flag := range fieldFlags {
		if flag.name == "subscribe" {
			flags.Bool(flag.name, false, flag.usage)
		} else {
			flags.String(flag.name, flag.shownDefault, flag.usage)
		}
	}
	bindProperties(command, &f.properties, &f.clientConfig)
	flags.StringArrayVar(&f.topicSettings, "topic-setting", nil, "setting of the topics, as `KEY=VALUE`; may be repeated")
}

// resolve replaces load with the workload file if there is one, overlays the
// flags that were given, and validates the outcome.
func (f *benchLoadFlags) resolve(command *cobra.Command) (err error) {
	flags := command.Flags()
	if flags.Changed("workload") {
		if f.load, err = workload.Load(f.file); err != nil {
			return err
		}
	}
	if flags.Changed("client-config") {
		if err := f.resolveClientFile(command); err != nil {
			return err
		}
	}
	var entries []yamlfile.Entry
	for _, flag := range fieldFlags {
		if flags.Changed(flag.name) {
			value := yamlfile.Scalar("--"+flag.name, flags.Lookup(flag.name).Value.String())
			entries = append(entries, yamlfile.Entry{Name: flag.name, Key: value, Value: value})
		}
	}
	if err := f.load.ApplyEntries(entries); err != nil {
		return err
	}
	if err := f.resolveProperties(command); err != nil {
		return err
	}
	topicSettings, err := benchSettingMap("--topic-setting", f.topicSettings)
	if err != nil {
		return err
	}
	f.load.AddTopicSettings(topicSettings)
	if err := f.load.Validate(); err != nil || f.load.Driver != workload.RawDriver {
		return err
	}
	return rawdriver.Check(&f.load)
}

// resolveClientFile wants the address on the command line too, so that a file alone never aims a load at a cluster.
func (f *benchLoadFlags) resolveClientFile(command *cobra.Command) error {
	file, err := readClientFile(f.clientConfig)
	if err != nil {
		return err
	}
	if file.bootstrap != nil && !command.Flags().Changed("bootstrap") {
		return fmt.Errorf("%s has bootstrap.servers: to put a load on that cluster, give it as --bootstrap", f.clientConfig)
	}
	for _, property := range file.properties {
		if err := f.load.SetProperty(property.Name, yamlfile.Scalar(f.clientConfig, property.Value)); err != nil && !errors.Is(err, clientprops.ErrNoEffect) {
			return err
		}
	}
	return nil
}

// resolveProperties adds -X, which may repeat but not contradict the two flags
// that are also properties.
func (f *benchLoadFlags) resolveProperties(command *cobra.Command) error {
	properties, err := benchSettings("-X", f.properties)
	if err != nil {
		return err
	}
	for _, property := range properties {
		if err := f.load.SetProperty(property.Name, yamlfile.Scalar("-X", property.Value)); err != nil {
			return err
		}
		flag := command.Flags().Lookup(map[string]string{"producer.type": "producer", "acks": "acks"}[property.Name])
		if flag == nil || !flag.Changed {
			continue
		}
		var byFlag, byProperty clientprops.Config
		if byFlag.Set(property.Name, flag.Value.String()) == nil && byProperty.Set(property.Name, property.Value) == nil && byFlag != byProperty {
			return fmt.Errorf("--%s %s contradicts -X %s=%s", flag.Name, flag.Value, property.Name, property.Value)
		}
	}
	return nil
}
