package relay

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"regexp"
	"strconv"

	"github.com/millrace/millrace/multiraft/peer"
)

// Protocol is what brokers speak to each other.
type Protocol string

// The protocols whose diallers a relay can tell apart.
const (
	Millrace Protocol = "millrace"
	Kafka    Protocol = "kafka"
)

const (
	// stranger stands for a dialler that gives no broker's id.
	stranger = -1
	// maxGreeting bounds what is read to find the id.
	maxGreeting = 64 << 10
)

// identifiers read the start of a connection, and return the broker that opened it.
var identifiers = map[Protocol]func(io.Reader) (int32, error){Millrace: identifyMillrace, Kafka: identifyKafka}

// identifyMillrace reads a length, and then a peer.Identity in JSON.
func identifyMillrace(conn io.Reader) (int32, error) {
	var length uint32
	if err := binary.Read(conn, binary.BigEndian, &length); err != nil {
		return 0, err
	}
	var from peer.Identity
	err := json.NewDecoder(conn).Decode(&from)
	return int32(from.Broker), err
}

// kafkaClient matches the client ids of Kafka's own connections: "raft-client-1"
// in the quorum, "1" to the controller, and "broker-1-fetcher-0" and the like to brokers.
var kafkaClient = regexp.MustCompile(`^(?:raft-client-|broker-)?(\d{1,9})(?:-|$)`)

// identifyKafka reads a request's header as far as its client id.
func identifyKafka(conn io.Reader) (int32, error) {
	var header struct {
		Size         int32
		Key, Version int16
		Correlation  int32
		IDLength     int16
	}
	if err := binary.Read(conn, binary.BigEndian, &header); err != nil {
		return 0, err
	}
	clientID := make([]byte, max(header.IDLength, 0))
	if _, err := io.ReadFull(conn, clientID); err != nil {
		return 0, err
	}
	match := kafkaClient.FindSubmatch(clientID)
	if match == nil {
		return stranger, nil
	}
	id, err := strconv.ParseInt(string(match[1]), 10, 32)
	return int32(id), err
}
