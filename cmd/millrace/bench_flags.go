package main

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/search"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/experiments/target"
)

const (
	maxLabelLength = 100
	minPatience    = 100 * time.Millisecond
)

// benchRunFlags is the command line of `bench run`. The flags that need no
// parsing are bound straight to options and broker; resolve adds the rest.
type benchRunFlags struct {
	benchLoadFlags
	options runner.Options
	broker  target.Config
	out     string
	json    bool

	replay, maxData, ceilings string
	searchRuns                int
	brokerSettings            []string
}

func (f *benchRunFlags) bind(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false

	flags.StringSliceVar(&f.options.Bootstrap, "bootstrap", nil, "measure the running cluster at `HOST:PORT`[,...] instead of starting brokers")
	flags.StringVar(&f.replay, "replay", "", "repeat the run that is stored in `DIR`; other flags override it")
	f.benchLoadFlags.bind(command)
	flags.IntVar(&f.searchRuns, "search-runs", search.DefaultMaxRuns, "at most `N` runs in a search for the highest rate")

	flags.StringVar(&f.options.Topic, "topic", "", "`NAME` of the topic to create (default a random one)")
	flags.BoolVar(&f.options.KeepTopic, "keep-topic", false, "with --bootstrap: do not delete the topic afterwards")
	flags.StringVar(&f.maxData, "max-data", "20GB", "`SIZE` of stored data at which the run is stopped")
	flags.DurationVar(&f.options.Patience, "patience", runner.DefaultPatience, "time without progress after which the run fails")

	flags.IntVar(&f.broker.Brokers, "brokers", 0, "`N` brokers to start (default one for each replica)")
	flags.StringArrayVar(&f.brokerSettings, "set", nil, "setting of the brokers that are started, as `KEY=VALUE`; may be repeated")
	flags.StringVar(&f.broker.Parent, "data-dir", "", "`DIR` in which those brokers keep their data during the run (default the run folder)")
	flags.StringVar(&f.ceilings, "ceilings", "", "ceilings to judge the run against: quick, full, none, or a `FILE` or folder that holds them (default quick, or none with --bootstrap)")
	flags.StringSliceVar(&f.options.MetricsURLs, "metrics-url", nil, "with --bootstrap: `URL`[,...] of every Millrace broker's /metrics, for flushes and follower lag")
	flags.StringVar(&f.options.Label, "label", "", "`TEXT` that names the broker in the report")
	flags.StringVar(&f.out, "out", "", "`DIR` for the run folder (default a dated one in millrace-runs)")
	flags.BoolVar(&f.json, "json", false, "print result.json, or a search's curve, instead of text")
}

// resolve completes load, options and broker. Its errors are the user's mistakes.
func (f *benchRunFlags) resolve(command *cobra.Command) (err error) {
	given := command.Flags().Changed
	f.load, f.broker.Settings = workload.Default(), map[string]string{}
	if given("replay") {
		if err := refuseTogether(command, "replay", "workload"); err != nil {
			return err
		}
		if err := f.restore(given); err != nil {
			return fmt.Errorf("--replay: %w", err)
		}
	}
	if err := f.benchLoadFlags.resolve(command); err != nil {
		return err
	}
	if err := f.checkTarget(given); err != nil {
		return err
	}
	switch label := f.options.Label; {
	case f.options.Patience < minPatience:
		return fmt.Errorf("--patience must be at least %v", minPatience)
	case len(label) > maxLabelLength || strings.ContainsFunc(label, unicode.IsControl):
		return fmt.Errorf("--label must be one line of at most %d bytes", maxLabelLength)
	}
	if err := f.resolveMaxData(); err != nil {
		return err
	}
	brokerSettings, err := benchSettingMap("--set", f.brokerSettings)
	if err != nil {
		return err
	}
	maps.Copy(f.broker.Settings, brokerSettings)
	if err := f.checkSearch(given); err != nil {
		return err
	}
	return f.resolveCeilings(given)
}

func (f *benchRunFlags) resolveMaxData() (err error) {
	if f.options.MaxDataBytes, err = units.ParseBytes(f.maxData); err != nil {
		return fmt.Errorf("--max-data: %w", err)
	}
	if f.options.MaxDataBytes == 0 {
		return errors.New("--max-data must be more than 0")
	}
	if backlog := float64(f.load.Backlog) * float64(f.load.Replicas); backlog > float64(f.options.MaxDataBytes) {
		return fmt.Errorf("the backlog alone stores %s, and --max-data is %s: raise that, or give a smaller --backlog", units.Bytes(backlog), f.maxData)
	}
	return nil
}

// startsBrokers reports whether the run starts its own brokers.
func (f *benchRunFlags) startsBrokers() bool { return len(f.options.Bootstrap) == 0 }

// checkTarget refuses flags that would have no effect on the chosen broker.
func (f *benchRunFlags) checkTarget(given func(flag string) bool) error {
	if !given("bootstrap") {
		for _, flag := range []string{"metrics-url", "keep-topic"} {
			if given(flag) {
				return fmt.Errorf("--%s needs --bootstrap", flag)
			}
		}
		if protocol := f.load.ClientValues()["security.protocol"]; protocol != "" && protocol != "PLAINTEXT" {
			return fmt.Errorf("security.protocol=%s needs --bootstrap: the brokers that this command starts have no TLS or SASL, and those of the experiment tls do", protocol)
		}
		if !given("brokers") {
			f.broker.Brokers = max(f.broker.Brokers, f.load.Replicas)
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
			return fmt.Errorf("--metrics-url cannot be %q: want http://HOST:PORT/metrics", address[strings.LastIndex(address, "@")+1:])
		}
	}
	return checkBootstrap(f.options.Bootstrap)
}

func benchSettings(flag string, pairs []string) ([]workload.Setting, error) {
	var settings []workload.Setting
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if name = strings.TrimSpace(name); !ok || name == "" {
			if clientprops.Private(name) {
				return nil, fmt.Errorf("%s of an ssl or sasl property has no \"=\": want KEY=VALUE", flag)
			}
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
