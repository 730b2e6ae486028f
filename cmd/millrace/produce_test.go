package main

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/bench/clientprops"
)

func TestPlainLinesComeBackAsTheyWent(t *testing.T) {
	s := newShell(t)
	input := "\uFEFFfirst\r\n\n\xff\x00\x1b \n" + strings.Repeat("long", 1<<20) + "\nlast"
	s.ok("topic create t --set max.message.bytes=5000000")
	s.produce(input, "t")
	s.prints(input+"\n", "consume t --to-end")
}

func TestKeysHeadersAndPartitionsAreKept(t *testing.T) {
	s := newShell(t, "num.partitions=3", "log.retention.ms=-1")
	const lines = `{"topic":"t","partition":2,"offset":0,"timestamp":5,"key":null,"value":"","headers":[]}
{"topic":"t","partition":2,"offset":1,"timestamp":0,"key":"","value":null,"headers":[{"key":"h","value":null},{"key":"h","value_base64":"AA=="}]}
{"topic":"t","partition":2,"offset":2,"timestamp":7,"key_base64":"/w==","value":"a\r\nb","headers":[]}
`
	s.produce("\uFEFF"+strings.ReplaceAll(lines, "\n", "\r\n"), "t --json -X compression.type=zstd")
	s.prints(lines, "consume t --json -e")

	// Java's hash of "21" is 1173551340, which is 0 modulo 3.
	s.produce("21\tv\tw\n", `keyed --key-separator \t -X producer.type=sync`)
	s.produce(`{"key":"21","value":"x","partition":7}`, "keyed --json --repartition")
	s.prints("21:v\tw\n21:x\n", "consume keyed -e -p 0 --key-separator :")
	s.produce("v\n", "keyed -p 1 --key 21 -H a=b=c -H a= -X acks=1")
	const want = `"key":"21","value":"v","headers":[{"key":"a","value":"b=c"},{"key":"a","value":""}]}` + "\n"
	if got := s.ok("consume keyed -e -p 1 --json"); !strings.HasSuffix(got, want) {
		t.Errorf("got %s", got)
	}
	s.produce("unanswered\n", "zero -X acks=0")
	s.prints("unanswered\n", "consume zero -n 1")
}

func TestALineThatFailsIsNamed(t *testing.T) {
	s := newShell(t, "auto.create.topics.enable=false")
	s.ok("topic create t --set max.message.bytes=1000")
	s.produce(strings.Repeat("many small lines fit in several batches\n", 100), "t")
	const good = `{"value":"good"}` + "\n"
	for _, c := range []struct{ words, input, mention string }{
		{"t", "a\n" + strings.Repeat("x", 2000) + "\n", "line 2: MESSAGE_TOO_LARGE"},
		{"t --key-separator :", "k:v\nv\n", "line 2: it lacks the key separator"},
		{"t --json", good + "\n{\n" + good, "line 3: it is not one JSON object"},
		{"t --json", good + `{"value":"","partition":1}` + "\n", `line 2: topic "t" has no partition 1`},
		{"t --json -X producer.type=sync", good + `{"value":"","timestamp":9000000000000}` + "\n" + good, "line 2: INVALID_TIMESTAMP"},
	} {
		// The input stays open, so it is the failure that ends the command.
		stdin, input := s.pipe()
		s.write(input, c.input)
		s.ends(s.start(stdin, nil, "produce "+c.words), exitFailure, c.mention, "with 1 record acknowledged")
	}
	s.ends(s.start(strings.NewReader(good+`{"value":"","timestamp":1700000000}`), nil, "produce t --json"), 0, "warning: line 2", "1970-01-20")
	s.fails("no partition 1", "produce t -p 1")
	s.fails(`topic "missing" does not exist`, "produce missing")
}

func TestACompactedTopicAsksForAKey(t *testing.T) {
	s := newShell(t)
	s.ok("topic create t --set cleanup.policy=compact")
	s.ends(s.start(strings.NewReader("tea\n"), nil, "produce t"), exitFailure, "line 1: INVALID_RECORD", "needs a key")
	s.produce("tea\n", "t --key ada")
}

func TestATrickleIsSentAtOnce(t *testing.T) {
	s := newShell(t)
	s.ok("topic create t")
	stdin, input := s.pipe()
	producer := s.start(stdin, nil, "produce t")
	s.write(input, "one\ntw")
	s.prints("one\n", "consume t -n 1")
	s.write(input, "o")
	_ = input.Close()
	s.ends(producer, 0)
	s.prints("one\ntwo\n", "consume t -e")
}

func TestAnInterruptedProducerFlushes(t *testing.T) {
	s := newShell(t)
	stdin, input := s.pipe()
	producer := s.start(stdin, nil, "produce t -X linger.ms=60000")
	// The write outgrows the pipe, so it returns only after the whole lines were read.
	s.write(input, "one\ntwo\n"+strings.Repeat("unfinished", 100_000))
	s.prints("", "consume t -e")
	s.interrupt(producer)
	s.ends(producer, 0, "after line 2, with 2 records acknowledged")
	s.prints("one\ntwo\n", "consume t -e")
}

func TestAProducerGivesUpOnABrokerThatHasGone(t *testing.T) {
	s := newShell(t)
	s.ok("topic create t")
	stdin, input := s.pipe()
	producer := s.start(stdin, nil, "produce t -X delivery.timeout.ms=2000")
	s.write(input, "one\n")
	s.prints("one\n", "consume t -n 1")
	if err := s.broker.Close(); err != nil {
		t.Fatal(err)
	}
	s.write(input, "two\n")
	s.ends(producer, exitFailure, "line 2: no acknowledgement came within delivery.timeout.ms")
}

// heldConn withholds the broker's answers while its gate is shut.
type heldConn struct {
	net.Conn
	gate *atomic.Pointer[chan struct{}]
}

func (c heldConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if opened := c.gate.Load(); opened != nil {
		<-*opened
	}
	return n, err
}

func TestMaxBlockAgainstTheBroker(t *testing.T) {
	s := newShell(t)
	s.ok("topic create t")
	const maxBlock = 300 * time.Millisecond
	config := clientprops.Defaults()
	if err := errors.Join(config.Set("buffer.memory", "15"), config.Set("max.block.ms", "300"), config.Set("linger.ms", "60000")); err != nil {
		t.Fatal(err)
	}
	var gate atomic.Pointer[chan struct{}]
	producer, err := config.NewProducer(1, kgo.SeedBrokers(s.broker.Addr()), kgo.DefaultProduceTopic("t"),
		kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return heldConn{conn, &gate}, err
		}))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	send := func(value string) <-chan error {
		outcome := make(chan error, 1)
		producer.Send(kgo.StringRecord(value), func(_ *kgo.Record, err error) { outcome <- err })
		return outcome
	}
	warming := send("connects..")
	if err := errors.Join(producer.Flush(t.Context()), <-warming); err != nil {
		t.Fatal(err)
	}

	opened := make(chan struct{})
	gate.Store(&opened)
	held, began := send("held......"), time.Now()
	if err := <-send("refused..."); !errors.Is(err, kgo.ErrMaxBuffered) || time.Since(began) < maxBlock {
		t.Errorf("the record with no room got %v after %v", err, time.Since(began))
	}
	s.prints("connects..\nheld......\n", "consume t -n 2")
	close(opened)
	waited := send("waits.....")
	if err := errors.Join(producer.Flush(t.Context()), <-held, <-waited); err != nil {
		t.Error(err)
	}
	s.prints("connects..\nheld......\nwaits.....\n", "consume t -e")
}
