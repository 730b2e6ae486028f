package conformance

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

func prefix(size int32) []byte { return binary.BigEndian.AppendUint32(nil, uint32(size)) }

func framed(body ...[]byte) []byte {
	joined := slices.Concat(body...)
	return append(prefix(int32(len(joined))), joined...)
}

// header has correlation id 1 and an empty client id.
func header(key kmsg.Key, version int16) []byte {
	return []byte{byte(key >> 8), byte(key), byte(version >> 8), byte(version), 0, 0, 0, 1, 0, 0}
}

func (b *broker) wantBuffersReleased() {
	b.t.Helper()
	if foreignBroker == "" {
		eventually(b.t, "no frame memory is held", func() bool { return b.metric(requestBufferBytes) == 0 })
	}
}

func TestMalformedFramesCloseOnlyTheirConnection(t *testing.T) {
	b, bystander := connectToNew(t)
	p := bystander.newTopic(1, nil)
	produce := rawclient.Frame(p.Produce(acksAll, batchOf("a")), 1)[4:]
	hugeVarint := []byte{0xff, 0xff, 0xff, 0xff, 0x07}
	for name, frame := range map[string][]byte{
		"negative size":        append(prefix(-1), produce...),
		"huge size":            append(prefix(math.MaxInt32), produce...),
		"empty":                prefix(0),
		"half an API key":      framed([]byte{0}),
		"half a header":        framed(produce[:6]),
		"HTTP":                 []byte("GET / HTTP/1.1\r\n\r\n"),
		"TLS":                  {0x16, 3, 1, 2, 0, 1, 0, 1, 0xfc, 3, 3},
		"unknown API":          framed(header(9999, 0)),
		"negative API":         framed(header(-1, 0)),
		"version too new":      framed(header(kmsg.Metadata, 99), make([]byte, 8)),
		"version too old":      rawclient.Frame(at(3, p.Fetch(0)), 1),
		"negative version":     framed(header(kmsg.Produce, -1), make([]byte, 12)),
		"long client id":       framed(header(kmsg.Metadata, 1)[:8], []byte{0x7f, 0xff, 'x'}),
		"no body":              framed(header(kmsg.Fetch, 11)),
		"body cut short":       framed(produce[:len(produce)-10]),
		"huge array":           framed(header(kmsg.Metadata, 1), prefix(math.MaxInt32)),
		"huge compact array":   framed(header(kmsg.Metadata, 12), []byte{0}, hugeVarint),
		"huge header tag list": framed(header(kmsg.Metadata, 12), hugeVarint),
		"huge body tag list":   framed(header(kmsg.Metadata, 12), []byte{0, 1, 0, 0}, hugeVarint),
	} {
		t.Run(name, func(t *testing.T) {
			c := b.connect(t)
			_, err := c.Write(frame)
			check(t, err)
			c.wantClosed()
		})
	}
	bystander.append(p, batchOf("only this"))
	bystander.wantValues(p, "only this")
	b.wantBuffersReleased()
}

func TestRequestsBeforeAMalformedFrameAreAnswered(t *testing.T) {
	_, c := connectToNew(t)
	request := c.newTopic(1, nil).Produce(acksAll, batchOf("a"))
	check(t, c.Send(request, at(99, rawclient.Metadata())))
	wantCode(t, "Produce", receive[*kmsg.ProduceResponse](c, request).Topics[0].Partitions[0].ErrorCode, nil)
	c.wantClosed()
}

func TestFrameOverTheLimitIsRefusedAtItsHeader(t *testing.T) {
	t.Parallel()
	b := start(t, settings{"socket.request.max.bytes": "10000"})
	c := b.connect(t)
	p := c.newTopic(1, nil)
	c.append(p, batchOf(strings.Repeat("x", 9000)))
	_, err := c.Write(append(prefix(10_001), header(kmsg.Produce, 11)...))
	check(t, err)
	c.wantClosed()
}

// sendAndHangUp returns once the broker has closed its side too.
func (b *broker) sendAndHangUp(data []byte) {
	b.t.Helper()
	conn, err := net.Dial("tcp", b.address)
	check(b.t, err)
	defer func() { _ = conn.Close() }()
	check(b.t, conn.SetDeadline(time.Now().Add(rawclient.Patience)))
	// The broker may hang up first, so only a timeout is a failure.
	_, _ = conn.Write(data)
	_ = conn.(*net.TCPConn).CloseWrite()
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		b.t.Fatalf("the broker kept a dead connection after %.200x", data)
	}
}

func TestTruncatedFrameStoresNothing(t *testing.T) {
	b, c := connectToNew(t)
	p := c.newTopic(1, nil)
	for _, size := range []int{1, 500_000} {
		frame := rawclient.Frame(p.Produce(acksAll, batchOf(strings.Repeat("x", size))), 1)
		for _, length := range []int{0, 2, 4, 5, 20, len(frame) / 2, len(frame) - 1} {
			b.sendAndHangUp(frame[:length])
		}
	}
	c.wantValues(p)
	b.wantBuffersReleased()
}

func TestFrameMayArriveAByteAtATime(t *testing.T) {
	b, c := connectToNew(t)
	p, slow := c.newTopic(1, nil), b.connect(t)
	request := p.Produce(acksAll, batchOf("a"))
	for piece := range slices.Chunk(rawclient.Frame(request, 1), 1) {
		c.describe(p.Topic) // The round trip lets the broker read each byte alone.
		_, err := slow.Write(piece)
		check(t, err)
	}
	wantCode(t, "Produce", receive[*kmsg.ProduceResponse](slow, request).Topics[0].Partitions[0].ErrorCode, nil)
}

