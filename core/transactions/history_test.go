package transactions

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/core/producer"
)

// attempt is one transaction, as its client and the partitions saw it.
type attempt struct {
	sent, acknowledged int
	ending, commits    bool
	// confirmed is set if the client heard that it has ended.
	confirmed bool
	// committed counts its batches that a commit marker has followed.
	committed int
}

// modelPartition is the producers' state, and the transactions of the batches that await a marker.
type modelPartition struct {
	producers producer.Table
	end       batch.Offset
	unmarked  map[batch.ProducerID][]*attempt
}

func (p *modelPartition) write(b batch.Batch) {
	b.Stamp(p.end, 1)
	p.producers.Record(b, 0)
	p.end++
}

// world is a client, a coordinator and two partitions. Its network delays, repeats
// and reorders every batch, permit, EndTxn and marker.
type world struct {
	*rand.Rand
	t          *testing.T
	bumps      bool
	table      Table
	lastID     batch.ProducerID
	partitions map[Partition]*modelPartition
	network    []func()

	who       Producer
	sequences map[Partition]int32
	attempts  []*attempt
}

func (w *world) post(message func()) { w.network = append(w.network, message) }

func (w *world) deliver(mayRepeat bool) {
	at := w.IntN(len(w.network))
	message := w.network[at]
	if !mayRepeat || w.IntN(4) > 0 {
		w.network = slices.Delete(w.network, at, at+1)
	}
	message()
}

func (w *world) do(command Command) Result {
	w.lastID++
	command.ID, command.Spare = "x", new(w.lastID)
	return w.table.apply(&command)
}

// finish completes a decided transaction, and leaves copies of its markers in the network.
func (w *world) finish() {
	t := w.table.Get("x")
	if !t.State.decided() {
		return
	}
	marker := t.Marker()
	for _, place := range t.Partitions {
		p := w.partitions[place]
		mark := func() {
			if state := p.producers[marker.Producer]; state.Late(marker) {
				return
			}
			p.write(marker.Batch(0))
			for _, a := range p.unmarked[marker.Producer] {
				if marker.Commit {
					a.committed++
				}
			}
			delete(p.unmarked, marker.Producer)
		}
		mark()
		w.post(mark)
	}
	w.do(Command{Action: complete, Number: t.Number})
}

// begin starts the client's next transaction.
func (w *world) begin(who Producer) {
	if who != w.who {
		w.who, w.sequences = who, map[Partition]int32{}
	}
	w.attempts = append(w.attempts, &attempt{})
}

func (w *world) current() *attempt { return w.attempts[len(w.attempts)-1] }

// restart gets a new epoch, for the same process or for its successor.
func (w *world) restart(named Producer) {
	for {
		switch result := w.do(Command{Action: Init, Producer: named, TimeoutMillis: 1}); {
		case result.Refusal == nil:
			w.begin(result.Producer)
			return
		case !result.Refusal.Is(kerr.ConcurrentTransactions):
			w.t.Fatalf("%+v cannot go on from %+v: %v", named, w.table.Get("x"), result.Refusal)
		}
		w.finish()
	}
}

func (w *world) produce(place Partition) {
	a, who, p, acknowledged := w.current(), w.who, w.partitions[place], false
	records := batchtest.New(0, nil)
	records.Attributes, records.ProducerID, records.ProducerEpoch, records.FirstSequence = 0x10, int64(who.ID), who.Epoch, w.sequences[place]
	w.sequences[place]++
	a.sent++
	var send func()
	arrive := func(permit producer.Permit) {
		b, state := batch.Batch(batchtest.Encode(records)), p.producers[who.ID]
		_, repeat, err := state.Check(b)
		if err == nil && !repeat {
			if err = state.CheckTransaction(b, permit); err == nil {
				p.write(b)
				p.unmarked[who.ID] = append(p.unmarked[who.ID], a)
			}
		}
		if err == nil && !acknowledged {
			acknowledged = true
			a.acknowledged++
		} else if !acknowledged && w.IntN(2) == 0 {
			w.post(send)
		}
	}
	send = func() {
		permit := producer.Permit{FromZero: true}
		if result := w.do(Command{Action: Add, Producer: who, Partitions: []Partition{place}}); result.Refusal == nil {
			permit.Turn = batch.Turn{Epoch: who.Epoch, Number: result.Number}
		}
		w.post(func() { arrive(permit) })
	}
	w.post(send)
}

