package main

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

func TestABrokerWithoutDescriptorsRefusesNewWorkAndRecovers(t *testing.T) {
	t.Parallel()
	const limit, batches = 256, 12
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// The budget is so small that a second large request must leave the event loop, and come back.
	broker, stdout, stderr := startLogged(t, os.Args[0], "serve", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir(), "--set", "queued.max.request.bytes=65536")
	address := awaitMatch(t, stdout, `^ready: (\S+)\n`)[1]
	setLimit := func(descriptors uint64) {
		check(unix.Prlimit(broker.Process.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: descriptors, Max: limit}, nil))
	}
	connect := func() (*rawclient.Conn, error) {
		conn, err := rawclient.Dial(address)
		check(err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = rawclient.Call[*kmsg.MetadataResponse](conn, rawclient.Metadata())
		return conn, err
	}
	setLimit(limit)
	client, err := connect()
	check(err)
	create := func(topic string) error {
		response, err := rawclient.Call[*kmsg.CreateTopicsResponse](client, rawclient.CreateTopic(topic, 1, nil))
		check(err)
		return kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	check(create("t"))
	p, written := rawclient.Partition{Topic: "t"}, 0
	produce := p.Produce(-1, batchtest.Encode(batchtest.New(0, make([]byte, 600_000))))
	writeAndRead := func() {
		t.Helper()
		for range batches {
			check(client.Send(produce))
		}
		for range batches {
			response := produce.ResponseKind().(*kmsg.ProduceResponse)
			check(client.Receive(response))
			check(kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
		}
		log, err := client.ReadLog(p)
		if written += batches; err != nil || len(log.Records) != written {
			t.Fatalf("read %d of %d records: %v", len(log.Records), written, err)
		}
	}

	var crowd []*rawclient.Conn
	for conn, err := connect(); err == nil; conn, err = connect() {
		if crowd = append(crowd, conn); len(crowd) > limit {
			t.Fatal("no client was refused")
		}
	}
	awaitMatch(t, stderr, `refusing a client.*file descriptors`)
	writeAndRead()

	// Each client that stops reading would take one more, until none was left for the broker's files.
	held := func() int {
		open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", broker.Process.Pid))
		check(err)
		return len(open)
	}
	before := held()
	for _, conn := range crowd[:limit/4] {
		check(errors.Join(conn.Send(p.Fetch(0)), conn.Send(p.Fetch(0))))
	}
	eventually := func(what string, met func() bool) {
		t.Helper()
		for deadline := time.Now().Add(rawclient.Patience); !met(); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("gave up waiting for %s, with %d descriptors open", what, held())
			}
		}
	}
	eventually("responses to wait", func() bool { return held() > before+limit/32 })
	writeAndRead()
	eventually("descriptors to be left", func() bool { return held() < limit-limit/32 })

	// Now not even the descriptors that the broker keeps back can be had.
	setLimit(3)
	writeAndRead()

	setLimit(limit)
	for _, conn := range crowd {
		check(conn.Close())
	}
	eventually("a new client to be taken", func() bool {
		client, err = connect()
		return err == nil
	})
	check(create("after"))
	writeAndRead()
}
