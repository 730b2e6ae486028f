package probe

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/millrace/millrace/bench/ceilings"
)

const (
	// blockSize is one write, about a large record batch.
	blockSize = 1 << 20
	// blocksPerFlush lets the disk work on one file while the others are being
	// filled, and bounds what a sample or an interruption must wait for.
	blocksPerFlush = 8
	// flushedSize is what a probe of flushes appends each time.
	flushedSize = 4 << 10
	// flushedFiles is how many files are flushed side by side.
	flushedFiles = 8
)

// errNoDirect is the refusal of a file system to bypass the page cache.
var errNoDirect = errors.New("the file system takes no direct writes")

// scratch takes samples in a folder of its own, which is empty between them.
type scratch struct {
	dir       string
	window    time.Duration // a sample ends after this long,
	footprint int64         // or when it has written this much
}

// writing says how a sample of bandwidth writes.
type writing struct {
	direct, flushed bool
	fromSocket      bool
}

// withFiles calls use with new files, and deletes them afterwards.
func (s scratch) withFiles(count int, direct bool, use func([]*os.File) error) (err error) {
	var files []*os.File
	defer func() {
		for _, file := range files {
			err = cmp.Or(err, errors.Join(file.Close(), os.Remove(file.Name())))
		}
		// The deletions are committed now, and not by the next sample's first flush.
		if folder, failure := os.Open(s.dir); failure == nil {
			_, _ = folder.Sync(), folder.Close()
		}
	}()
	for i := range count {
		file, err := os.OpenFile(filepath.Join(s.dir, strconv.Itoa(i)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		if files = append(files, file); direct && bypassCache(file) != nil {
			return errNoDirect
		}
	}
	return use(files)
}

// bandwidth returns the bytes a second that several files took together. The
// clock stops when the last flush has returned.
func (s scratch) bandwidth(ctx context.Context, how writing) (rate float64, err error) {
	// Direct writes need memory that is aligned to a page.
	memory, err := unix.Mmap(-1, 0, streams*blockSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return 0, err
	}
	defer func() { err = cmp.Or(err, unix.Munmap(memory)) }()
	fillWithNoise(memory)
	sources := make([]io.Reader, streams)
	if how.fromSocket {
		stop, err := feed(ctx, sources)
		defer stop()
		if err != nil {
			return 0, err
		}
	}
	err = s.withFiles(streams, how.direct, func(files []*os.File) error {
		var written atomic.Int64
		var writers errgroup.Group
		began := time.Now()
		for i, file := range files {
			writers.Go(func() error {
				blocks, err := s.fill(ctx, file, sources[i], memory[i*blockSize:][:blockSize], how.flushed, began)
				written.Add(blocks * blockSize)
				return err
			})
		}
		err := writers.Wait()
		rate = float64(written.Load()) / time.Since(began).Seconds()
		return err
	})
	if how.direct && errors.Is(err, unix.EINVAL) {
		err = errNoDirect
	}
	return rate, err
}

// fill appends at least one block to a file, each read from source unless that is nil.
func (s scratch) fill(ctx context.Context, file *os.File, source io.Reader, block []byte, flushed bool, began time.Time) (blocks int64, err error) {
	for last := false; !last; {
		if source != nil {
			if _, err := io.ReadFull(source, block); err != nil {
				return blocks, err
			}
		}
		if _, err := file.Write(block); err != nil || ctx.Err() != nil {
			return blocks, cmp.Or(err, ctx.Err())
		}
		blocks++
		last = time.Since(began) >= s.window || (blocks+1)*blockSize*streams > s.footprint
		if flushed && (last || blocks%blocksPerFlush == 0) {
			if err := flush(file); err != nil {
				return blocks, err
			}
		}
	}
	return blocks, nil
}

// feed sets each source to a loopback connection that never runs dry. The caller
// must call stop, also after an error.
func feed(ctx context.Context, sources []io.Reader) (stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	var sending sync.WaitGroup
	stop = func() {
		cancel()
		sending.Wait()
	}
	listener, err := net.Listen("tcp", anyLoopbackPort)
	if err != nil {
		return stop, err
	}
	defer closeWith(ctx, listener)()
	block := noise(streamBuffer)
	for i := range sources {
		sender, err := net.DialTimeout("tcp", listener.Addr().String(), linkPatience)
		if err != nil {
			return stop, err
		}
		closeWith(ctx, sender)
		receiver, err := listener.Accept()
		if err != nil {
			return stop, err
		}
		closeWith(ctx, receiver)
		sources[i] = receiver
		sending.Go(func() { flood(sender, block) })
	}
	return stop, nil
}

// flushes appends a little to each of count files and flushes it, over and over.
// It returns their rate together, and the median microseconds of one.
func (s scratch) flushes(ctx context.Context, count int) (rate, micros float64, err error) {
	block := noise(flushedSize)
	err = s.withFiles(count, false, func(files []*os.File) error {
		times := make([][]float64, count)
		var writers errgroup.Group
		began := time.Now()
		for i, file := range files {
			writers.Go(func() (err error) {
				room := s.footprint / int64(count)
				times[i], err = timeEach(ctx, s.window, func() error {
					if room -= flushedSize; room < 0 {
						return errEnough
					}
					if _, err := file.Write(block); err != nil {
						return err
					}
					return flush(file)
				})
				return err
			})
		}
		if err := writers.Wait(); err != nil {
			return err
		}
		elapsed := time.Since(began)
		all := slices.Concat(times...)
		rate, micros = float64(len(all))/elapsed.Seconds(), ceilings.Summarize(all).Median
		return nil
	})
	return rate, micros, err
}
