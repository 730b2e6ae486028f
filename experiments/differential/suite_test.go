package differential

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/core/api"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// scenario is one case. It must send both brokers the same requests, but for the ids that they gave it.
type scenario struct {
	name    string
	version int16
	run     func(c *client)
}

// lanes returns every case. Those of a lane share something, such as the group
// without a name, and run one after another. Lanes run at the same time.
func lanes() [][]scenario {
	return [][]scenario{
		slices.Concat(probing(produceProbes), produceCases()),
		slices.Concat(probing(readProbes), fetchCases(), probing(clusterProbes), clusterCases()),
		slices.Concat(probing(topicProbes), topicCases()),
		slices.Concat(probing(settingProbes), settingCases()),
		slices.Concat(probing(memberProbes), rebalanceCases()),
		slices.Concat(probing(offsetProbes), stateCases(), offsetCases()),
		slices.Concat(probing(transactionProbes), transactionCases()),
		slices.Concat(transactionStateCases(firstProtocol), transactionStateCases(secondProtocol)),
		slices.Concat(probing(consumerProbes), consumerStateCases(), reconcileCases(), migrationCases()),
		slices.Concat(compactionCases(), unsecuredCases()),
	}
}

// versionsOf returns the versions of an API that Millrace advertises.
func versionsOf(key kmsg.Key) (versions []int16) {
	for _, advertised := range api.Advertised() {
		for v := advertised.MinVersion; v <= advertised.MaxVersion && advertised.ApiKey == key.Int16(); v++ {
			versions = append(versions, v)
		}
	}
	return versions
}

func probing(probes []probe) (cases []scenario) {
	for _, p := range probes {
		versions := versionsOf(p.api)
		for i, version := range versions {
			if p.api == kmsg.Produce && version < oldestProduce {
				continue
			}
			mutate := !p.costly || i == len(versions)-1 || i == 0 || p.api == kmsg.Produce && version == oldestProduce
			cases = append(cases, scenario{p.api.Name() + p.name, version, func(c *client) { p.run(c, mutate) }})
		}
	}
	return cases
}

func atVersions(name string, run func(*client), versions ...int16) (cases []scenario) {
	for _, version := range versions {
		cases = append(cases, scenario{name, version, run})
	}
	return cases
}

// commonSettings are given to both brokers, to shorten the waits.
var commonSettings = map[string]string{
	"group.initial.rebalance.delay.ms": "0", "group.min.session.timeout.ms": "100", "offsets.topic.num.partitions": "1",
	"group.consumer.min.session.timeout.ms": "100", "group.consumer.min.heartbeat.interval.ms": "10", "group.consumer.assignment.interval.ms": "0",
	"transaction.abort.timed.out.transaction.cleanup.interval.ms": "20", "log.cleaner.backoff.ms": "100",
}

func startMillrace(t *testing.T, settings map[string]string) broker {
	t.Helper()
	started, err := millrace.Start(t.Context(), millrace.Config{DataDir: t.TempDir(), Settings: settings})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := started.Close(); err != nil {
			t.Error(err)
		}
	})
	return warmUp(t, broker{address: started.Addr(), user: userFor(settings)})
}

// userFor returns who runs the cases on a broker with some settings.
func userFor(settings map[string]string) string {
	if settings["super.users"] != "" {
		return admin
	}
	return ""
}

var prefixes atomic.Int32

// newPrefix is unique across runs too, so that one Kafka can serve many.
func newPrefix() string { return fmt.Sprintf("%s%x.%d.", NameMark, began, prefixes.Add(1)) }

// warmUp learns a broker's first leader epoch, and waits for what Kafka loads on first use.
func warmUp(t *testing.T, b broker) broker {
	t.Helper()
	_, err := b.record(scenario{name: "warming up", run: func(c *client) {
		topic := c.topic("t", 1)
		b.firstEpoch = as[*kmsg.MetadataResponse](c.do(rawclient.Metadata(topic))).Topics[0].Partitions[0].LeaderEpoch
		commit := member{generation: -1}.commit(topic, 0)
		commit.Topics[0].Partitions[0].Metadata = nil
		await("a coordinator", func() bool {
			c.do(&kmsg.FindCoordinatorRequest{})
			return as[*kmsg.OffsetCommitResponse](c.do(commit)).Topics[0].Partitions[0].ErrorCode == 0
		})
		await("a producer id", func() bool { return as[*kmsg.InitProducerIDResponse](c.do(rawclient.InitProducerID())).ErrorCode == 0 })
		c.awaitCoordinator()
	}}, newPrefix())
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// outcome is what came of running cases against two brokers.
type outcome struct {
	// found, if not nil, is given each case's differences, under mu.
	found func(*testing.T, []Difference)

	mu          sync.Mutex
	asked       []Step
	differences []Difference
}

// run runs the lanes at the same time, and each case as a subtest.
func (o *outcome) run(t *testing.T, kafka, millrace broker, lanes ...[]scenario) {
	var running sync.WaitGroup
	for _, lane := range lanes {
		running.Go(func() {
			for _, s := range lane {
				t.Run(fmt.Sprintf("%s v%d", s.name, s.version), func(t *testing.T) { o.compare(t, kafka, millrace, s) })
			}
		})
	}
	running.Wait()
}

func (o *outcome) compare(t *testing.T, kafka, millrace broker, s scenario) {
	var transcripts [2][]Step
	var sides sync.WaitGroup
	prefix := newPrefix()
	for i, side := range []broker{kafka, millrace} {
		sides.Go(func() {
			var err error
			if transcripts[i], err = side.record(s, prefix); err != nil {
				t.Errorf("%s: %v", []string{"Kafka", "Millrace"}[i], err)
			}
		})
	}
	if sides.Wait(); t.Failed() {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	differences := Compare(transcripts[0], transcripts[1])
	if o.differences = append(o.differences, differences...); o.found != nil {
		o.found(t, differences)
	}
	for _, step := range transcripts[0] {
		o.asked = append(o.asked, Step{API: step.API, Version: step.Version})
	}
}

// uncovered lists the advertised versions that no step used.
func (o *outcome) uncovered() (missing []string) {
	for _, advertised := range api.Advertised() {
		key := kmsg.Key(advertised.ApiKey)
		for _, version := range versionsOf(key) {
			if !slices.ContainsFunc(o.asked, func(s Step) bool { return s.API == key && s.Version == version }) {
				missing = append(missing, fmt.Sprintf("%s v%d", key.Name(), version))
			}
		}
	}
	return missing
}

// began is the timestamp of the suite's records, which is recent so that retention spares them.
var began = time.Now().UnixMilli()
