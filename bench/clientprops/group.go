package clientprops

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// OffsetReset is where a consumer reads when it has no offset, or one that is
// no longer in the log.
type OffsetReset string

// The values of auto.offset.reset.
const (
	ResetEarliest OffsetReset = "earliest"
	ResetLatest   OffsetReset = "latest"
	ResetNone     OffsetReset = "none" // an error
)

const (
	// MaxGroupID is franz-go's limit on the bytes in a group's name.
	MaxGroupID    = 16382
	maxInstanceID = 249 // Kafka's limit
)

// Group holds the properties of a member of a consumer group.
type Group struct {
	ID                  string
	InstanceID          string // empty for a dynamic member
	SessionTimeoutMs    int
	HeartbeatIntervalMs int
	// MaxPollIntervalMs is how long a rebalance waits for this member. Unlike
	// Java's client, franz-go does not leave when no rebalance is waiting.
	MaxPollIntervalMs    int
	AutoCommit           bool
	AutoCommitIntervalMs int
	Assignors            string // protocol names in order of preference, with commas between
}

var assignors = map[string]func() kgo.GroupBalancer{
	"range": kgo.RangeBalancer, "roundrobin": kgo.RoundRobinBalancer,
	"sticky": kgo.StickyBalancer, "cooperative-sticky": kgo.CooperativeStickyBalancer,
}

var assignorSynonyms = map[string]string{
	"round-robin": "roundrobin",
	"org.apache.kafka.clients.consumer.RangeAssignor":             "range",
	"org.apache.kafka.clients.consumer.RoundRobinAssignor":        "roundrobin",
	"org.apache.kafka.clients.consumer.StickyAssignor":            "sticky",
	"org.apache.kafka.clients.consumer.CooperativeStickyAssignor": "cooperative-sticky",
}

func assignorList(field *string) property {
	return property{
		get: func() string { return *field },
		set: func(value string) error {
			var names []string
			for word := range strings.SplitSeq(value, ",") {
				var name string
				one := choice(&name, assignorSynonyms, "range", "roundrobin", "sticky", "cooperative-sticky")
				if err := one.set(strings.TrimSpace(word)); err != nil {
					return err
				}
				if !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
			*field = strings.Join(names, ",")
			return nil
		},
	}
}

// SeekOptions returns the options for auto.offset.reset, to add to ConsumerOptions.
func (c *Config) SeekOptions() []kgo.Opt {
	offset := map[OffsetReset]kgo.Offset{
		ResetEarliest: kgo.NewOffset().AtStart(), ResetLatest: kgo.NewOffset().AtEnd(), ResetNone: kgo.NewOffset().AtCommitted(),
	}[c.OffsetReset]
	return []kgo.Opt{kgo.ConsumeStartOffset(offset), kgo.ConsumeResetOffset(offset)}
}

// GroupOptions returns the options that make a consumer a member of group.id,
// to add to ConsumerOptions.
func (c *Config) GroupOptions() []kgo.Opt {
	var balancers []kgo.GroupBalancer
	for name := range strings.SplitSeq(c.Group.Assignors, ",") {
		balancers = append(balancers, assignors[name]())
	}
	options := []kgo.Opt{
		kgo.ConsumerGroup(c.Group.ID),
		kgo.Balancers(balancers...),
		kgo.SessionTimeout(milliseconds(c.Group.SessionTimeoutMs)),
		kgo.HeartbeatInterval(milliseconds(c.Group.HeartbeatIntervalMs)),
		kgo.RebalanceTimeout(milliseconds(c.Group.MaxPollIntervalMs)),
		kgo.AutoCommitInterval(milliseconds(c.Group.AutoCommitIntervalMs)),
	}
	if c.Group.InstanceID != "" {
		options = append(options, kgo.InstanceID(c.Group.InstanceID))
	}
	if !c.Group.AutoCommit {
		options = append(options, kgo.DisableAutoCommit())
	}
	return options
}
