package main

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/bench/clientprops"
)

// deliveries follows each line that was sent to its outcome. It is safe for
// concurrent use, and buffer.memory bounds what it holds.
type deliveries struct {
	// sending is the client's life. Its cause explains the records that its end fails.
	sending   context.Context
	onFailure func()
	pending   sync.WaitGroup

	mutex        sync.Mutex
	waiting      list.List // of time.Time: when each was sent, oldest first
	acknowledged int
	failures     int
	firstLine    int64 // of the failures
	lastLine     int64
	firstErr     error
}

// expect returns the promise for a line's record, which must be called once.
func (d *deliveries) expect(line int64) func(*kgo.Record, error) {
	d.pending.Add(1)
	d.mutex.Lock()
	defer d.mutex.Unlock()
	entry := d.waiting.PushBack(time.Now())
	return func(_ *kgo.Record, err error) {
		defer d.pending.Done()
		d.mutex.Lock()
		defer d.mutex.Unlock()
		if d.waiting.Remove(entry); err == nil {
			d.acknowledged++
			return
		}
		if d.failures++; d.failures == 1 || line < d.firstLine {
			d.firstLine, d.firstErr = line, d.explain(err)
		}
		d.lastLine = max(d.lastLine, line)
		d.onFailure()
	}
}

func (d *deliveries) explain(err error) error {
	switch {
	case d.sending.Err() != nil:
		return fmt.Errorf("%w; it may or may not be stored", context.Cause(d.sending))
	case errors.Is(err, kerr.MessageTooLarge):
		return fmt.Errorf("%w; it must fit the topic's max.message.bytes, and any -X batch.size, max.request.size or buffer.memory", err)
	case errors.Is(err, kerr.InvalidRecord):
		// franz-go drops the broker's own words, and this is the only cause that the input can have on Millrace.
		return fmt.Errorf("%w\nif the topic is compacted, every record needs a key: see --key and --key-separator", err)
	case errors.Is(err, kgo.ErrMaxBuffered):
		return errors.New("buffer.memory had no room for it within max.block.ms")
	}
	return err
}

func (d *deliveries) failed() bool {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.failures > 0
}

func (d *deliveries) longestWait() time.Duration {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if oldest := d.waiting.Front(); oldest != nil {
		return time.Since(oldest.Value.(time.Time))
	}
	return 0
}

// watch returns the reason to give up, when a record has outwaited
// delivery.timeout.ms or an interruption is windDownTime old. It returns nil
// when the client ends first.
func (d *deliveries) watch(interruption context.Context, config *clientprops.Config) error {
	limit := time.Duration(config.DeliveryTimeoutMs+config.LingerMs) * time.Millisecond
	for uninterrupted := time.Now(); pause(d.sending) == nil; {
		switch {
		case config.DeliveryTimeoutMs != clientprops.Unlimited && d.longestWait() > limit:
			return fmt.Errorf("no acknowledgement came within delivery.timeout.ms=%d", config.DeliveryTimeoutMs)
		case interruption.Err() == nil:
			uninterrupted = time.Now()
		case time.Since(uninterrupted) > windDownTime:
			return fmt.Errorf("no acknowledgement came within %v of the interruption", windDownTime)
		}
	}
	return nil
}

// await waits for every outcome, and names the lines that failed.
func (d *deliveries) await() (acknowledged int, err error) {
	d.pending.Wait()
	if d.failures > 0 {
		err = fmt.Errorf("line %d: %w", d.firstLine, d.firstErr)
	}
	if d.failures > 1 {
		err = fmt.Errorf("%w\n%d records failed in all, the last on line %d", err, d.failures, d.lastLine)
	}
	return d.acknowledged, err
}