func (w *world) end() {
	a, who := w.current(), w.who
	if !a.ending {
		a.ending, a.commits = true, a.sent > 0 && a.acknowledged == a.sent
	}
	w.post(func() {
		result := w.do(Command{Action: End, Producer: who, Commit: a.commits, Bump: w.bumps})
		if result.Refusal == nil && a == w.current() && w.IntN(4) > 0 {
			a.confirmed = true
			w.begin(result.Producer)
		}
	})
}

func (w *world) step() {
	switch a, choice := w.current(), w.IntN(100); {
	case choice < 1:
		w.restart([]Producer{NoProducer, w.who}[w.IntN(2)])
	case choice < 2:
		w.do(Command{Action: timeOut, At: math.MaxInt32})
	case choice < 20:
		w.finish()
	case choice < 28 && !a.ending && a.sent < 3:
		w.produce([]Partition{first, second}[w.IntN(2)])
	case choice < 30, choice < 38 && a.sent > 0 && a.acknowledged == a.sent:
		w.end()
	case len(w.network) > 0:
		w.deliver(true)
	}
}

// settle lets all arrive that is on its way, and what is then open time out.
func (w *world) settle() {
	for range 2 {
		for len(w.network) > 0 {
			w.deliver(false)
		}
		w.do(Command{Action: timeOut, At: math.MaxInt32})
		w.finish()
	}
}

// playHistory begins near the last epoch, so that the producer id changes on the way.
func playHistory(t *testing.T, seed uint64, bumps bool) (commits int, faults []string) {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, bumps: bumps, partitions: map[Partition]*modelPartition{}}
	for _, place := range []Partition{first, second} {
		w.partitions[place] = &modelPartition{producers: producer.Table{}, unmarked: map[batch.ProducerID][]*attempt{}}
	}
	w.table.put("x", &Transaction{ID: "x", State: Empty, Producer: Producer{Epoch: lastEpoch - 1 - int16(seed%8)}, Former: NoProducer})
	w.restart(NoProducer)
	for range 2000 {
		w.step()
	}
	w.settle()
	if w.who.ID == 0 {
		t.Fatalf("seed %d: the history was too short to use up the epochs", seed)
	}
	for place, p := range w.partitions {
		if len(p.unmarked)+len(p.producers.OpenFrom()) > 0 {
			faults = append(faults, fmt.Sprintf("a transaction hangs in partition %d", place.Index))
		}
	}
	for i, a := range w.attempts {
		whole, absent := a.commits && a.committed == a.sent, a.committed == 0 && (!a.commits || !a.confirmed)
		if whole {
			commits++
		} else if !absent {
			faults = append(faults, fmt.Sprintf("transaction %d is torn: %+v", i, *a))
		}
	}
	return commits, faults
}

func TestNoDelayTearsATransactionOrLeavesItOpenIfEachEndsItsEpoch(t *testing.T) {
	const seeds = 60
	commits := 0
	for seed := range uint64(seeds) {
		committed, faults := playHistory(t, seed, true)
		if commits += committed; len(faults) > 0 {
			t.Fatalf("seed %d: %q", seed, faults)
		}
	}
	if commits < seeds {
		t.Errorf("only %d transactions committed", commits)
	}
}

// This is KAFKA-17754, and shows that the histories can fail.
func TestDelaysTearTransactionsThatShareAnEpoch(t *testing.T) {
	for seed := range uint64(20) {
		if _, faults := playHistory(t, seed, false); len(faults) > 0 {
			return
		}
	}
	t.Error("no history found a fault")
}
