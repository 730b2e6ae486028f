// Package store keeps what is small in Pebble: the broker's identity, and for
// each replica its term and vote, the entries that are not batches, and its
// checkpoint.
//
// It is internal to Millrace and not offered as API.
package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/cockroachdb/pebble"

	"github.com/millrace/millrace/core/disk"
)

// Pebble's memory: a few of these tables and one cache.
const (
	memTableBytes = 2 << 20
	cacheBytes    = 2 << 20
)

// Store is safe for concurrent use. Its first failure to write is final, since
// the broker can then keep no promise: every later write fails, and Failed is closed.
type Store struct {
	db *pebble.DB
	// writing lets one write into Pebble at a time, so that none follows a failure.
	writing sync.Mutex
	writes  uint64
	witness disk.File

	// queue has one write for each caller that is waiting.
	queueing sync.Mutex
	queue    []*queuedWrite

	failOnce sync.Once
	failed   chan struct{}
	failure  error
}

type queuedWrite struct {
	batch          *pebble.Batch
	durably, taken bool
}

// Open opens the store in dir, which with mustExist must already hold one.
func Open(files disk.FS, dir string, mustExist bool, logger *slog.Logger) (s *Store, err error) {
	s = &Store{failed: make(chan struct{})}
	cache := pebble.NewCache(cacheBytes)
	defer cache.Unref()
	err = s.guard(func() (err error) {
		s.db, err = pebble.Open(dir, &pebble.Options{
			FS: pebbleFS{files}, Cache: cache, MemTableSize: memTableBytes, ErrorIfNotExists: mustExist,
			Logger:        pebbleLogger{logger, s},
			EventListener: pebble.EventListener{BackgroundError: s.fail},
		})
		return err
	})
	if err == nil {
		err = s.openWitness(files, dir)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Failed is closed once the store can no longer be written.
func (s *Store) Failed() <-chan struct{} { return s.failed }

// Err is the store's first failure, or nil.
func (s *Store) Err() error {
	select {
	case <-s.failed:
		return s.failure
	default:
		return nil
	}
}

func (s *Store) fail(err error) {
	s.failOnce.Do(func() {
		s.failure = fmt.Errorf("the Raft store failed: %w", err)
		close(s.failed)
	})
}

// guard runs a write. Pebble reports some I/O errors by panicking, and others
// through its logger.
func (s *Store) guard(write func() error) (err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	defer func() {
		if cause := recover(); cause != nil {
			s.fail(fmt.Errorf("%v", cause))
		}
		err = s.Err()
	}()
	if s.Err() == nil {
		if err := write(); err != nil {
			s.fail(err)
		}
	}
	return nil
}

// Write applies changes atomically and empties them. They are durable after
// the next Sync, and never before earlier ones.
func (s *Store) Write(changes *Changes) error { return s.apply(changes, false) }

// WriteDurably is Write and Sync, and does nothing if there are no changes.
// Calls that wait together share a sync.
func (s *Store) WriteDurably(changes *Changes) error { return s.apply(changes, true) }

// Sync makes every earlier Write durable.
func (s *Store) Sync() error { return s.apply(&Changes{new(pebble.Batch)}, true) }

// apply queues changes. Whoever next gets to write takes the whole queue, so
// by the time that this call has had its turn, they have been written.
func (s *Store) apply(changes *Changes, durably bool) error {
	if changes.batch == nil {
		return nil
	}
	if err := s.Err(); err != nil {
		return err
	}
	mine := &queuedWrite{batch: changes.batch, durably: durably}
	changes.batch = nil
	s.queueing.Lock()
	s.queue = append(s.queue, mine)
	s.queueing.Unlock()
	return s.guard(func() error {
		if mine.taken {
			return nil
		}
		return s.writeQueue()
	})
}

func (s *Store) writeQueue() error {
	s.queueing.Lock()
	queue := s.queue
	s.queue = nil
	s.queueing.Unlock()
	batch, options := queue[0].batch, pebble.NoSync
	for i, write := range queue {
		if write.taken = true; write.durably {
			options = pebble.Sync
		}
		if i > 0 {
			if err := batch.Apply(write.batch, nil); err != nil {
				return err
			}
		}
	}
	s.writes++
	_ = batch.Set([]byte{countKey}, binary.BigEndian.AppendUint64(nil, s.writes), nil)
	if err := s.db.Apply(batch, options); err != nil || !options.Sync {
		return err
	}
	return s.testify()
}

// Close releases the store.
func (s *Store) Close() error {
	if s.db == nil {
		return nil
	}
	if s.witness != nil {
		defer func() { _, _ = s.witness.Flush(), s.witness.Close() }() // It may always be behind.
	}
	closed := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				closed <- fmt.Errorf("closing the Raft store: %v", cause)
			}
		}()
		closed <- s.db.Close()
	}()
	// A failure can leave Pebble's locks held for good.
	select {
	case err := <-closed:
		return err
	case <-s.failed:
		return nil
	}
}

type pebbleLogger struct {
	logger *slog.Logger
	store  *Store
}

func (l pebbleLogger) Infof(format string, args ...any) {
	l.logger.Debug(fmt.Sprintf(format, args...), "library", "pebble")
}

// Fatalf returns, where Pebble's own would end a program that may only be
// embedding the broker. guard keeps the caller from taking that for success.
func (l pebbleLogger) Fatalf(format string, args ...any) { l.store.fail(fmt.Errorf(format, args...)) }
