package crash

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

func batchOf(value string) []byte {
	return batchtest.Encode(batchtest.New(time.Now().UnixMilli(), []byte(value)))
}

func (m *machine) wantValues(p rawclient.Partition, want ...string) {
	m.t.Helper()
	if got, err := m.values(p); err != nil || !slices.Equal(got, want) {
		m.t.Fatalf("%v holds %.8q (%v), want %.8q", p, got, err, want)
	}
}

// wantUsable starts a broker, and wants a new record to outlast a power loss.
func (m *machine) wantUsable() {
	m.t.Helper()
	p := rawclient.Partition{Topic: topic}
	m.start()
	m.createTopic(topic, 1, nil)
	m.append(p, batchOf("a"))
	m.replace(m.disk.PowerLoss(nil))
	m.start()
	m.wantValues(p, "a")
	check(m.t, m.stop())
}

// Each seed takes every fifth operation, so five seeds take them all.
func TestCrashDuringTheFirstStart(t *testing.T) {
	eachSeed(t, 5, func(t *testing.T, seed uint64) {
		m := newMachine(t, seed)
		for n, reached := 1+int(seed%5), true; reached; n += 5 {
			m.disk = simdisk.New()
			hook, successor := m.arm(either[m.rng.IntN(2)], simdisk.Nth(n, simdisk.Mutations))
			m.disk.SetHook(hook)
			m.start()
			reached = m.disk.Detached()
			m.replace(successor())
			m.wantUsable()
		}
	})
}

func TestFailedOperationDuringTheFirstStart(t *testing.T) {
	eachSeed(t, 5, func(t *testing.T, seed uint64) {
		m := newMachine(t, seed)
		for n := 1 + int(seed%5); n < 50; n += 5 {
			m.disk = simdisk.New()
			m.disk.SetHook(simdisk.Fail(simdisk.Nth(n, simdisk.Mutations), syscall.EIO))
			m.journal.notef("--- failing operation %d: %v", n, m.tryStart())
			m.replace(m.disk.PowerLoss(m.rng))
			m.wantUsable()
		}
	})
}

// topicState is what a name stands for: nothing, or a topic whose last partition holds values.
type topicState struct {
	exists bool
	values []string
}

// step creates a topic, writes to it or deletes it.
func (m *machine) step(p rawclient.Partition, before topicState) (after topicState) {
	switch {
	case !before.exists:
		m.createTopic(p.Topic, p.Index+1, nil)
		return topicState{exists: true}
	case len(before.values) > 0 && m.rng.IntN(2) == 0:
		check(m.t, kerr.ErrorForCode(call[*kmsg.DeleteTopicsResponse](m, rawclient.DeleteTopic(p.Topic)).Topics[0].ErrorCode))
		return topicState{}
	}
	value := fmt.Sprint(m.rng.Uint32())
	m.append(p, batchOf(value))
	return topicState{true, append(slices.Clone(before.values), value)}
}

func (m *machine) observe(p rawclient.Partition) topicState {
	m.t.Helper()
	if m.describe(p.Topic).ErrorCode == kerr.UnknownTopicOrPartition.Code {
		eventually(m.t, "a deleted topic's folder is removed", func() bool {
			_, err := m.disk.Stat(fmt.Sprintf("%s/%s-%d", dataDir, p.Topic, p.Index))
			return err != nil
		})
		return topicState{}
	}
	values, err := m.values(p)
	check(m.t, err)
	return topicState{true, values}
}

// One name is used again and again, so that a deleted topic's files get every
// chance to turn up in its successor.
func TestCrashWhileTopicsAreCreatedAndDeleted(t *testing.T) {
	eachSeed(t, 3, func(t *testing.T, seed uint64) {
		m, p := newMachine(t, seed), rawclient.Partition{Topic: topic, Index: 1}
		var state topicState
		issued := map[int64]bool{}
		m.start()
		for range 6 {
			hook, successor := m.arm(either[m.rng.IntN(2)], simdisk.Nth(1+m.rng.IntN(80), simdisk.Mutations))
			m.disk.SetHook(hook)
			response := call[*kmsg.InitProducerIDResponse](m, rawclient.InitProducerID())
			if response.ErrorCode != 0 || issued[response.ProducerID] {
				t.Fatalf("producer id %d, with code %d, after %v", response.ProducerID, response.ErrorCode, issued)
			}
			issued[response.ProducerID] = !m.disk.Detached()
			before := state
			for !m.disk.Detached() {
				before, state = state, m.step(p, state)
				m.journal.notef("%v", state)
			}
			m.replace(successor())
			m.start()
			found := m.observe(p)
			if text := fmt.Sprint(found); text != fmt.Sprint(before) && text != fmt.Sprint(state) {
				t.Fatalf("a crash between %v and %v left %v", before, state, found)
			}
			state = found
		}
	})
}
