package main

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/experiments/target"
)

const (
	maxLabelLength = 100
	minPatience    = 100 * time.Millisecond
)

// benchRunFlags is the command line of `bench run`. The flags that need no
// parsing are bound straight to load, options and broker; resolve adds the rest.
type benchRunFlags struct {
	load    workload.Workload
	options runner.Options
	broker  target.Config
	out     string
	json    bool

	producer, acks, driver                    string
	retain, maxData                           string
	properties, topicSettings, brokerSettings []string
}

func (f *benchRunFlags) bind(command *cobra.Command) {
	f.load = workload.Default()
	load, flags := &f.load, command.Flags()
	flags.SortFlags = false

	flags.StringSliceVar(&f.options.Bootstrap, "bootstrap", nil, "measure the running cluster at `HOST:PORT`[,...] instead of starting brokers")
	flags.StringVar(&f.producer, "producer", string(clientprops.Async), "`TYPE` of producer: sync, async or fire-and-forget")
	flags.StringVar(&f.acks, "acks", string(clientprops.AcksAll), "`ACKS` to wait for: 0, 1 or all")
	flags.IntVar(&load.RecordSize, "record-size", load.RecordSize, "`BYTES` in each value, at least 20")
	flags.IntVar(&load.Partitions, "partitions", load.Partitions, "`N` partitions in the run's topic")
	flags.IntVar(&load.Replicas, "replicas", load.Replicas, "`N` replicas of each partition")
	flags.IntVar(&load.Producers, "producers", load.Producers, "`N` producers, each a client of its own")
	flags.IntVar(&load.Consumers, "consumers", load.Consumers, "`N` consumers that divide the partitions; with 0 the audit reads afterwards")
	flags.Float64Var(&load.Rate, "rate", 0, "records `PER_SECOND` over all producers (default flat out)")
	flags.DurationVar(&load.Duration, "duration", load.Duration, "time to measure")
	flags.DurationVar(&load.Warmup, "warmup", load.Warmup, "time under load before measuring")
	flags.Uint64Var(&load.Seed, "seed", load.Seed, "`N` that fixes the payloads and the choice of partitions")
	flags.StringVar(&f.driver, "driver", "client", "`NAME` of the load generator: client is franz-go")
	flags.StringArrayVarP(&f.properties, "property", "X", nil, "Kafka client property, as `KEY=VALUE`; may be repeated")

	flags.StringVar(&f.options.Topic, "topic", "", "`NAME` of the topic to create (default a random one)")
	flags.StringArrayVar(&f.topicSettings, "topic-setting", nil, "setting of the topic, as `KEY=VALUE`; may be repeated")
	flags.BoolVar(&f.options.KeepTopic, "keep-topic", false, "with --bootstrap: do not delete the topic afterwards")
	flags.StringVar(&f.retain, "retain", "1GiB", "`SIZE` of the topic for retention to keep; 0 leaves it to the broker")
	flags.StringVar(&f.maxData, "max-data", "20GB", "`SIZE` of stored data at which the run is stopped")
	flags.DurationVar(&f.options.Patience, "patience", runner.DefaultPatience, "time without progress after which the run fails")

	flags.IntVar(&f.broker.Brokers, "brokers", 0, "`N` brokers to start (default one for each replica)")
	flags.StringArrayVar(&f.brokerSettings, "set", nil, "setting of the brokers that are started, as `KEY=VALUE`; may be repeated")
	flags.StringVar(&f.broker.Parent, "data-dir", "", "`DIR` in which those brokers keep their data during the run (default the run folder)")
	flags.StringSliceVar(&f.options.MetricsURLs, "metrics-url", nil, "with --bootstrap: `URL`[,...] of every Millrace broker's /metrics, for flushes and follower lag")
	flags.StringVar(&f.options.Label, "label", "", "`TEXT` that names the broker in the report")
	flags.StringVar(&f.out, "out", "", "`DIR` for the run folder (default a dated one in millrace-runs)")
	flags.BoolVar(&f.json, "json", false, "print result.json instead of text")
}

