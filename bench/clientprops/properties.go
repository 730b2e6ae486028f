package clientprops

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/bench/spelling"
)

// property reads and writes one field of a Config as text.
type property struct {
	set func(value string) error
	get func() string
}

const (
	maxSize      = 1 << 30 // franz-go's limit on a request, a response and a batch
	minBatchSize = 512
	maxClientID  = 256
)

// Role is a set of things that a client does. A property of a role that the
// client lacks would have no effect, so it is refused.
type Role uint8

// The roles.
const (
	Produces Role = 1 << iota
	Fetches
	Seeks // lets auto.offset.reset choose where to read
	Joins // is a member of a group
	// Administers has only the properties of any client.
	Administers

	everyRole = Produces | Fetches | Seeks | Joins | Administers
)

// ErrNoEffect marks the refusal of a property that is for another role.
var ErrNoEffect = errors.New("would have no effect here")

// section is the properties of one role.
type section struct {
	role       Role
	audience   string
	properties map[string]property
}

// sections binds every name to its field. The ranges are franz-go's.
func (c *Config) sections() []section {
	return []section{{everyRole, "any client", map[string]property{
		"client.id":            text(&c.ClientID, maxClientID),
		"metadata.max.age.ms":  number(&c.MetadataMaxAgeMs, 10, 3_600_000),
		"retry.backoff.ms":     number(&c.RetryBackoffMs, 0, math.MaxInt32),
		"request.timeout.ms":   number(&c.RequestTimeoutMs, 100, 900_000),
		"send.buffer.bytes":    limit(&c.SendBuffer, 1, maxSize),
		"receive.buffer.bytes": limit(&c.ReceiveBuffer, 1, maxSize),
	}}, {Produces, "a producer", map[string]property{
		"producer.type":                         choice(&c.ProducerType, nil, Sync, Async, FireAndForget),
		"acks":                                  choice(&c.Acks, map[string]Acks{"-1": AcksAll}, AcksNone, AcksLeader, AcksAll),
		"enable.idempotence":                    boolean(&c.Idempotent),
		"max.in.flight.requests.per.connection": number(&c.MaxInFlight, 1, 1024),
		"batch.size":                            number(&c.BatchSize, minBatchSize, maxSize),
		"linger.ms":                             number(&c.LingerMs, 0, 60_000),
		"buffer.memory":                         number(&c.BufferMemory, 1, math.MaxInt32),
		"max.block.ms":                          limit(&c.MaxBlockMs, 0, math.MaxInt32),
		"max.request.size":                      number(&c.MaxRequestSize, 1024, maxSize),
		"retries":                               number(&c.Retries, 0, math.MaxInt32),
		"delivery.timeout.ms":                   limit(&c.DeliveryTimeoutMs, 1000, math.MaxInt32),
		"compression.type":                      choice(&c.Compression, nil, "none", "gzip", "snappy", "lz4", "zstd"),
		"partitioner.class": choice(&c.Partitioner, javaPartitioners,
			partitionDefault, partitionSticky, partitionRoundRobin, partitionRandom),
	}}, {Fetches, "a consumer", map[string]property{
		"fetch.min.bytes":           number(&c.FetchMinBytes, 0, maxSize),
		"fetch.max.bytes":           number(&c.FetchMaxBytes, 1, maxSize/2),
		"fetch.max.wait.ms":         number(&c.FetchMaxWaitMs, 10, math.MaxInt32),
		"max.partition.fetch.bytes": number(&c.MaxPartitionFetchBytes, 1, maxSize/2),
		"max.poll.records":          limit(&c.MaxPollRecords, 1, math.MaxInt32),
		"check.crcs":                boolean(&c.CheckCRCs),
		"isolation.level":           choice(&c.IsolationLevel, nil, "read_uncommitted", "read_committed"),
	}}, {Seeks, "a consumer that chooses where to start", map[string]property{
		"auto.offset.reset": choice(&c.OffsetReset, nil, ResetEarliest, ResetLatest, ResetNone),
	}}, {Joins, "a consumer in a group", map[string]property{
		"group.id":                      text(&c.Group.ID, MaxGroupID),
		"group.instance.id":             text(&c.Group.InstanceID, maxInstanceID),
		"group.protocol":                choice(new("classic"), nil, "classic"),
		"session.timeout.ms":            number(&c.Group.SessionTimeoutMs, 100, math.MaxInt32),
		"heartbeat.interval.ms":         number(&c.Group.HeartbeatIntervalMs, 1, math.MaxInt32),
		"max.poll.interval.ms":          number(&c.Group.MaxPollIntervalMs, 100, math.MaxInt32),
		"enable.auto.commit":            boolean(&c.Group.AutoCommit),
		"auto.commit.interval.ms":       number(&c.Group.AutoCommitIntervalMs, 100, math.MaxInt32),
		"partition.assignment.strategy": assignorList(&c.Group.Assignors),
	}}}
}

