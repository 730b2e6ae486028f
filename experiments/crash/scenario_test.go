package crash

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// scenario is a series of lives of a broker on one disk. Each starts with an
// audit, and ends in a crash under load.
type scenario struct {
	lives   int
	crashes []crash
	// A life ends at a random one of the first few operations that at selects.
	at     simdisk.Match
	within int
	// failFirst makes that operation fail instead, and the crash follow a little later.
	failFirst bool
	// stopFirst stops the broker cleanly just before the crash.
	stopFirst bool

	writeCaching, retention bool
	// journalled sends every small flush through the shared journal.
	journalled bool
	// always is a hook for every life.
	always simdisk.Hook
}

// history is one run of a scenario.
type history struct {
	scenario
	*machine
	ledger *ledger
	route  atomic.Pointer[route]
	// idempotent outlives the brokers, and retries across their crashes.
	idempotent *producer
}

func (s scenario) test(t *testing.T, seed uint64) {
	violations := s.run(t, seed)
	for _, v := range violations[:min(len(violations), 5)] {
		t.Errorf("%s: %s", v.fault, v.detail)
	}
}

// run returns the violations of the first audit that finds any.
func (s scenario) run(t *testing.T, seed uint64) []violation {
	h := &history{scenario: s, machine: newMachine(t, seed), ledger: newLedger()}
	h.setUp()
	defer h.idempotent.close()
	for range s.lives {
		h.live()
		h.recover()
		if violations := h.audit(); len(violations) > 0 {
			return violations
		}
	}
	h.openRoute()
	ctx, cancel := context.WithTimeout(t.Context(), rawclient.Patience)
	defer cancel()
	check(t, h.idempotent.Flush(ctx))
	h.idempotent.unanswered.Wait()
	if failure := h.idempotent.failure.Load(); failure != nil {
		t.Errorf("the idempotent producer gave up on a record: %v", *failure)
	}
	if _, promises := h.ledger.verdict(); promises == 0 {
		t.Error("no record was promised, so nothing was tested")
	}
	return h.audit()
}

func (h *history) setUp() {
	own := map[string]string{"segment.bytes": []string{"1024", "4096", "30000"}[h.rng.IntN(3)]}
	if h.writeCaching {
		own["write.caching"] = "true"
	}
	if h.ledger.trimmed = h.retention; h.retention {
		h.settings = map[string]string{"log.retention.check.interval.ms": "5"}
		maps.Copy(own, map[string]string{"segment.bytes": "2048", "retention.bytes": "8000"})
	}
	if h.journalled {
		h.settings = map[string]string{"log.journal.min.flushes": "1", "log.retention.check.interval.ms": "5"}
	}
	h.disk.SetHook(h.always)
	h.start()
	h.createTopic(topic, partitions, own)
	h.openRoute()
	client := newClient(h.t, &h.route, kgo.StopProducerOnDataLossDetected(), kgo.UnknownTopicRetries(-1))
	h.idempotent = newProducer(client, h.ledger, "acks=all, idempotent", !h.writeCaching)
}

func (h *history) openRoute() { h.route.Store(&route{h.broker.Addr(), h.disk}) }

func (h *history) setHook(hook simdisk.Hook) {
	if h.always != nil {
		hook = simdisk.Chain(hook, h.always)
	}
	h.disk.SetHook(hook)
}

func (h *history) pickCrash() crash { return h.crashes[h.rng.IntN(len(h.crashes))] }

func (h *history) crashed(how crash, successor *simdisk.Disk) {
	h.replace(successor)
	if h.disk.SetHook(h.always); how == cutPower {
		h.ledger.powerLost()
	}
}

// startLoad starts clients, and returns their count of acknowledgements and a
// function that stops them. Producers that are not idempotent last for one life,
// since their retries could otherwise rightly store a record twice.
func (h *history) startLoad() (acknowledged func() int64, stop func()) {
	h.openRoute()
	plain := func(acks kgo.Acks, codec kgo.CompressionCodec) *kgo.Client {
		return newClient(h.t, &h.route, kgo.DisableIdempotentWrite(), kgo.RequiredAcks(acks), kgo.ProducerBatchCompression(codec))
	}
	all := newProducer(plain(kgo.AllISRAcks(), kgo.SnappyCompression()), h.ledger, "acks=all", !h.writeCaching)
	one := newProducer(plain(kgo.LeaderAck(), kgo.NoCompression()), h.ledger, "acks=1", false)
	consumer := newClient(h.t, &h.route, kgo.ConsumeTopics(topic))
	ctx, cancel := context.WithCancel(h.t.Context())
	var running sync.WaitGroup
	running.Go(func() { consume(ctx, consumer, h.ledger, !h.writeCaching) })
	for _, p := range []*producer{h.idempotent, all, one} {
		for _, writer := range p.writers {
			rng := h.fork()
			running.Go(func() { p.write(ctx, writer, rng) })
		}
	}
	return all.acknowledged.Load, sync.OnceFunc(func() {
		cancel()
		running.Wait()
		consumer.Close()
		all.close()
		one.close()
	})
}

// live runs a load until the crash.
func (h *history) live() {
	how, chosen := h.pickCrash(), simdisk.Nth(1+h.rng.IntN(h.within), h.at)
	hook, successor := h.arm(how, chosen)
	var reached atomic.Bool
	if h.failFirst || h.stopFirst {
		hook = func(op simdisk.Op) error {
			if !chosen(op) {
				return nil
			}
			if reached.Store(true); h.stopFirst {
				return nil
			}
			h.journal.notef("--- failing %v", op)
			return syscall.EIO
		}
	}
	h.setHook(hook)
	acknowledged, stopLoad := h.startLoad()
	defer stopLoad()
	eventually(h.t, "the chosen operation comes", func() bool { return reached.Load() || h.disk.Detached() })
	if h.failFirst {
		// A broker that overlooked the failure gets the time to make promises on top of it.
		enough := acknowledged() + 40
		eventually(h.t, "the broker stops, or serves its other partitions", func() bool {
			return acknowledged() >= enough || h.broker.Err() != nil
		})
	}
	if h.stopFirst {
		check(h.t, h.stop())
		stopLoad()
		h.ledger.allFlushed()
	}
	next := successor()
	stopLoad()
	h.crashed(how, next)
}

// recover starts a broker, after some starts that crash.
func (h *history) recover() {
	for h.rng.IntN(3) == 0 {
		how := h.pickCrash()
		hook, successor := h.arm(how, simdisk.Nth(1+h.rng.IntN(60), simdisk.Mutations))
		h.setHook(hook)
		h.start()
		h.crashed(how, successor())
	}
	h.start()
}

func (h *history) audit() []violation {
	described := h.describe(topic)
	if len(described.Partitions) != partitions {
		h.t.Fatalf("the topic has %d partitions, and error code %d", len(described.Partitions), described.ErrorCode)
	}
	for _, p := range described.Partitions {
		if log, err := h.conn.ReadLog(rawclient.Partition{Topic: topic, Index: p.Partition}); err != nil {
			h.ledger.unreadable(p.Partition, err)
		} else {
			h.ledger.audit(p.Partition, p.LeaderEpoch, log, !h.writeCaching)
		}
	}
	violations, _ := h.ledger.verdict()
	return violations
}
