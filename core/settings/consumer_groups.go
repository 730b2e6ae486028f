package settings

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ConsumerGroups is the settings of groups that use Kafka 4's consumer protocol.
type ConsumerGroups struct {
	// Assignors has the default first.
	Assignors []string
	MaxSize   int
	// MayUpgrade and MayDowngrade let a group that has members change its protocol.
	MayUpgrade, MayDowngrade bool
	// A group can have its own of each of these, within their bounds.
	session, heartbeat, assignment bounded
}

type bounded struct{ fallback, least, most time.Duration }

// GroupTiming is the settings in force for one group.
type GroupTiming struct {
	Session, Heartbeat, Assignment time.Duration
}

// timings has the settings that a group can have of its own. With a row's name as
// X, they are consumer.X, and the broker's are group.consumer.X, .min.X and .max.X.
var timings = []struct {
	name                         string
	fallback, least, most, floor int64
	bounds                       func(*ConsumerGroups) *bounded
	field                        func(*GroupTiming) *time.Duration
}{
	{"assignment.interval.ms", 0, 0, 15_000, 0, func(c *ConsumerGroups) *bounded { return &c.assignment }, func(t *GroupTiming) *time.Duration { return &t.Assignment }},
	{"heartbeat.interval.ms", 5000, 5000, 15_000, 1, func(c *ConsumerGroups) *bounded { return &c.heartbeat }, func(t *GroupTiming) *time.Duration { return &t.Heartbeat }},
	{"session.timeout.ms", 45_000, 45_000, 60_000, 1, func(c *ConsumerGroups) *bounded { return &c.session }, func(t *GroupTiming) *time.Duration { return &t.Session }},
}

const brokerPrefix, groupPrefix = "group.consumer.", "consumer."

var consumerSettings = append(timingSettings(),
	setting[Broker]{"group.consumer.assignors", "uniform,range", parseAssignors},
	setting[Broker]{"group.consumer.max.size", "10000", number(1, math.MaxInt32, func(b *Broker) *int { return &b.Consumer.MaxSize })},
	setting[Broker]{"group.consumer.migration.policy", "bidirectional", func(b *Broker, text string) error {
		return choice(func(b *Broker, policy string) {
			b.Consumer.MayUpgrade = policy == "bidirectional" || policy == "upgrade"
			b.Consumer.MayDowngrade = policy == "bidirectional" || policy == "downgrade"
		}, "bidirectional", "upgrade", "downgrade", "disabled")(b, strings.ToLower(text))
	}},
)

// timingSettings come in an order in which each can be checked against those before it.
func timingSettings() (rows []setting[Broker]) {
	for _, t := range timings {
		row := func(infix string, fallback int64, store func(*ConsumerGroups, time.Duration) error) {
			rows = append(rows, setting[Broker]{brokerPrefix + infix + t.name, strconv.FormatInt(fallback, 10), func(b *Broker, text string) error {
				value, err := wholeNumber(text, t.floor, math.MaxInt32)
				if err != nil {
					return err
				}
				return store(&b.Consumer, time.Duration(value)*time.Millisecond)
			}})
		}
		row("min.", t.least, func(c *ConsumerGroups, value time.Duration) error { t.bounds(c).least = value; return nil })
		row("max.", t.most, func(c *ConsumerGroups, value time.Duration) error { t.bounds(c).most = value; return nil })
		row("", t.fallback, func(c *ConsumerGroups, value time.Duration) error {
			b := t.bounds(c)
			if b.fallback = value; b == &c.session && value <= c.heartbeat.fallback {
				return errors.New("more than " + brokerPrefix + "heartbeat.interval.ms")
			}
			return b.check(t.name, value)
		})
	}
	return rows
}

func (b *bounded) check(name string, value time.Duration) error {
	if value < b.least || value > b.most {
		return fmt.Errorf("from %smin.%s (%d) to %smax.%s (%d)", brokerPrefix, name, b.least.Milliseconds(), brokerPrefix, name, b.most.Milliseconds())
	}
	return nil
}

// parseAssignors also takes the names of Kafka's classes.
func parseAssignors(b *Broker, text string) error {
	const classes = "org.apache.kafka.coordinator.group.assignor."
	known := map[string]string{"uniform": "uniform", "range": "range", classes + "UniformAssignor": "uniform", classes + "RangeAssignor": "range"}
	b.Consumer.Assignors = nil
	for _, name := range List(text) {
		if !slices.Contains(b.Consumer.Assignors, known[name]) {
			b.Consumer.Assignors = append(b.Consumer.Assignors, known[name])
		}
	}
	if len(b.Consumer.Assignors) == 0 || slices.Contains(b.Consumer.Assignors, "") {
		return errors.New("uniform, range or both")
	}
	return nil
}

// Timing returns the settings of a group that has these of its own. They were
// checked by whichever broker took them, so they are brought within this one's bounds.
func (c *ConsumerGroups) Timing(own map[string]string) GroupTiming {
	timing := GroupTiming{c.session.fallback, c.heartbeat.fallback, c.assignment.fallback}
	if len(own) == 0 {
		return timing
	}
	given := new(timing) // A copy, so that only a group with settings of its own costs an allocation.
	for _, t := range timings {
		if value, err := wholeNumber(strings.TrimSpace(own[groupPrefix+t.name]), 0, math.MaxInt32); err == nil {
			*t.field(given) = min(max(time.Duration(value)*time.Millisecond, t.bounds(c).least), t.bounds(c).most)
		}
	}
	return *given
}

// CheckGroup checks all the settings that a group would have of its own.
func (c *ConsumerGroups) CheckGroup(own map[string]string) error {
	var known []string
	for _, t := range timings {
		name := groupPrefix + t.name
		known = append(known, name)
		if text, set := own[name]; set {
			value, err := wholeNumber(strings.TrimSpace(text), 0, math.MaxInt32)
			if err == nil {
				err = t.bounds(c).check(t.name, time.Duration(value)*time.Millisecond)
			}
			if err != nil {
				return fmt.Errorf("setting %s is %q, and must be %w", name, text, err)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if !slices.Contains(known, name) {
			return unknown(name, known)
		}
	}
	if timing := c.Timing(own); timing.Session <= timing.Heartbeat {
		return errors.New("consumer.session.timeout.ms must be more than consumer.heartbeat.interval.ms")
	}
	return nil
}

// DescribeGroup lists every setting of a group that has these of its own.
func (b *Broker) DescribeGroup(own map[string]string) (described []Described) {
	for _, t := range timings {
		name := groupPrefix + t.name
		d := Described{Name: name, Type: Int, Live: true, Values: b.values(brokerPrefix+t.name, strconv.FormatInt(t.fallback, 10))}
		if text, set := own[name]; set {
			d.Values = slices.Insert(d.Values, 0, Value{name, text, FromGroup})
		}
		described = append(described, d)
	}
	return described
}