// Each idle connection declares a frame as large as the whole byte budget. There
// are so many that waiting for them one by one outlasts the test's patience.
func TestFramesThatNeverArriveDisturbNoOtherClient(t *testing.T) {
	t.Parallel()
	b := start(t, settings{"queued.max.request.bytes": "1048576"})
	c := b.connect(t)
	p := c.newTopic(1, nil)
	for range 64 {
		idle := b.connect(t)
		_, err := idle.Write(append(prefix(1<<20), header(kmsg.Produce, 11)...))
		check(t, err)
		c.describe(p.Topic)
	}
	large := strings.Repeat("x", 500_000)
	c.append(p, batchOf("small"))
	c.append(p, batchOf(large))
	c.wantValues(p, "small", large)
}

func TestMutatedRequestsNeverStopTheBroker(t *testing.T) {
	t.Parallel()
	b, _ := startSimulated(t, settings{"auto.create.topics.enable": "false"})
	c := b.connect(t)
	p, untouched := c.namedTopic("target", 1, nil), c.namedTopic("bystander", 1, nil)
	c.append(untouched, batchOf("a"))
	requests := []kmsg.Request{
		apiVersions(3), rawclient.Metadata(p.Topic), rawclient.InitProducerID(), rawclient.CreateTopic(p.Topic, 1, nil), rawclient.DeleteTopic("absent"),
		p.Produce(1, batchOf("a")), at(3, p.Produce(1, batchOf("a"))), p.Fetch(0), at(4, p.Fetch(0)), p.ListOffsets(recent), p.EpochEnd(1),
	}
	rng := rand.New(rand.NewPCG(1, 0))
	for range 600 {
		frame := rawclient.Frame(requests[rng.IntN(len(requests))], 1)
		for range 1 + rng.IntN(3) {
			copy(frame[6+rng.IntN(len(frame)-6):], [][]byte{{0}, {0x7f}, {0x80}, {0xff}, {0xff, 0xff, 0xff, 0xff}}[rng.IntN(5)])
		}
		b.sendAndHangUp(frame)
	}
	c.wantValues(untouched, "a")
	_, err := c.ReadLog(p)
	check(t, err)
	b.wantBuffersReleased()
}

func TestLyingBatchesAreRefusedAndStoreNothing(t *testing.T) {
	b, c := connectToNew(t)
	p, good := c.newTopic(1, nil), batchOf("a", "b")
	edited := func(edit func(*kmsg.RecordBatch)) []byte {
		b := recordsAt(recent, "a", "b")
		edit(&b)
		return batchtest.Encode(b)
	}
	patched := func(position int, patch []byte) []byte {
		data := slices.Clone(good)
		copy(data[position:], patch)
		return data
	}
	for name, lie := range map[string]struct {
		batch []byte
		want  *kerr.Error
	}{
		"empty":             {[]byte{}, kerr.InvalidRecord},
		"cut short":         {good[:len(good)-1], kerr.InvalidRecord},
		"two batches":       {slices.Concat(good, good), kerr.InvalidRecord},
		"size too large":    {patched(8, prefix(math.MaxInt32-100)), kerr.InvalidRecord},
		"size too small":    {patched(8, prefix(5)), kerr.CorruptMessage},
		"checksum":          {patched(17, prefix(0)), kerr.CorruptMessage},
		"format 1":          {patched(16, []byte{1}), kerr.InvalidRecord},
		"base offset":       {edited(func(b *kmsg.RecordBatch) { b.FirstOffset = 7 }), kerr.InvalidRecord},
		"no records":        {batchOf(), kerr.InvalidRecord},
		"count too high":    {edited(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 3, 2 }), kerr.InvalidRecord},
		"count too low":     {edited(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 1, 0 }), kerr.InvalidRecord},
		"last offset delta": {edited(func(b *kmsg.RecordBatch) { b.LastOffsetDelta = 9 }), kerr.InvalidRecord},
		"control batch":     {edited(func(b *kmsg.RecordBatch) { b.Attributes = 0x20 }), kerr.InvalidRecord},
		"no sequence":       {edited(func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch = 1, 0 }), kerr.InvalidRecord},
	} {
		t.Run(name, func(t *testing.T) { b.connect(t).wantRefused(name, p, lie.batch, lie.want) })
	}
	if foreignBroker == "" { // Kafka 4.4 never answers this.
		c.wantRefused("null records", p, nil, kerr.InvalidRecord)
	}
	equal(t, "offset of the first good batch", c.append(p, good), 0)
	b.wantBuffersReleased()
}

func TestBatchThatExpandsTooFarIsRefused(t *testing.T) {
	millraceOnly(t)
	_, c := connectToNew(t)
	p, bomb := c.newTopic(1, nil), recordsAt(recent, "a")
	bomb.Attributes, bomb.Records = gzipCodec, bytes.Repeat(gzipped(t, make([]byte, 1<<20)), 500)
	c.wantRefused("500 MiB of zeros", p, batchtest.Encode(bomb), kerr.MessageTooLarge)
	bomb.Records = []byte("not gzip")
	c.wantRefused("a broken stream", p, batchtest.Encode(bomb), kerr.CorruptMessage)
	equal(t, "offset of the first good batch", c.append(p, batchOf("a")), 0)
}
