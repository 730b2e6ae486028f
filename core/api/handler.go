// Package api answers Kafka's requests: one table, one thin file for each request,
// and the rules by which the table authorises them.
//
// It is internal to Millrace and not offered as API.
package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/access"
	"github.com/millrace/millrace/core/cluster"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/replicas"
	"github.com/millrace/millrace/core/settings"
	"github.com/millrace/millrace/core/tally"
)

const (
	// ownTimeout bounds the requests that bring no timeout of their own, and
	// maxTimeout those that do.
	ownTimeout = 5 * time.Second
	maxTimeout = 10 * time.Minute
)

var errInternalTopic = refusal.New(kerr.InvalidTopicException, "%s is internal, and holds no records", metadata.OffsetsTopic)

// Handler implements wire.Service.
type Handler struct {
	Settings *settings.Broker
	Cluster  *cluster.Cluster
	Replicas *replicas.Manager
	Guard    *access.Guard
	Refusals tally.Refusals

	sessions fetchSessions
}

// call is one request's circumstances.
type call struct {
	*session
	route    *route
	ctx      context.Context
	clientID string
}

// within bounds the call by a request's timeout. Clients send none when they do
// not care to wait, and the work is then still done.
func (c call) within(millis int32) (call, context.CancelFunc) {
	timeout := min(time.Duration(millis)*time.Millisecond, maxTimeout)
	if millis <= 0 {
		timeout = ownTimeout
	}
	var cancel context.CancelFunc
	c.ctx, cancel = context.WithTimeout(c.ctx, timeout)
	return c, cancel
}

// partition returns the local replica of a topic's partition. The topic may be nil.
func (h *Handler) partition(topic *metadata.Topic, index int32) (*partition.Partition, error) {
	assignment := topic.Partition(index)
	if assignment == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	replica := h.Replicas.Replica(assignment.Group)
	switch {
	case topic.Internal():
		return nil, errInternalTopic
	case replica == nil:
		return nil, kerr.NotLeaderForPartition
	case replica.Partition == nil:
		return nil, kerr.KafkaStorageError
	}
	return replica.Partition, nil
}

// endpoint is where this client can reach a broker. One that listens on every
// interface is where this client found it, or else where its peers do.
func (c call) endpoint(broker metadata.Broker) (host string, port int32) {
	address, has := broker.Listeners[c.connection.Listener]
	if !has {
		address = broker.Client
	}
	host, port = address.Host, int32(address.Port)
	if host != "" {
		return host, port
	}
	if peer, err := settings.ParseEndpoint(broker.Peer); err == nil && broker.ID != c.Cluster.Self() {
		return peer.Host, port
	}
	return c.connection.Local.Addr().Unmap().String(), port
}

// runningBrokers lists the brokers that clients are told of, and one of them as
// the controller. Any broker takes the controller's requests.
func (c call) runningBrokers(image *metadata.Image) (brokers []metadata.Broker, controller ident.Broker) {
	controller, elected := ident.NoBroker, c.Cluster.Controller()
	for _, broker := range image.SortedBrokers() {
		if c.Cluster.Alive(broker.ID) {
			if brokers = append(brokers, broker); broker.ID == elected || broker.ID == c.Cluster.Self() && controller == ident.NoBroker {
				controller = broker.ID
			}
		}
	}
	return brokers, controller
}

// awaitLeaders waits until every partition of a topic takes writes, or the topic is gone.
func (c call) awaitLeaders(id ident.UUID) error {
	led := 0
	return c.Cluster.Changes.Await(c.ctx, func() bool {
		topic := c.Cluster.Image().TopicByID(id)
		for topic != nil && led < len(topic.Partitions) && c.Cluster.Leaders.Of(topic.Partitions[led].Group).Leader != ident.NoBroker {
			led++
		}
		return topic == nil || led == len(topic.Partitions)
	})
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// convert copies ids between the protocol's type and the broker's. It never returns nil.
func convert[To, From ~int32](ids []From) []To {
	converted := make([]To, len(ids))
	for i, id := range ids {
		converted[i] = To(id)
	}
	return converted
}

func brokerIDs(replicas []ident.Replica) []int32 { return convert[int32](ident.Brokers(replicas)) }

// repeated returns the keys that more than one item has.
func repeated[T any, K comparable](items []T, key func(T) K) map[K]bool {
	seen := make(map[K]bool, len(items))
	for _, item := range items {
		_, again := seen[key(item)]
		seen[key(item)] = again
	}
	return seen
}