// Set is SetFor a client that produces and fetches fixed offsets, as the
// benchmark's do.
func (c *Config) Set(name, value string) error { return c.SetFor(Produces|Fetches, name, value) }

// SetFor gives a value to one property of a client with the given roles. On an
// error c is unchanged.
func (c *Config) SetFor(roles Role, name, value string) error {
	if name == "partitioner" { // librdkafka's spelling
		name = "partitioner.class"
	}
	if found, ok := c.Security.properties()[name]; ok {
		if err := found.set(value); err != nil {
			return fmt.Errorf("%s: %w", name, err) // The value may be a secret.
		}
		return nil
	}
	for _, section := range c.sections() {
		found, ok := section.properties[name]
		if !ok {
			continue
		}
		if section.role&roles == 0 {
			return fmt.Errorf("client property %q %w: it is for %s", name, ErrNoEffect, section.audience)
		}
		if err := found.set(value); err != nil {
			return fmt.Errorf("%s cannot be %q: %w", name, value, err)
		}
		return nil
	}
	known := slices.AppendSeq(slices.Collect(maps.Keys(c.ValuesFor(roles))), maps.Keys(c.Security.properties()))
	slices.Sort(known)
	return unknownName(name, slices.Compact(known))
}

// Values is ValuesFor the client of Set, in the form that Set takes.
func (c *Config) Values() map[string]string { return c.ValuesFor(Produces | Fetches) }

// ValuesFor returns every property of a client with the given roles, but for
// those that are Private.
func (c *Config) ValuesFor(roles Role) map[string]string {
	values := c.Security.publicValues()
	for _, section := range c.sections() {
		if section.role&roles == 0 {
			continue
		}
		for name, property := range section.properties {
			values[name] = property.get()
		}
	}
	return values
}

func unknownName(name string, known []string) error {
	if nearest, near := spelling.Nearest(name, known); near {
		return fmt.Errorf("client property %q is not supported; did you mean %q?", name, nearest)
	}
	return fmt.Errorf("client property %q is not supported; these are: %s", name, strings.Join(known, ", "))
}

func number(field *int, least, most int) property {
	return property{
		get: func() string { return strconv.Itoa(*field) },
		set: func(value string) error {
			n, err := strconv.Atoi(value)
			if err != nil || n < least || n > most {
				return fmt.Errorf("want a whole number from %d to %d", least, most)
			}
			*field = n
			return nil
		},
	}
}

// limit is a number that may also be Unlimited.
func limit(field *int, least, most int) property {
	bounded := number(field, least, most)
	return property{
		get: bounded.get,
		set: func(value string) error {
			if value == strconv.Itoa(Unlimited) {
				*field = Unlimited
			} else if err := bounded.set(value); err != nil {
				return fmt.Errorf("%w, or %d", err, Unlimited)
			}
			return nil
		},
	}
}

func boolean(field *bool) property {
	return property{
		get: func() string { return strconv.FormatBool(*field) },
		set: func(value string) error {
			var word string
			if err := choice(&word, nil, "true", "false").set(value); err != nil {
				return err
			}
			*field = word == "true"
			return nil
		},
	}
}

func text(field *string, most int) property {
	return property{
		get: func() string { return *field },
		set: func(value string) error {
			if len(value) > most {
				return fmt.Errorf("want at most %d bytes", most)
			}
			*field = value
			return nil
		},
	}
}

func choice[T ~string](field *T, synonyms map[string]T, choices ...T) property {
	return property{
		get: func() string { return string(*field) },
		set: func(value string) error {
			chosen, ok := synonyms[value]
			if !ok {
				chosen = T(strings.ToLower(value))
			}
			if slices.Contains(choices, chosen) {
				*field = chosen
				return nil
			}
			names := make([]string, len(choices))
			for i, name := range choices {
				names[i] = string(name)
			}
			if nearest, near := spelling.Nearest(value, names); near {
				return fmt.Errorf("want one of %s; did you mean %q?", strings.Join(names, ", "), nearest)
			}
			return fmt.Errorf("want one of %s", strings.Join(names, ", "))
		},
	}
}
