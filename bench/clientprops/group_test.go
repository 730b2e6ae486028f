package clientprops

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestGroupPropertiesReachTheClient(t *testing.T) {
	config := configured(t, "group.id=g", "group.instance.id=i", "session.timeout.ms=7000", "heartbeat.interval.ms=70",
		"max.poll.interval.ms=9000", "enable.auto.commit=false", "auto.commit.interval.ms=150", "auto.offset.reset=latest", "group.protocol=classic",
		"partition.assignment.strategy=org.apache.kafka.clients.consumer.StickyAssignor, round-robin,range,sticky,cooperative-sticky")
	cluster := kfake.MustCluster(kfake.NumBrokers(1))
	defer cluster.Close()
	client, err := kgo.NewClient(slices.Concat(config.SeekOptions(), config.GroupOptions(), []kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...)})...)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	expect(t, "group.id", client.OptValue(kgo.ConsumerGroup), "g")
	expect(t, "group.instance.id", client.OptValue(kgo.InstanceID), "i")
	expect(t, "session.timeout.ms", client.OptValue(kgo.SessionTimeout), 7*time.Second)
	expect(t, "heartbeat.interval.ms", client.OptValue(kgo.HeartbeatInterval), 70*time.Millisecond)
	expect(t, "max.poll.interval.ms", client.OptValue(kgo.RebalanceTimeout), 9*time.Second)
	expect(t, "enable.auto.commit", client.OptValue(kgo.DisableAutoCommit), true)
	expect(t, "auto.commit.interval.ms", client.OptValue(kgo.AutoCommitInterval), 150*time.Millisecond)
	expect(t, "auto.offset.reset", client.OptValue(kgo.ConsumeStartOffset), kgo.NewOffset().AtEnd())
	expect(t, "auto.offset.reset", client.OptValue(kgo.ConsumeResetOffset), kgo.NewOffset().AtEnd())
	var names []string
	for _, balancer := range client.OptValue(kgo.Balancers).([]kgo.GroupBalancer) {
		names = append(names, balancer.ProtocolName())
	}
	expect(t, "partition.assignment.strategy", strings.Join(names, ","), "sticky,roundrobin,range,cooperative-sticky")
}

func TestGroupMistakesAreRefused(t *testing.T) {
	for pair, want := range map[string]string{
		"partition.assignment.strategy=range,com.Mine": "cooperative-sticky",
		"partition.assignment.strategy=":               "want one of",
		"group.protocol=consumer":                      "classic",
		"heartbeat.interval=5":                         `did you mean "heartbeat.interval.ms"`,
		"linger.ms=5":                                  "for a producer",
	} {
		config := Defaults()
		name, value, _ := strings.Cut(pair, "=")
		if err := config.SetFor(Fetches|Joins, name, value); err == nil || !strings.Contains(err.Error(), want) || config != Defaults() {
			t.Errorf("%s: got %v, want an error with %q and no change", pair, err, want)
		}
	}
}

func TestDefaultsGiveWayToWhatWasGiven(t *testing.T) {
	for pair, want := range map[string]struct {
		batch      int
		idempotent bool
	}{
		"client.id=x":              {40 << 20, true},
		"acks=1":                   {40 << 20, false},
		"retries=0":                {40 << 20, false},
		"enable.idempotence=false": {40 << 20, false},
		"batch.size=600":           {600, true},
		"max.request.size=2000":    {2000 - requestOverhead, true},
	} {
		name, _, _ := strings.Cut(pair, "=")
		config, given := configured(t, pair), map[string]bool{name: true}
		config.PreferIdempotence(given)
		config.FitBatch(40<<20, given)
		if err := config.Validate(); err != nil || config.BatchSize != want.batch || config.Idempotent != want.idempotent || config.BufferMemory < want.batch {
			t.Errorf("%s: got %+v, %v", pair, config, err)
		}
	}
}
