// Package rawclient sends single Kafka requests for tests. Unlike a real client
// it never retries, picks no versions, and is strict about what comes back.
//
// It is internal to Millrace and not offered as API.
package rawclient

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Patience is how long a test waits for something that must happen. It is long
// because only a failing test uses it up.
const Patience = 30 * time.Second

// maxResponse keeps a garbled length from being allocated.
const maxResponse = 128 << 20

// Conn is one connection. One goroutine may send while another receives.
type Conn struct {
	net.Conn
	sent, received int32
}

// Dial connects to a broker.
func Dial(address string) (*Conn, error) {
	conn, err := net.DialTimeout("tcp", address, Patience)
	if err != nil {
		return nil, err
	}
	return &Conn{Conn: conn}, nil
}

// Frame encodes a request with its length prefix and header.
func Frame(request kmsg.Request, correlationID int32) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("rawclient")).AppendRequest(nil, request, correlationID)
}

// Send writes requests back to back, in one write, without waiting for responses.
func (c *Conn) Send(requests ...kmsg.Request) error {
	var frames []byte
	for _, request := range requests {
		id := int32(-1)
		if produce, ok := request.(*kmsg.ProduceRequest); !ok || produce.Acks != 0 {
			c.sent++
			id = c.sent
		}
		frames = append(frames, Frame(request, id)...)
	}
	if err := c.SetWriteDeadline(time.Now().Add(Patience)); err != nil {
		return err
	}
	_, err := c.Write(frames)
	return err
}

// Receive reads the response to the oldest unanswered request. It must have
// that request's correlation id, and be just what kmsg encodes for its content.
func (c *Conn) Receive(response kmsg.Response) error {
	if err := c.SetReadDeadline(time.Now().Add(Patience)); err != nil {
		return err
	}
	var prefix struct{ Size, CorrelationID int32 }
	if err := binary.Read(c, binary.BigEndian, &prefix); err != nil {
		return err
	}
	if c.received++; prefix.CorrelationID != c.received || prefix.Size <= 4 || prefix.Size > maxResponse {
		return fmt.Errorf("response %d came with correlation id %d and %d bytes", c.received, prefix.CorrelationID, prefix.Size)
	}
	body := make([]byte, prefix.Size-4)
	if _, err := io.ReadFull(c, body); err != nil {
		return err
	}
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		if body[0] != 0 {
			return fmt.Errorf("the response header has %d tags", body[0])
		}
		body = body[1:]
	}
	if err := response.ReadFrom(body); err != nil {
		return fmt.Errorf("%s v%d: %w", kmsg.NameForKey(response.Key()), response.GetVersion(), err)
	}
	if again := response.AppendTo(nil); !bytes.Equal(again, body) {
		return fmt.Errorf("%s v%d came as %.200x, and kmsg encodes it as %.200x", kmsg.NameForKey(response.Key()), response.GetVersion(), body, again)
	}
	return nil
}

// Call sends a request and reads its response, which has type R.
func Call[R kmsg.Response](c *Conn, request kmsg.Request) (R, error) {
	response := request.ResponseKind().(R)
	if err := c.Send(request); err != nil {
		return response, err
	}
	return response, c.Receive(response)
}
