package crash

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

const dataDir = "/data"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(rawclient.Patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func eachSeed(t *testing.T, seeds int, test func(t *testing.T, seed uint64)) {
	t.Parallel()
	if text := os.Getenv("MILLRACE_CRASH_SEEDS"); text != "" {
		var err error
		seeds, err = strconv.Atoi(text)
		check(t, err)
	}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			test(t, seed)
		})
	}
}

// journal holds the brokers' warnings and the faults dealt, to show on failure.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) Write(line []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(line)
}

func (j *journal) notef(format string, args ...any) { _, _ = fmt.Fprintf(j, format+"\n", args...) }

// machine is a disk and the broker, if any, that runs on it.
type machine struct {
	t        *testing.T
	rng      *rand.Rand
	disk     *simdisk.Disk
	settings map[string]string
	journal  journal

	broker *millrace.Broker
	conn   *rawclient.Conn
}

func newMachine(t *testing.T, seed uint64) *machine {
	m := &machine{t: t, rng: rand.New(rand.NewPCG(seed, 0)), disk: simdisk.New()}
	t.Cleanup(func() {
		_ = m.stop()
		if m.journal.mu.Lock(); t.Failed() {
			t.Log("\n" + m.journal.text.String())
		}
		m.journal.mu.Unlock()
	})
	return m
}

// fork returns a generator for another goroutine.
func (m *machine) fork() *rand.Rand { return rand.New(rand.NewPCG(m.rng.Uint64(), 0)) }

func (m *machine) tryStart() (err error) {
	m.broker, err = millrace.Start(disk.WithFS(m.t.Context(), m.disk), millrace.Config{
		DataDir: dataDir, Listen: "127.0.0.1:0", Settings: m.settings,
		Logger: slog.New(slog.NewTextHandler(&m.journal, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err == nil {
		m.conn, err = rawclient.Dial(m.broker.Addr())
	}
	return err
}

func (m *machine) start() {
	m.t.Helper()
	check(m.t, m.tryStart())
}

func (m *machine) stop() error {
	if m.broker == nil {
		return nil
	}
	if m.conn != nil {
		_ = m.conn.Close()
	}
	err := m.broker.Close()
	m.broker, m.conn = nil, nil
	return err
}

// replace stops the broker of a detached disk, and goes on with its successor.
func (m *machine) replace(successor *simdisk.Disk) {
	_ = m.stop()
	m.disk = successor
}

// crash is a way to end a broker's life at an instant.
type crash string

const (
	cutPower crash = "power loss"
	kill     crash = "kill"
)

// arm returns a hook that crashes the machine before the first selected
// operation. The function crashes it now if that has not come, and returns what is left.
func (m *machine) arm(how crash, match simdisk.Match) (simdisk.Hook, func() *simdisk.Disk) {
	d, rng := m.disk, m.fork()
	successor := sync.OnceValue(func() *simdisk.Disk {
		m.journal.notef("--- %s", how)
		if how == kill {
			return d.Kill()
		}
		return d.PowerLoss(rng)
	})
	return func(op simdisk.Op) error {
		if !d.Detached() && match(op) {
			m.journal.notef("--- before %v", op)
			successor()
		}
		return nil
	}, successor
}

func call[R kmsg.Response](m *machine, request kmsg.Request) R {
	m.t.Helper()
	response, err := rawclient.Call[R](m.conn, request)
	check(m.t, err)
	return response
}

func (m *machine) createTopic(name string, partitions int32, own map[string]string) {
	m.t.Helper()
	check(m.t, kerr.ErrorForCode(call[*kmsg.CreateTopicsResponse](m, rawclient.CreateTopic(name, partitions, own)).Topics[0].ErrorCode))
}

func (m *machine) describe(topic string) kmsg.MetadataResponseTopic {
	m.t.Helper()
	return call[*kmsg.MetadataResponse](m, rawclient.Metadata(topic)).Topics[0]
}

func (m *machine) produce(p rawclient.Partition, acks int16, batch []byte) (offset int64, err error) {
	m.t.Helper()
	result := call[*kmsg.ProduceResponse](m, p.Produce(acks, batch)).Topics[0].Partitions[0]
	return result.BaseOffset, kerr.ErrorForCode(result.ErrorCode)
}

func (m *machine) append(p rawclient.Partition, batch []byte) int64 {
	m.t.Helper()
	offset, err := m.produce(p, rawclient.AcksAll, batch)
	check(m.t, err)
	return offset
}

func (m *machine) values(p rawclient.Partition) (values []string, err error) {
	log, err := m.conn.ReadLog(p)
	for _, r := range log.Records {
		values = append(values, string(r.Value))
	}
	return values, err
}

func (m *machine) firstOffsetFetched(p rawclient.Partition, from int64) int64 {
	m.t.Helper()
	records, err := rawclient.Records(&call[*kmsg.FetchResponse](m, p.Fetch(from)).Topics[0].Partitions[0])
	if err != nil || len(records) == 0 {
		m.t.Fatalf("a fetch at offset %d gave %d records, %v", from, len(records), err)
	}
	return records[0].Offset
}
