package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
	"github.com/millrace/millrace/experiments/target"
)

// maxFrame is far above any request of these tests.
const maxFrame = 16 << 20

// proxy stands before a broker, and rewrites the batches that are produced to
// it under valid checksums, so that neither side has an error to report.
type proxy struct {
	t      *testing.T
	broker string

	mutex  sync.Mutex
	change func([]kmsg.Record) []kmsg.Record // called for one batch at a time
}

// startProxy starts a broker that tells clients the address of the proxy, and returns that.
func startProxy(t *testing.T, change func([]kmsg.Record) []kmsg.Record) (address string) {
	t.Helper()
	listener, err := net.Listen("tcp", target.AnyPort)
	if err != nil {
		t.Fatal(err)
	}
	context.AfterFunc(t.Context(), func() { _ = listener.Close() })
	address = listener.Addr().String()
	p := &proxy{t: t, change: change, broker: startBroker(t, map[string]string{"advertised.listeners": "PLAINTEXT://" + address})}
	var relaying sync.WaitGroup
	t.Cleanup(relaying.Wait)
	relaying.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			relaying.Go(func() { p.relay(client) })
		}
	})
	return address
}

func (p *proxy) relay(client net.Conn) {
	broker, err := net.Dial("tcp", p.broker)
	if err != nil {
		p.t.Error(err, client.Close())
		return
	}
	hangUp := func() { _, _ = client.Close(), broker.Close() }
	defer hangUp()
	context.AfterFunc(p.t.Context(), hangUp)
	go func() { _, _ = io.Copy(client, broker) }()
	for {
		frame := make([]byte, 4)
		if _, err := io.ReadFull(client, frame); err != nil {
			return
		}
		frame = append(frame, make([]byte, min(binary.BigEndian.Uint32(frame), maxFrame))...)
		if _, err := io.ReadFull(client, frame[4:]); err != nil {
			return
		}
		if frame, err = p.rewrite(frame); err != nil {
			p.t.Errorf("the proxy cannot read a request: %v", err)
			return
		}
		if _, err := broker.Write(frame); err != nil {
			return
		}
	}
}

func (p *proxy) rewrite(frame []byte) ([]byte, error) {
	header := kbin.Reader{Src: frame[4:]}
	key, version, correlation := kmsg.Key(header.Int16()), header.Int16(), header.Int32()
	if key != kmsg.Produce {
		return frame, nil
	}
	request := kmsg.ProduceRequest{Version: version}
	if header.NullableString(); request.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	err := request.ReadFrom(header.Src)
	for _, topic := range request.Topics {
		for i := range topic.Partitions {
			var failure error
			topic.Partitions[i].Records, failure = p.rewriteBatch(topic.Partitions[i].Records)
			err = errors.Join(err, failure)
		}
	}
	return rawclient.Frame(&request, correlation), err
}

func (p *proxy) rewriteBatch(encoded []byte) ([]byte, error) {
	var batch kmsg.RecordBatch
	if err := batch.ReadFrom(encoded); err != nil {
		return nil, err
	}
	records := make([]kmsg.Record, batch.NumRecords)
	rest := batch.Records
	for i := range records {
		length, size := binary.Varint(rest)
		if err := records[i].ReadFrom(rest); err != nil {
			return nil, fmt.Errorf("record %d: %w", i, err)
		}
		rest = rest[size+int(length):]
	}
	p.mutex.Lock()
	records = p.change(records)
	p.mutex.Unlock()

	batch.Records, batch.NumRecords, batch.LastOffsetDelta = nil, int32(len(records)), int32(len(records)-1)
	for i, record := range records {
		record.OffsetDelta = int32(i)
		batch.Records = batchtest.AppendRecord(batch.Records, record)
	}
	return batchtest.Encode(batch), nil
}
