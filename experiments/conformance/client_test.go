package conformance

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"reflect"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

type (
	partition = rawclient.Partition
	produced  = kmsg.ProduceResponseTopicPartition
	fetched   = kmsg.FetchResponseTopicPartition
)

const acksAll = rawclient.AcksAll

// client is a connection whose failures end the test.
type client struct {
	*rawclient.Conn
	t *testing.T
}

func (b *broker) connect(t *testing.T) client {
	t.Helper()
	conn, err := rawclient.Dial(b.address)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return client{conn, t}
}

// connectToNew starts a broker with default settings, for a parallel test.
func connectToNew(t *testing.T) (*broker, client) {
	t.Helper()
	t.Parallel()
	b := start(t, nil)
	return b, b.connect(t)
}

func call[R kmsg.Response](c client, request kmsg.Request) R {
	c.t.Helper()
	response, err := rawclient.Call[R](c.Conn, request)
	check(c.t, err)
	return response
}

func receive[R kmsg.Response](c client, request kmsg.Request) R {
	c.t.Helper()
	response := request.ResponseKind().(R)
	check(c.t, c.Receive(response))
	return response
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %.300s, want %.300s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// wantCode wants success if want is nil.
func wantCode(t *testing.T, what string, code int16, want *kerr.Error) {
	t.Helper()
	if got := kerr.TypedErrorForCode(code); got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// newName is random because a foreign broker outlives the test.
func newName() string { return "t" + rand.Text()[:12] }

func (c client) createTopics(request *kmsg.CreateTopicsRequest) kmsg.CreateTopicsResponseTopic {
	c.t.Helper()
	return call[*kmsg.CreateTopicsResponse](c, request).Topics[0]
}

// newTopic returns the first partition of a new topic.
func (c client) newTopic(partitions int32, own settings) partition {
	c.t.Helper()
	return c.namedTopic(newName(), partitions, own)
}

func (c client) namedTopic(name string, partitions int32, own settings) partition {
	c.t.Helper()
	check(c.t, kerr.ErrorForCode(c.createTopics(rawclient.CreateTopic(name, partitions, own)).ErrorCode))
	for i := range partitions {
		settle(c.t, func() bool {
			_, err := c.Offset(partition{Topic: name, Index: i}, rawclient.Latest)
			return err == nil
		})
	}
	return partition{Topic: name}
}

// settle waits for Kafka, which answers a change to a topic before it takes
// effect. Millrace gets no such grace.
func settle(t *testing.T, done func() bool) {
	t.Helper()
	if foreignBroker != "" {
		eventually(t, "the change takes effect", done)
	}
}

func (c client) describe(topic string) kmsg.MetadataResponseTopic {
	c.t.Helper()
	return call[*kmsg.MetadataResponse](c, rawclient.Metadata(topic)).Topics[0]
}

func (c client) epoch(p partition) int32 {
	c.t.Helper()
	return c.describe(p.Topic).Partitions[0].LeaderEpoch
}

func (c client) produce(request *kmsg.ProduceRequest) produced {
	c.t.Helper()
	return call[*kmsg.ProduceResponse](c, request).Topics[0].Partitions[0]
}

// append stores a batch at acks=all and returns its offset.
func (c client) append(p partition, batch []byte) int64 {
	c.t.Helper()
	result := c.produce(p.Produce(acksAll, batch))
	check(c.t, kerr.ErrorForCode(result.ErrorCode))
	return result.BaseOffset
}

func (c client) fetch(request *kmsg.FetchRequest) fetched {
	c.t.Helper()
	response := call[*kmsg.FetchResponse](c, request)
	check(c.t, kerr.ErrorForCode(response.ErrorCode))
	return response.Topics[0].Partitions[0]
}

func (c client) offset(p partition, timestamp int64) int64 {
	c.t.Helper()
	offset, err := c.Offset(p, timestamp)
	check(c.t, err)
	return offset
}

// wantValues reads a whole partition.
func (c client) wantValues(p partition, want ...string) {
	c.t.Helper()
	log, err := c.ReadLog(p)
	check(c.t, err)
	var got []string
	for i, record := range log.Records {
		equal(c.t, "offset", record.Offset, log.Start+int64(i))
		got = append(got, string(record.Value))
	}
	equal(c.t, "values in the log", got, want)
}

// wantSilence passes if nothing arrives for a moment. A slow machine can hide
// a fault from it, but cannot make it fail.
func (c client) wantSilence(what string) {
	c.t.Helper()
	check(c.t, c.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	if n, err := c.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("%s: read %d bytes, %v, and wanted no answer yet", what, n, err)
	}
}

// wantClosed wants the broker to hang up with nothing more to say.
func (c client) wantClosed() {
	c.t.Helper()
	check(c.t, c.SetReadDeadline(time.Now().Add(rawclient.Patience)))
	if n, err := io.ReadFull(c, make([]byte, 1)); n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Errorf("read %d bytes, %v, and wanted a closed connection", n, err)
	}
}

// recent is a timestamp that no default retention or limit objects to.
var recent = time.Now().UnixMilli()

func recordsAt(first int64, values ...string) kmsg.RecordBatch {
	encoded := make([][]byte, len(values))
	for i, value := range values {
		encoded[i] = []byte(value)
	}
	return batchtest.New(first, encoded...)
}

func batchAt(first int64, values ...string) []byte {
	return batchtest.Encode(recordsAt(first, values...))
}

func batchOf(values ...string) []byte { return batchAt(recent, values...) }

// storedAs is the batch that batchOf returns, as the log holds it.
func storedAs(offset int64, epoch int32, values ...string) []byte {
	b := recordsAt(recent, values...)
	b.FirstOffset, b.PartitionLeaderEpoch = offset, epoch
	return batchtest.Encode(b)
}

// awaitFirstByte returns once a response has begun, and leaves it unread.
func (c client) awaitFirstByte() {
	c.t.Helper()
	check(c.t, c.SetReadDeadline(time.Now().Add(rawclient.Patience)))
	socket, err := c.Conn.Conn.(*net.TCPConn).SyscallConn()
	check(c.t, err)
	check(c.t, socket.Read(func(descriptor uintptr) bool {
		_, _, err := syscall.Recvfrom(int(descriptor), make([]byte, 1), syscall.MSG_PEEK)
		return !errors.Is(err, syscall.EAGAIN)
	}))
}
