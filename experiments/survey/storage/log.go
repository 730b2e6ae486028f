package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
	"github.com/millrace/millrace/experiments/target"
)

const (
	recordBytes = 1000
	// A batch is as full as Kafka's default batch.size allows.
	batchRecords = 16
	batchBytes   = batchRecords * recordBytes

	segmentSuffix = ".log"
	anySuffix     = ""

	logMethod = "Each broker runs alone, with no replicas and its default segments of 1 GiB: Kafka at its defaults, and Millrace with " +
		"write.caching=true, so both acknowledge before any flush. A log is a topic of one partition. Records are 1,000 incompressible " +
		"bytes in batches of 16, sent with acks=all by a minimal client of the protocol, which checks every record that it reads. " +
		"MB are millions of bytes of values. Client and brokers share the machine's cores, over loopback."
	coldMethod = "Cold means that the log's files were flushed and then dropped from the page cache with POSIX_FADV_DONTNEED. " +
		"The broker's read_bytes in /proc shows whether it then went to the disk. On a virtual machine the host may cache that disk, " +
		"which nothing here can prevent or see."
)

// log is a topic of one partition, and the account of what was sent to it. A
// record's sequence number is the offset at which it belongs.
type log struct {
	rawclient.Partition
	broker *broker
	ledger *audit.Ledger
	filler audit.Filler
	// encoders are by the lots in their batch. They belong to the one producer.
	encoders map[int]*encoder
	// records is how many were sent. It belongs to the one producer.
	records int64
}

// newLog creates a topic, and returns once it takes requests.
func (b *broker) newLog(ctx context.Context, seed uint64) (*log, error) {
	b.topics++
	l := &log{Partition: rawclient.Partition{Topic: fmt.Sprintf("log%d", b.topics)}, broker: b, ledger: audit.NewLedger(1)}
	l.filler, l.encoders = audit.NewFiller(seed, b.topics), map[int]*encoder{}
	c, err := b.dial(ctx)
	if err != nil {
		return nil, err
	}
	defer c.close()
	settings := map[string]string{"min.insync.replicas": "1"}
	if b.Kind() == target.Millrace {
		settings["write.caching"] = "true"
	}
	created, err := call[*kmsg.CreateTopicsResponse](c, rawclient.CreateTopic(l.Topic, 1, settings))
	if err == nil {
		err = kerr.ErrorForCode(created.Topics[0].ErrorCode)
	}
	if err != nil {
		return nil, fmt.Errorf("create a topic: %w", err)
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		if err = c.send(l.fetchRequest(0, 1)); err == nil {
			_, err = l.receiveFetch(c)
		}
		if !kerr.IsRetriable(err) || time.Now().After(deadline) {
			return l, err
		}
	}
}

// filledLog is newLog with about so many bytes of values, which are flushed and cold.
func (b *broker) filledLog(ctx context.Context, seed uint64, bytes int64) (*log, error) {
	l, err := b.newLog(ctx, seed)
	// Going in steps keeps the memory that is touched small, since a virtual machine pays for each new page.
	const step = 256e6
	for err == nil && l.bytes() < bytes {
		if err = l.produce(ctx, time.Now(), fixedBatches, atOnce(min(step, bytes-l.bytes())), func(time.Duration) {}); err == nil {
			err = l.chill()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("fill a log on %s: %w", b.Kind(), err)
	}
	return l, nil
}

// atOnce has as many lots as hold so many bytes of values, all due at the start.
func atOnce(bytes int64) timetable {
	return func() (time.Duration, bool) {
		bytes -= batchBytes
		return 0, bytes > -batchBytes
	}
}

func (l *log) bytes() int64 { return l.records * recordBytes }

// files are open files of a log.
type files []*os.File

// open flushes and returns the log's files whose names end so. The caller must close them, also after an error.
func (l *log) open(suffix string) (opened files, err error) {
	// Both kinds of broker name a partition's folder for its topic, and then a hyphen.
	paths, _ := fs.Glob(os.DirFS(l.broker.folder), "*/data/"+l.Topic+"-*/*") // The pattern is valid.
	for _, path := range paths {
		if !strings.HasSuffix(path, suffix) {
			continue
		}
		file, err := os.Open(filepath.Join(l.broker.folder, path))
		if errors.Is(err, fs.ErrNotExist) {
			continue // It was a draft, and has been renamed.
		} else if err != nil {
			return opened, err
		}
		opened = append(opened, file)
		if err := file.Sync(); err != nil {
			return opened, err
		}
	}
	if len(opened) == 0 {
		return nil, fmt.Errorf("the files of topic %s were not found", l.Topic)
	}
	return opened, nil
}

func (f files) forget() (err error) {
	for _, file := range f {
		err = errors.Join(err, forget(file))
	}
	return err
}

// load reads the files into the page cache.
func (f files) load() error {
	for _, file := range f {
		if _, err := io.Copy(io.Discard, file); err != nil {
			return err
		}
	}
	return nil
}

func (f files) close() {
	for _, file := range f {
		_ = file.Close() // Nothing was written.
	}
}

// chill flushes the log's segments and takes them out of the page cache. Its indexes stay.
func (l *log) chill() error {
	segments, err := l.open(segmentSuffix)
	defer segments.close()
	return errors.Join(err, segments.forget())
}
