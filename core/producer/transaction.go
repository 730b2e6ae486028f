package producer

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/refusal"
)

// markerMemory is how long a producer is kept after a marker, whatever else would
// have it forgotten. It is far longer than a Permit or a marker can be on its way.
const markerMemory = batch.Timestamp(time.Minute / time.Millisecond)

// errNoPermit has a code that clients retry, and the retry asks the coordinator again.
var errNoPermit = refusal.New(kerr.NotEnoughReplicas, "the producer's transaction ended in this partition while the batch was on its way")

// Transaction is what a partition knows of a producer's transactions. Its JSON
// form is part of the data format.
type Transaction struct {
	// First is where the transaction that is Open began.
	First batch.Offset `json:"first,omitempty"`
	// Ended follows the offset of the last marker, and is 0 before the first.
	Ended batch.Offset `json:"ended,omitempty"`
	// Last is the turn of that marker.
	Last batch.Turn `json:"last,omitzero"`
	Open bool       `json:"open,omitempty"`
}

// Permit is the coordinator's word that a partition is in a transaction, and so
// will get its marker. The zero Permit allows nothing.
type Permit struct {
	batch.Turn
	// FromZero is set for producers whose sequences start again with each transaction.
	FromZero bool
}

// NeedsPermit tells whether a transactional batch would begin a transaction here.
func (s *State) NeedsPermit(b batch.Batch) bool { return !s.Open || s.Epoch != b.ProducerEpoch() }

// CheckTransaction refuses a batch that would leave a transaction open with no
// marker to come. A permit is void once its transaction's marker has passed it.
func (s *State) CheckTransaction(b batch.Batch, permit Permit) error {
	switch {
	case !b.Transactional() && s.Open:
		return refusal.New(kerr.InvalidTxnState, "producer %d has a transaction open, and sent a batch outside it", b.ProducerID())
	case !b.Transactional() || !s.NeedsPermit(b):
	case permit.Number == 0 || permit.Epoch != b.ProducerEpoch() || !permit.After(s.Last):
		return errNoPermit
	case permit.FromZero && !s.Known() && b.FirstSequence() != 0:
		return refusal.New(kerr.OutOfOrderSequenceNumber, "producer %d began a transaction with sequence %d, and 0 comes first", b.ProducerID(), b.FirstSequence())
	}
	return nil
}

// CoordinatorEpoch is that of the last marker, or -1.
func (s *State) CoordinatorEpoch() int32 {
	if s.Ended == 0 {
		return -1
	}
	return s.Last.Number
}

// Late tells whether the log has this marker of a coordinator, or a later one. A later
// epoch shows that too, if the producer was forgotten since and has come back.
func (s *State) Late(m batch.Marker) bool {
	return m.Epoch < s.Epoch || s.Ended > 0 && !m.After(s.Last)
}

// CheckForced refuses an operator's marker by Kafka's rules. Unlike a
// coordinator's, it may repeat the turn of the last one.
func (s *State) CheckForced(m batch.Marker) error {
	switch {
	case m.Epoch < s.Epoch:
		return refusal.New(kerr.InvalidProducerEpoch, "the marker has epoch %d, and producer %d has reached %d", m.Epoch, m.Producer, s.Epoch)
	case m.Number < -1 || s.Ended > 0 && s.Last.After(batch.Turn{Epoch: s.Last.Epoch, Number: m.Number}):
		return refusal.New(kerr.TransactionCoordinatorFenced, "the marker has coordinator epoch %d, and the last had %d", m.Number, s.CoordinatorEpoch())
	}
	return nil
}

func (s State) afterMarker(m batch.Marker, end batch.Offset) State {
	if m.Epoch > s.Epoch {
		s = State{Epoch: m.Epoch}
	}
	s.Transaction = Transaction{Ended: end, Last: m.Turn}
	return s
}

// pinned tells whether forgetting the producer could leave a transaction open for ever.
func (s *State) pinned(now batch.Timestamp) bool {
	return s.Open || s.Ended > 0 && now-s.Seen < markerMemory
}

// before leaves out what happened from an offset on.
func (t Transaction) before(offset batch.Offset) Transaction {
	if t.First >= offset {
		t.First, t.Open = 0, false
	}
	if t.Ended > offset {
		t.Ended, t.Last = 0, batch.Turn{}
	}
	return t
}
