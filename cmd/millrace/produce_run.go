package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/cmd/millrace/avroio"
	"github.com/millrace/millrace/cmd/millrace/recordio"
)

// windDownTime is how long produce and consume try to flush or commit once they
// have been told to stop.
const windDownTime = 5 * time.Second

// production is one run of `produce`.
type production struct {
	*produceFlags
	topic  string
	stderr io.Writer

	seeds      []string
	partitions int
	// expiredBefore is the time before which retention keeps nothing, or zero
	// if there is none or it has been warned of.
	expiredBefore time.Time

	keys, values *avroio.Encoder
}

// run sends the input until it ends, a line fails or ctx is cancelled, and then
// waits for the outcome of all that was sent.
func (p *production) run(ctx context.Context, stdin io.Reader) error {
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	sending, giveUp := context.WithCancelCause(context.Background())
	defer giveUp(nil)
	producer, err := p.newProducer(sending)
	if err != nil {
		return err
	}
	sent := &deliveries{onFailure: stopReading, sending: sending}
	closeProducer := sync.OnceFunc(producer.Close) // It fails what is still buffered.
	go func() {
		giveUp(sent.watch(ctx, &p.config))
		stopReading()
		closeProducer()
	}()

	reader := p.format.NewReader(&interruptibleReader{ctx: reading, source: stdin})
	readFailure := p.send(sending, reader, producer, sent)
	_ = producer.Flush(sending) // Each record's own outcome tells of a failure.
	closeProducer()
	acknowledged, failure := sent.await()

	stopped := errors.Is(readFailure, context.Canceled)
	if !stopped {
		failure = errors.Join(failure, readFailure)
	}
	progress := fmt.Sprintf("stopped after line %d, with %s acknowledged", reader.Line(), units.Plural(acknowledged, "record"))
	switch {
	case failure != nil:
		return fmt.Errorf("%w\n%s", failure, progress)
	case stopped && fileMode(stdin).IsRegular():
		return fmt.Errorf("interrupted before the end of the file: %s", progress)
	case stopped: // That is the usual way to end a stream.
		_, _ = fmt.Fprintln(p.stderr, progress)
	}
	return nil
}

// send returns nil at the end of the input, and context.Canceled if it was stopped.
func (p *production) send(ctx context.Context, reader *recordio.Reader, producer *clientprops.Producer, sent *deliveries) error {
	for !sent.failed() {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if record.Headers = append(record.Headers, p.headers...); p.key != nil {
			record.Key = p.key
		}
		if err := p.encode(record); err != nil {
			return fmt.Errorf("line %d: %w", reader.Line(), err)
		}
		if p.partition.given || p.repartition {
			record.Partition = int32(p.partition.or(recordio.AnyPartition))
		} else if int(record.Partition) >= p.partitions {
			return fmt.Errorf("line %d: %w; --repartition ignores the lines' partitions",
				reader.Line(), noSuchPartition(p.topic, int64(record.Partition), p.partitions))
		}
		p.warnIfExpired(record.Timestamp, reader.Line())
		if producer.Send(record, sent.expect(reader.Line())); p.config.ProducerType == clientprops.Sync {
			// Flush does not wait for a record that was refused before it was buffered.
			if producer.Flush(ctx) == nil {
				sent.pending.Wait()
			}
		}
	}
	return context.Canceled
}

// warnIfExpired catches an old export, and seconds given for milliseconds.
func (p *production) warnIfExpired(stamp time.Time, line int64) {
	if !stamp.IsZero() && stamp.Before(p.expiredBefore) {
		_, _ = fmt.Fprintf(p.stderr, "warning: line %d: timestamp %d, in milliseconds, is %s; retention.ms may soon delete such records\n",
			line, stamp.UnixMilli(), stamp.UTC().Format(time.DateOnly))
		p.expiredBefore = time.Time{}
	}
}

// fileMode returns the mode of a standard stream, which is irregular if it is no file.
func fileMode(stream any) os.FileMode {
	if file, ok := stream.(*os.File); ok {
		if info, err := file.Stat(); err == nil {
			return info.Mode()
		}
	}
	return os.ModeIrregular
}

// interruptibleReader ends a Read when ctx does, which standard input cannot.
// The source's Read is then left behind, with a buffer of its own.
type interruptibleReader struct {
	ctx    context.Context
	source io.Reader
	buffer []byte
}

func (r *interruptibleReader) Read(into []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	if len(r.buffer) < len(into) {
		r.buffer = make([]byte, len(into))
	}
	var n int
	var err error
	done := make(chan struct{})
	go func() {
		n, err = r.source.Read(r.buffer[:len(into)])
		close(done)
	}()
	select {
	case <-done:
		return copy(into, r.buffer[:n]), err
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	}
}
