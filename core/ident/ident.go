// Package ident holds the identifiers of a cluster's parts.
//
// It is internal to Millrace and not offered as API.
package ident

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
)

// Broker is a broker's node id.
type Broker int32

// NoBroker is the protocol's value for "none".
const NoBroker Broker = -1

// Group numbers a Raft group. A number is never used twice, so a topic that is
// created again shares nothing with the one that was deleted.
type Group uint64

// MetadataGroup holds the cluster's metadata. Its leader is the controller.
const MetadataGroup Group = 1

// Replica is a member of a group: an incarnation in the high half, and a broker
// in the low. A replica that loses data comes back as a later incarnation, so
// nothing that the earlier one promised is held against it. Zero is none.
type Replica uint64

// NewReplica returns a broker's replica of an incarnation, which starts at 1.
func NewReplica(broker Broker, incarnation uint32) Replica {
	return Replica(incarnation)<<32 | Replica(uint32(broker))
}

// Broker is where the replica lives.
func (r Replica) Broker() Broker {
	if r == 0 {
		return NoBroker
	}
	return Broker(uint32(r))
}

func (r Replica) String() string { return fmt.Sprintf("%d.%d", r.Broker(), r>>32) }

// Brokers returns where each of the replicas lives.
func Brokers(replicas []Replica) []Broker {
	brokers := make([]Broker, len(replicas))
	for i, replica := range replicas {
		brokers[i] = replica.Broker()
	}
	return brokers
}

// On returns the replica that lives on a broker, or zero.
func On(replicas []Replica, broker Broker) Replica {
	for _, replica := range replicas {
		if replica.Broker() == broker {
			return replica
		}
	}
	return 0
}

// UUID names a cluster, a topic or a data folder. Its text is Kafka's: unpadded
// URL-safe base64.
type UUID [16]byte

// NewUUID returns a random UUID whose text does not start with a dash, which a
// command line would take for a flag.
func NewUUID() (id UUID) {
	for id == (UUID{}) || id.String()[0] == '-' {
		_, _ = rand.Read(id[:])
	}
	return id
}

func (id UUID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// MarshalText implements encoding.TextMarshaler.
func (id UUID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *UUID) UnmarshalText(text []byte) error {
	decoded, err := base64.RawURLEncoding.DecodeString(string(text))
	if err != nil || len(decoded) != len(id) {
		return fmt.Errorf("%q is not a UUID", text)
	}
	*id = UUID(decoded)
	return nil
}
