package conformance

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

func TestDataSurvivesARestartInAMovedFolder(t *testing.T) {
	millraceOnly(t)
	b, c := connectToNew(t)
	p, deleted := c.newTopic(2, settings{"max.message.bytes": "200"}), c.newTopic(1, nil)
	call[*kmsg.DeleteTopicsResponse](c, rawclient.DeleteTopic(deleted.Topic))
	c.append(p, batchOf("a"))
	c.produce(p.Produce(1, batchOf("b")))
	before := call[*kmsg.MetadataResponse](c, rawclient.Metadata())
	check(t, b.Close())

	moved := filepath.Join(t.TempDir(), "moved")
	check(t, os.Rename(b.config.DataDir, moved))
	c = startOn(t, disk.OS{}, configFor(moved, nil)).connect(t)
	after := call[*kmsg.MetadataResponse](c, rawclient.Metadata())
	equal(t, "cluster id", *after.ClusterID, *before.ClusterID)
	equal(t, "topics", len(after.Topics), 1)
	equal(t, "topic id", after.Topics[0].TopicID, before.Topics[0].TopicID)
	equal(t, "partitions", len(after.Topics[0].Partitions), 2)
	c.wantRefused("a batch over the topic's own limit", p, batchOf(strings.Repeat("x", 200)), kerr.MessageTooLarge)
	c.append(p, batchOf("c"))
	c.wantValues(p, "a", "b", "c")
}

func TestContextBoundsOnlyTheStart(t *testing.T) {
	millraceOnly(t)
	t.Parallel()
	ctx, cancel := context.WithCancel(disk.WithFS(t.Context(), simdisk.New()))
	running, err := millrace.Start(ctx, configFor("/data", nil))
	cancel()
	check(t, err)
	c := (&broker{address: running.Addr()}).connect(t)
	c.append(c.newTopic(1, nil), batchOf("a"))
	check(t, running.Close())
	await(t, "Done is closed", running.Done())
	check(t, running.Err())
	check(t, running.Close())
}

func wantOneLine(t *testing.T, files disk.FS, config millrace.Config, mentions ...string) {
	t.Helper()
	running, err := millrace.Start(disk.WithFS(t.Context(), files), config)
	if err == nil {
		t.Fatalf("the broker started, and closing it returned %v", running.Close())
	}
	for _, mention := range mentions {
		if !strings.Contains(err.Error(), mention) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q is not one line that mentions %q", err, mention)
		}
	}
}

func TestFailedStartSaysWhyAndHoldsNothing(t *testing.T) {
	millraceOnly(t)
	t.Parallel()
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = busy.Close() }()
	taken := busy.Addr().String()
	for mention, edit := range map[string]func(*millrace.Config){
		taken:              func(c *millrace.Config) { c.Listen = taken },
		"in use":           func(c *millrace.Config) { c.HTTP = taken },
		"127.0.0.1:99999":  func(c *millrace.Config) { c.Listen = "127.0.0.1:99999" },
		"log.retention.sm": func(c *millrace.Config) { c.Settings = settings{"log.retention.sm": "1"} },
		"num.partitions":   func(c *millrace.Config) { c.Settings = settings{"num.partitions": "many"} },
	} {
		d, config := simdisk.New(), configFor("/data", nil)
		edit(&config)
		wantOneLine(t, d, config, mention)
		equal(t, "files left open", d.OpenFiles(), 0)
	}

	readOnly := simdisk.New()
	check(t, readOnly.MkdirAll("/data"))
	readOnly.SetHook(simdisk.Fail(simdisk.Mutations, syscall.EROFS))
	wantOneLine(t, readOnly, configFor("/data", nil), "/data", "read-only")
}

func TestLockedOrNewerFolderIsRefused(t *testing.T) {
	millraceOnly(t)
	b, c := connectToNew(t)
	wantOneLine(t, disk.OS{}, b.config, b.config.DataDir, "locked")
	c.append(c.newTopic(1, nil), batchOf("a"))
	check(t, b.Close())
	check(t, os.WriteFile(filepath.Join(b.config.DataDir, "millrace.json"), []byte(`{"format": 999}`), 0o600))
	wantOneLine(t, disk.OS{}, b.config, b.config.DataDir, "newer")
}

func openDescriptors(t *testing.T) int {
	entries, err := os.ReadDir("/dev/fd")
	check(t, err)
	return len(entries)
}

// useAndClose closes a broker whose clients are idle, waiting, halfway through
// a frame, and not reading.
func useAndClose(t *testing.T) {
	b := start(t, settings{"log.segment.bytes": "1000000"})
	c, waiting, halfway, stalled := b.connect(t), b.connect(t), b.connect(t), b.connect(t)
	p := c.newTopic(2, nil)
	for range 3 {
		c.append(p, batchOf(strings.Repeat("x", 900_000)))
	}
	check(t, waiting.Send(longPoll(p, 3, 1)))
	_, err := halfway.Write(append(prefix(1<<20), header(kmsg.Produce, 11)...))
	check(t, err)
	for range 30 {
		check(t, stalled.Send(p.Fetch(0)))
	}
	stalled.awaitFirstByte()
	b.metric(requestBufferBytes)
	wantOneLine(t, disk.OS{}, b.config, "locked")
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	}()
	await(t, "Close returns", closed)
	c.wantClosed()
}

// This test is not parallel, so no other broker runs beside it.
func TestCloseLeavesNoGoroutineOrDescriptor(t *testing.T) {
	millraceOnly(t)
	// The first use starts what a process has only one of, such as Go's poller.
	t.Run("first", useAndClose)
	// A collection would close leaked files, and hide them.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	goroutines, descriptors := goleak.IgnoreCurrent(), openDescriptors(t)
	t.Run("second", useAndClose)
	goleak.VerifyNone(t, goroutines)
	eventually(t, "every descriptor is closed", func() bool { return openDescriptors(t) <= descriptors })
}
