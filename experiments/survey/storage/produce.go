package storage

import (
	"bytes"
	"context"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/schedule"
	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// maxInFlight is how many requests may await their answers, as in Java's producer. One that meets it falls behind its timetable.
const maxInFlight = 5

// batching is the most lots that one batch takes of those that are due, and a power of two. A lot is batchRecords records that are due together.
type batching int

const (
	// fixedBatches are those of Java's producer, whose default batch.size holds one lot.
	fixedBatches batching = 1
	// growingBatches are those of a producer with a batch.size of about 1 MB, as franz-go and librdkafka have.
	growingBatches batching = 64
)

// encoder rewrites one Produce request in place, so that the client's collector stays out of the latencies.
type encoder struct {
	// batch is part of frame, and the values are parts of batch.
	frame, batch []byte
	values       [][]byte
}

func newEncoder(p rawclient.Partition, records int) *encoder {
	blank := bytes.Repeat([]byte{'v'}, recordBytes)
	encoded := batchtest.Encode(batchtest.New(time.Now().UnixMilli(), slices.Repeat([][]byte{blank}, records)...))
	e := &encoder{frame: rawclient.Frame(p.Produce(rawclient.AcksAll, encoded), 0)}
	header, _, _ := bytes.Cut(e.frame, encoded)
	e.batch = e.frame[len(header):][:len(encoded)]
	for rest := e.batch; len(e.values) < records; rest = rest[recordBytes:] {
		header, _, _ = bytes.Cut(rest, blank)
		rest = rest[len(header):]
		e.values = append(e.values, rest[:recordBytes])
	}
	return e
}

// encoderOf returns the encoder of batches of so many lots.
func (l *log) encoderOf(lots int) *encoder {
	if l.encoders[lots] == nil {
		l.encoders[lots] = newEncoder(l.Partition, lots*batchRecords)
	}
	return l.encoders[lots]
}

// nextFrame counts a batch as sent, with a lot for each due time, and returns its request, which is valid until the next call.
func (l *log) nextFrame(due ...time.Duration) []byte {
	e := l.encoderOf(len(due))
	for i, value := range e.values {
		l.filler.Write(value, 0, audit.Stamp{Sequence: l.ledger.Next(0), Due: due[i/batchRecords]})
	}
	l.records += int64(len(e.values))
	batchtest.Seal(e.batch)
	return e.frame
}

func (l *log) receiveAcknowledgement(c *connection) error {
	response, err := receive[*kmsg.ProduceResponse](c, l.Produce(rawclient.AcksAll, nil))
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("produce: %w", err)
	}
	return nil
}

// appendOne returns how long one batch took to be acknowledged.
func (l *log) appendOne(c *connection) (time.Duration, error) {
	frame := l.nextFrame(0)
	began := time.Now()
	if err := c.write(frame); err != nil {
		return 0, err
	}
	err := l.receiveAcknowledgement(c)
	return time.Since(began), err
}

// timetable returns when the next lot is due, or false after the last.
type timetable func() (due time.Duration, more bool)

// produce sends each lot when it is due after start, without waiting for the
// earlier ones. It calls acknowledged, from one goroutine, as each is answered.
func (l *log) produce(ctx context.Context, start time.Time, most batching, next timetable, acknowledged func(due time.Duration)) error {
	for lots := 1; lots <= int(most); lots *= 2 {
		l.encoderOf(lots) // Making it later would count as latency.
	}
	sleeper, err := schedule.NewSleeper()
	if err != nil {
		return err
	}
	defer sleeper.Close()
	group, ctx := errgroup.WithContext(ctx)
	c, err := l.broker.dial(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	room, inFlight := make(chan struct{}, maxInFlight), make(chan []time.Duration, maxInFlight)
	group.Go(func() error {
		defer close(inFlight)
		var waiting []time.Duration
		for due, more := next(); more || len(waiting) > 0; {
			select {
			case room <- struct{}{}:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			if early := due - time.Since(start); early > 0 && len(waiting) == 0 {
				if err := sleeper.Sleep(early); err != nil {
					return err
				}
			}
			for ; more && len(waiting) < int(most) && (len(waiting) == 0 || due <= time.Since(start)); due, more = next() {
				waiting = append(waiting, due)
			}
			lots := 1 << (bits.Len(uint(len(waiting))) - 1)
			if err := c.write(l.nextFrame(waiting[:lots]...)); err != nil {
				return err
			}
			inFlight <- waiting[:lots]
			waiting = waiting[lots:]
		}
		return nil
	})
	group.Go(func() error {
		for lots := range inFlight {
			if err := l.receiveAcknowledgement(c); err != nil {
				return err
			}
			<-room
			for _, due := range lots {
				acknowledged(due)
			}
		}
		return nil
	})
	return group.Wait()
}
