package peer

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/millrace/millrace/core/ident"
)

const (
	// version is that of everything said between brokers.
	version = 1
	// maxGreeting bounds what is read from a stranger.
	maxGreeting = 4 << 10
	// maxCall bounds a call and its answer, the largest being a new topic's placement.
	maxCall = 32 << 20
)

type purpose string

const (
	forControl purpose = "control"
	forBatches purpose = "batches"
	forCall    purpose = "call"
)

// greeting opens a connection, from each end in turn.
type greeting struct {
	Version int `json:"version"`
	Identity
	Purpose purpose `json:"purpose,omitempty"`
	Refusal string  `json:"refusal,omitempty"`
}

// ErrRefused marks a peer that will not talk to this broker, or the reverse.
var ErrRefused = errors.New("peer refused")

var errSpeaksTLS = errors.New("it speaks TLS, and this broker does not: see security.inter.broker.protocol")

func writeFrame(conn net.Conn, content []byte) error {
	_, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(content))), content...))
	return err
}

func readFrame(conn net.Conn, limit uint32) ([]byte, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(conn, prefix[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(prefix[:])
	if prefix[0] == 0x16 && prefix[1] == 0x03 {
		return nil, errSpeaksTLS
	}
	if size > limit {
		return nil, fmt.Errorf("a peer sent a frame of %d bytes, and the limit is %d", size, limit)
	}
	// Memory grows with what arrives, not with what is declared.
	content, err := io.ReadAll(io.LimitReader(conn, int64(size)))
	if err == nil && len(content) < int(size) {
		err = io.ErrUnexpectedEOF
	}
	return content, err
}

func (n *Network) greet(conn net.Conn, p purpose, refusal error) error {
	own := greeting{Version: version, Identity: *n.identity.Load(), Purpose: p}
	if refusal != nil {
		own.Refusal = refusal.Error()
	}
	encoded, err := json.Marshal(own)
	if err != nil {
		return err
	}
	return writeFrame(conn, encoded)
}

func readGreeting(conn net.Conn) (theirs greeting, err error) {
	content, err := readFrame(conn, maxGreeting)
	if err != nil {
		return theirs, err
	}
	return theirs, json.Unmarshal(content, &theirs)
}

// check decides whether to talk to a peer. A broker without a cluster may only
// call and be called, which is how it finds one.
func (n *Network) check(theirs greeting, p purpose) error {
	own, none := n.identity.Load(), ident.UUID{}
	switch {
	case theirs.Version != version:
		return fmt.Errorf("broker %d speaks peer protocol %d, and broker %d speaks %d", theirs.Broker, theirs.Version, own.Broker, version)
	case own.Cluster == none || theirs.Cluster == none:
		if p == forCall {
			return nil
		}
		return errNotJoined
	case theirs.Cluster != own.Cluster:
		return fmt.Errorf("broker %d belongs to cluster %s, and broker %d to cluster %s", theirs.Broker, theirs.Cluster, own.Broker, own.Cluster)
	case theirs.Broker == own.Broker && p != forCall:
		return fmt.Errorf("two brokers have node id %d", own.Broker)
	case p == forCall:
		return nil
	}
	return n.broker.Admit(theirs.Identity)
}

var errNotJoined = errors.New("one of the two has not joined a cluster yet")

// connect dials and greets. The connection closes when ctx ends.
func (n *Network) connect(ctx context.Context, address string, p purpose) (net.Conn, Identity, error) {
	dialing, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	socket, err := n.dial(dialing, address)
	if err != nil {
		return nil, Identity{}, err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	_ = socket.SetDeadline(time.Now().Add(silenceLimit))
	conn, err := n.secureOutgoing(socket, address)
	if err != nil {
		return nil, Identity{}, err
	}
	if err := n.greet(conn, p, nil); err != nil {
		return nil, Identity{}, err
	}
	theirs, err := readGreeting(conn)
	if err != nil {
		return nil, Identity{}, explainAlert(err, address)
	}
	if err = n.check(theirs, p); err == nil && theirs.Refusal != "" {
		err = errors.New(theirs.Refusal)
	}
	if err != nil {
		return nil, Identity{}, fmt.Errorf("%w at %s: %w", ErrRefused, address, err)
	}
	return conn, theirs.Identity, conn.SetDeadline(time.Time{})
}

// Call implements replication.Peers.
func (n *Network) Call(ctx context.Context, address string, request []byte) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.ctx, cancel)()
	conn, _, err := n.connect(ctx, address, forCall)
	if err != nil {
		return nil, err
	}
	if err := writeFrame(conn, request); err != nil {
		return nil, err
	}
	return readFrame(conn, maxCall)
}
