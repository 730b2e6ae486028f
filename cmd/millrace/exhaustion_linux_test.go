package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sys/unix"
)

// onSmallDisk, with a folder, runs the command that follows with 64 MiB mounted there. The process has its own mounts.
const onSmallDisk = "on-a-small-disk"

func init() {
	if len(os.Args) > 3 && os.Args[1] == onSmallDisk {
		if err := unix.Mount("tmpfs", os.Args[2], "tmpfs", 0, "size=64m"); err != nil {
			fmt.Println("cannot mount:", err)
			os.Exit(1)
		}
		os.Args = append(os.Args[:1], os.Args[3:]...)
		main()
	}
}

// starved is a broker in a process of its own, whose kernel can refuse it what it needs.
// Its topic t has one partition, whose record n is a few hundred kilobytes of the byte n.
type starved struct {
	shell
	pid          int
	address, web string
	probes       *http.Client
	producer     *kgo.Client
	acknowledged int64
}

func (s *starved) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func starve(t *testing.T, dir string, smallDisk bool) *starved {
	t.Parallel()
	s := &starved{shell: shell{T: t}, probes: &http.Client{Transport: &http.Transport{}, Timeout: clientTestTime}}
	process := exec.Command(os.Args[0], "serve", "--data-dir", dir, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--set", "log.min.free.bytes=16777216",
		"--set", "log.segment.bytes=1048576", "--set", "log.retention.check.interval.ms=50")
	if smallDisk {
		process.Args = append([]string{os.Args[0], onSmallDisk, dir}, process.Args[1:]...)
		process.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
	}
	var log bytes.Buffer
	process.Stderr, process.Env = &log, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	stdout, err := process.StdoutPipe()
	s.must(err)
	if err = process.Start(); err != nil && smallDisk {
		t.Skip("a disk of its own needs user namespaces:", err)
	}
	s.must(err)
	t.Cleanup(func() {
		s.probes.CloseIdleConnections()
		_ = process.Process.Signal(syscall.SIGTERM)
		if err := process.Wait(); !t.Skipped() && (err != nil || t.Failed() || strings.Contains(log.String(), "lost data")) {
			t.Errorf("the broker ended with %v, and logged:\n%s", err, &log)
		}
	})
	lines := bufio.NewReader(stdout)
	first, _ := lines.ReadString('\n')
	if strings.HasPrefix(first, "cannot mount") {
		t.Skip(first)
	}
	_, err = fmt.Fscanf(io.MultiReader(strings.NewReader(first), lines), "ready: %s\nhttp: %s\n", &s.address, &s.web)
	s.must(err)
	s.pid, s.bootstrap = process.Process.Pid, "--bootstrap="+s.address
	s.ok("topic create t")
	s.producer = s.client(kgo.DefaultProduceTopic("t"), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0))
	return s
}

func (s *starved) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.address), kgo.MetadataMinAge(10*time.Millisecond), kgo.FetchMaxWait(50*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))...)
	s.must(err)
	s.Cleanup(client.Close)
	return client
}

func starvedValue(n int64) []byte { return bytes.Repeat([]byte{byte(n)}, 300_000) }

// produce sends records, and returns what waits until each is acknowledged at its offset.
func (s *starved) produce(records int64) (await func()) {
	ctx, cancel := context.WithTimeout(s.Context(), clientTestTime)
	var answers sync.WaitGroup
	var failure error
	for n := s.acknowledged; n < s.acknowledged+records; n++ {
		answers.Add(1)
		s.producer.Produce(ctx, &kgo.Record{Value: starvedValue(n)}, func(r *kgo.Record, err error) {
			defer answers.Done()
			if err != nil || r.Offset != n {
				failure = errors.Join(failure, fmt.Errorf("record %d is at offset %d", n, r.Offset), err)
			}
		})
	}
	return func() {
		s.Helper()
		defer cancel()
		answers.Wait()
		s.must(failure)
		s.acknowledged += records
	}
}

func (s *starved) consumer() *kgo.Client {
	return s.client(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{"t": {0: kgo.NewOffset().At(0)}}))
}

// reads demands the acknowledged records from an offset on.
func (s *starved) reads(consumer *kgo.Client, next int64) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), clientTestTime)
	defer cancel()
	for next < s.acknowledged {
		fetches := consumer.PollFetches(ctx)
		s.must(fetches.Err())
		for _, r := range fetches.Records() {
			if r.Offset != next || !bytes.Equal(r.Value, starvedValue(next)) {
				s.Fatalf("record %d is at offset %d, or has other bytes", next, r.Offset)
			}
			next++
		}
	}
}

func (s *starved) page(path string) string {
	response, err := s.probes.Get("http://" + s.web + path)
	s.must(err)
	page, err := io.ReadAll(response.Body)
	s.must(errors.Join(err, response.Body.Close()))
	return string(page)
}

