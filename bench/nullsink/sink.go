// Package nullsink is a server that speaks enough of Kafka's protocol to be
// produced to, acknowledges every batch and keeps none. What a producer reaches
// against it is the producer's own ceiling.
//
// It is internal to Millrace and not offered as API.
package nullsink

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxConnections is twice a workload's producers. One more is closed at once.
	maxConnections = 2048
	// readBufferBytes is the most that a connection reads at a time. It is small
	// enough to stay in a core's cache, and no request is held whole.
	readBufferBytes = 128 << 10
)

// Sink is a cluster of one broker. A request that it does not serve, or cannot
// read, closes its connection, as on Kafka.
type Sink struct {
	listener net.Listener
	stop     context.CancelFunc
	serving  sync.WaitGroup
	topics   topics

	producerIDs      atomic.Int64
	batches, records atomic.Int64
}

// Listen starts a sink on HOST:PORT, where port 0 picks a free one. It must be closed.
func Listen(address string) (*Sink, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("start the null sink: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Sink{listener: listener, stop: stop}
	s.serving.Go(func() { s.accept(ctx) })
	return s, nil
}

// Address returns the HOST:PORT that the sink listens on.
func (s *Sink) Address() string { return s.listener.Addr().String() }

// Discarded returns how many batches have arrived whole, and how many records
// their headers claim. Any goroutine may call it.
func (s *Sink) Discarded() (batches, records int64) { return s.batches.Load(), s.records.Load() }

// Close ends every connection, and returns when nothing of the sink runs.
func (s *Sink) Close() {
	s.stop()
	_ = s.listener.Close()
	s.serving.Wait()
}

func (s *Sink) accept(ctx context.Context) {
	// Clients are then refused, rather than left waiting, if accepting fails.
	defer func() { _ = s.listener.Close() }()
	places := make(chan struct{}, maxConnections)
	for {
		socket, err := s.listener.Accept()
		if err != nil {
			return
		}
		select {
		case places <- struct{}{}:
			s.serving.Go(func() {
				forget := context.AfterFunc(ctx, func() { _ = socket.Close() })
				s.serve(socket)
				forget()
				_ = socket.Close()
				<-places
			})
		default:
			_ = socket.Close()
		}
	}
}

// serve answers requests in order, until one fails.
func (s *Sink) serve(socket net.Conn) {
	in := stream{source: bufio.NewReaderSize(socket, readBufferBytes)}
	var out []byte
	for {
		in.begin()
		key, version, correlation := kmsg.Key(in.int16()), in.int16(), in.int32()
		in.skip(max(int(in.int16()), 0)) // the client's id, which is never compact

		out = binary.BigEndian.AppendUint32(append(out[:0], 0, 0, 0, 0), uint32(correlation))
		answered := true
		if key == kmsg.Produce {
			out, answered = s.produce(&in, version, out)
		} else {
			out = s.answer(&in, key, version, socket.LocalAddr().(*net.TCPAddr), out)
		}
		if in.failed {
			return
		}
		if answered {
			binary.BigEndian.PutUint32(out, uint32(len(out)-4))
			if _, err := socket.Write(out); err != nil {
				return
			}
		}
	}
}
