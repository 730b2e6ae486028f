package conformance

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

const (
	requestBufferBytes = "millrace_request_buffer_bytes"
	budget             = 4 << 20
	// floodLimit is far more than the budget and the kernel's socket buffers hold together.
	floodLimit = 128 << 20
)

var smallBudget = settings{"queued.max.request.bytes": strconv.Itoa(budget)}

// flood repeats a frame until the broker stops reading. It returns how many it
// began, and the unsent rest of the last.
func (c client) flood(frame []byte) (begun int, rest []byte) {
	c.t.Helper()
	for begun*len(frame) < floodLimit {
		check(c.t, c.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
		n, err := c.Write(frame)
		if begun++; errors.Is(err, os.ErrDeadlineExceeded) {
			return begun, frame[n:]
		}
		check(c.t, err)
	}
	c.t.Fatalf("the broker took %d bytes and never pushed back", floodLimit)
	return 0, nil
}

func (b *broker) wantWithinBudget() {
	b.t.Helper()
	if held := b.metric(requestBufferBytes); held > budget {
		b.t.Errorf("frames hold %.0f bytes of a budget of %d", held, budget)
	}
}

func TestProducerThatOutrunsTheDiskIsPausedAndLosesNothing(t *testing.T) {
	t.Parallel()
	b, d := startSimulated(t, smallBudget)
	c, flooder := b.connect(t), b.connect(t)
	p := c.newTopic(1, nil)
	gate := hold(t, d, onSegments(p, simdisk.Write))
	sent, rest := flooder.flood(rawclient.Frame(p.Produce(0, batchOf(strings.Repeat("x", 100_000))), 1))
	await(t, "a write is held", gate.Reached())
	b.wantWithinBudget()
	wantCode(t, "Metadata on another connection", c.describe(p.Topic).ErrorCode, nil)

	gate.Open()
	check(t, flooder.SetWriteDeadline(time.Now().Add(rawclient.Patience)))
	_, err := flooder.Write(rest)
	check(t, err)
	eventually(t, "every batch is stored", func() bool { return c.offset(p, rawclient.Latest) == int64(sent) })
	b.wantBuffersReleased()
}

func TestProducerThatWaitsForAHungFlushIsPausedAndOthersAreServed(t *testing.T) {
	t.Parallel()
	b, d := startSimulated(t, smallBudget)
	c, flooder := b.connect(t), b.connect(t)
	p, other := c.newTopic(1, nil), c.newTopic(1, nil)
	hold(t, d, onSegments(p, simdisk.Flush))
	flooder.flood(rawclient.Frame(p.Produce(acksAll, batchOf(strings.Repeat("x", 1000))), 1))
	b.wantWithinBudget()
	c.append(other, batchOf("a"))
	c.wantValues(other, "a")
}

func TestClientThatStopsReadingIsPausedAndOthersAreServed(t *testing.T) {
	t.Parallel()
	b := start(t, smallBudget)
	c, stalled := b.connect(t), b.connect(t)
	p, value := c.newTopic(1, nil), strings.Repeat("x", 900_000)
	c.append(p, batchOf(value))
	request := p.Fetch(0)
	request.Rack = strings.Repeat("r", 2000) // Large requests fill the socket sooner.
	stalled.flood(rawclient.Frame(request, 1))
	b.wantWithinBudget()
	c.append(p, batchOf(value))
	c.wantValues(p, value, value)
	check(t, stalled.Close())
	b.wantBuffersReleased()
}

func TestSlowConsumerGetsWholeResponsesFromADeletedTopic(t *testing.T) {
	millraceOnly(t)
	b, c := connectToNew(t)
	p, slow, value := c.newTopic(1, nil), b.connect(t), strings.Repeat("x", 1_000_000)
	for range 16 {
		c.append(p, batchOf(value))
	}
	request := p.Fetch(0)
	request.Topics[0].Partitions[0].PartitionMaxBytes = 32 << 20
	check(t, slow.Send(request))
	slow.awaitFirstByte()
	wantCode(t, "deleting", call[*kmsg.DeleteTopicsResponse](c, rawclient.DeleteTopic(p.Topic)).Topics[0].ErrorCode, nil)
	records, err := rawclient.Records(&receive[*kmsg.FetchResponse](slow, request).Topics[0].Partitions[0])
	check(t, err)
	equal(t, "records", len(records), 16)
}

func TestFrameLargerThanTheBudgetIsServed(t *testing.T) {
	t.Parallel()
	c := start(t, settings{"queued.max.request.bytes": "65536"}).connect(t)
	p, value := c.newTopic(1, nil), strings.Repeat("x", 500_000)
	c.append(p, batchOf(value))
	c.wantValues(p, value)
}