func (s *starved) says(path, text string) {
	s.Helper()
	s.until(path+" says "+text, func() bool { return strings.Contains(s.page(path), text) })
}

// fill takes all that is free of a disk, as another program could.
func (s *starved) fill(path string) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	s.must(err)
	for err == nil {
		_, err = file.Write(make([]byte, 1<<20))
	}
	if s.must(file.Close()); !errors.Is(err, syscall.ENOSPC) {
		s.Fatal(err)
	}
}

func TestABrokerOutlastsADiskThatAnotherProgramFills(t *testing.T) {
	dir := t.TempDir()
	s := starve(t, dir, true)
	filler := filepath.Join("/proc", fmt.Sprint(s.pid), "root", dir, ".filler")
	s.ok("topic create old")
	for range 40 {
		s.must(s.producer.ProduceSync(t.Context(), &kgo.Record{Topic: "old", Value: make([]byte, 900_000)}).FirstErr())
	}
	s.produce(5)()

	// The Raft store has no byte left, and must record the deletion that makes room.
	s.fill(filler)
	s.says("/readyz", "the disk is full")
	await := s.produce(2)
	s.says("/metrics", `millrace_partition_errors_total{api="Produce",error="`+kerr.KafkaStorageError.Message)
	s.reads(s.consumer(), 0)
	s.until("the controller knows of it", func() bool {
		tried, err := kadm.NewClient(s.producer).ValidateCreateTopics(t.Context(), 1, 1, nil, "new")
		s.must(err)
		return errors.Is(tried["new"].Err, kerr.KafkaStorageError)
	})
	s.fails("the disk of broker 1 is full", "topic create new")
	s.ok("topic delete old")
	await()
	s.says("/readyz", "ok")

	// Now the reserve is taken too as soon as it is given up, and writes can only wait.
	var enough atomic.Bool
	admin, committed := kadm.NewClient(s.client()), make(chan error, 1)
	go func() {
		var err error
		for err == nil && !enough.Load() {
			err = admin.CommitAllOffsets(t.Context(), "g", kadm.Offsets{"t": {0: {Topic: "t", Metadata: strings.Repeat("m", 4000)}}})
		}
		committed <- err
	}()
	s.until("a write waits", func() bool {
		s.fill(filler)
		return !strings.Contains(s.page("/metrics"), "millrace_stalled_writes 0")
	})
	enough.Store(true)
	await = s.produce(2)
	s.reads(s.consumer(), 0)
	s.says("/healthz", "ok")
	s.must(os.Remove(filler))
	await()
	s.must(<-committed)
	s.says("/readyz?synced", "ok")
	s.reads(s.consumer(), 0)
}

func (s *starved) limitDescriptors(limit uint64) {
	var limits unix.Rlimit
	s.must(unix.Prlimit(s.pid, unix.RLIMIT_NOFILE, nil, &limits))
	limits.Cur = min(limit, limits.Max)
	s.must(unix.Prlimit(s.pid, unix.RLIMIT_NOFILE, &limits, nil))
}

func TestABrokerOutlastsHavingNoDescriptor(t *testing.T) {
	s := starve(t, t.TempDir(), false)
	s.produce(1)()
	consumer := s.consumer()
	s.reads(consumer, 0)
	s.says("/readyz", "ok")

	// No file can be opened, and the fourth record needs a new segment.
	s.limitDescriptors(3)
	s.produce(1)()
	s.reads(consumer, 1)
	await := s.produce(4)
	s.says("/metrics", "millrace_stalled_writes 1")
	s.says("/readyz", "short of descriptors")

	s.limitDescriptors(1024)
	await()
	s.reads(consumer, 2)
	s.says("/readyz?synced", "ok")
	s.reads(s.consumer(), 0)
	s.says("/metrics", "millrace_elections_won_total 1\n")
}

func TestPartitionsCannotTakeEveryDescriptor(t *testing.T) {
	s := starve(t, t.TempDir(), false)
	s.limitDescriptors(160)
	s.fails("would hold 101 replicas, and its limit on open files has room for 100", "topic create wide --partitions 100")
	s.ok("topic create wide --partitions 99")
	s.fails("has room for 100", "topic alter wide --partitions 100")
	s.produce(5)()
	s.reads(s.consumer(), 0)
	// The groups that hold offsets have no files.
	s.must(kadm.NewClient(s.client()).CommitAllOffsets(t.Context(), "g", kadm.Offsets{"t": {0: {Topic: "t"}}}))

	s.limitDescriptors(1024)
	s.ok("topic alter wide --partitions 100")
	s.says("/readyz?synced", "ok")
}