// resolve completes load, options and broker. Its errors are the user's mistakes.
func (f *benchRunFlags) resolve(given func(flag string) bool) (err error) {
	if err := f.checkTarget(given); err != nil {
		return err
	}
	switch label := f.options.Label; {
	case f.driver != "client":
		return fmt.Errorf("--driver cannot be %q: the only driver is client", f.driver)
	case f.options.Patience < minPatience:
		return fmt.Errorf("--patience must be at least %v", minPatience)
	case len(label) > maxLabelLength || strings.ContainsFunc(label, unicode.IsControl):
		return fmt.Errorf("--label must be one line of at most %d bytes", maxLabelLength)
	}
	if f.load.RetainBytes, err = units.ParseBytes(f.retain); err != nil {
		return fmt.Errorf("--retain: %w", err)
	}
	if f.options.MaxDataBytes, err = units.ParseBytes(f.maxData); err != nil {
		return fmt.Errorf("--max-data: %w", err)
	}
	if f.options.MaxDataBytes == 0 {
		return errors.New("--max-data must be more than 0")
	}
	if f.load.TopicSettings, err = benchSettingMap("--topic-setting", f.topicSettings); err != nil {
		return err
	}
	if f.broker.Settings, err = benchSettingMap("--set", f.brokerSettings); err != nil {
		return err
	}
	if err := f.resolveProperties(given); err != nil {
		return err
	}
	return f.load.Validate()
}

// checkTarget refuses flags that would have no effect on the chosen broker.
func (f *benchRunFlags) checkTarget(given func(flag string) bool) error {
	if !given("bootstrap") {
		for _, flag := range []string{"metrics-url", "keep-topic"} {
			if given(flag) {
				return fmt.Errorf("--%s needs --bootstrap", flag)
			}
		}
		if !given("brokers") {
			return nil
		}
		if f.broker.Brokers < f.load.Replicas {
			return fmt.Errorf("--replicas %d needs as many brokers, and --brokers is %d", f.load.Replicas, f.broker.Brokers)
		}
		return checkBrokerCount(f.broker.Brokers)
	}
	for _, flag := range []string{"brokers", "set", "data-dir"} {
		if given(flag) {
			return fmt.Errorf("--%s is for brokers that the benchmark starts, and cannot go with --bootstrap", flag)
		}
	}
	for _, address := range f.options.MetricsURLs {
		if parsed, err := url.Parse(address); err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return fmt.Errorf("--metrics-url cannot be %q: want http://HOST:PORT/metrics", address)
		}
	}
	return checkBootstrap(f.options.Bootstrap)
}

// resolveProperties joins -X with the two flags that are also properties.
func (f *benchRunFlags) resolveProperties(given func(flag string) bool) (err error) {
	if f.load.Properties, err = benchSettings("-X", f.properties); err != nil {
		return err
	}
	for _, alias := range []struct{ flag, property, value string }{{"producer", "producer.type", f.producer}, {"acks", "acks", f.acks}} {
		if !given(alias.flag) {
			continue
		}
		byFlag := clientprops.Defaults()
		if err := byFlag.Set(alias.property, alias.value); err != nil {
			return fmt.Errorf("--%s: %w", alias.flag, err)
		}
		for _, property := range f.load.Properties {
			if both := byFlag; property.Name == alias.property && both.Set(property.Name, property.Value) == nil && both != byFlag {
				return fmt.Errorf("--%s %s contradicts -X %s=%s", alias.flag, alias.value, property.Name, property.Value)
			}
		}
		f.load.Properties = append(f.load.Properties, workload.Setting{Name: alias.property, Value: alias.value})
	}
	return nil
}

func benchSettings(flag string, pairs []string) ([]workload.Setting, error) {
	var settings []workload.Setting
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if name = strings.TrimSpace(name); !ok || name == "" {
			return nil, fmt.Errorf("%s cannot be %q: want KEY=VALUE", flag, pair)
		}
		settings = append(settings, workload.Setting{Name: name, Value: strings.TrimSpace(value)})
	}
	return settings, nil
}

func benchSettingMap(flag string, pairs []string) (map[string]string, error) {
	settings, err := benchSettings(flag, pairs)
	byName := map[string]string{}
	for _, setting := range settings {
		byName[setting.Name] = setting.Value
	}
	return byName, err
}
