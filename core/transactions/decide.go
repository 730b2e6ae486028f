package transactions

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/refusal"
)

// MaxPartitions bounds one transaction.
const MaxPartitions = 20_000

// Action is what a Command does.
type Action string

// Clients ask for the first four. The coordinator itself takes the others.
const (
	// Init fences the id's producer, and aborts its transaction.
	Init Action = "init"
	// Add puts partitions in the transaction, and begins one if need be.
	Add Action = "add"
	// Verify finds the partitions that are not in the transaction.
	Verify Action = "verify"
	// End decides the transaction.
	End Action = "end"

	complete Action = "complete"
	timeOut  Action = "time out"
	expire   Action = "expire"
)

// Command concerns one transactional id. Its JSON form is part of the data format.
type Command struct {
	Action Action `json:"action"`
	ID     string `json:"id"`
	// Producer is who asks. For Init it may be NoProducer.
	Producer      Producer    `json:"producer,omitzero"`
	TimeoutMillis int32       `json:"timeout_ms,omitempty"`
	Partitions    []Partition `json:"partitions,omitempty"`
	Commit        bool        `json:"commit,omitempty"`
	// Bump ends the producer's epoch with its transaction: KIP-890's second version.
	Bump bool `json:"bump,omitempty"`

	// The coordinator sets the rest. At is its time.
	At batch.Timestamp `json:"at"`
	// Spare is a producer id that nobody has, given when the command needs one.
	Spare *batch.ProducerID `json:"spare,omitempty"`
	// Number is the transaction to complete.
	Number int32 `json:"number,omitempty"`
	// IdleSince spares from expiry an id that was used after it.
	IdleSince batch.Timestamp `json:"idle_since,omitempty"`
}

// Result answers a Command.
type Result struct {
	// Producer is the one that may go on, and Number that of its latest transaction.
	Producer Producer `json:"producer"`
	Number   int32    `json:"number,omitempty"`
	// Missing lists the partitions that Verify did not find, in the command's order.
	Missing []Partition    `json:"missing,omitempty"`
	Refusal *refusal.Error `json:"refusal,omitempty"`
}

func refused(kind *kerr.Error, format string, args ...any) *refusal.Error {
	return refusal.New(kind, format, args...).(*refusal.Error) //nolint:errorlint // New makes nothing else.
}

var (
	// errNeedsSpare is for the coordinator, which then repeats the command with one.
	errNeedsSpare = refused(kerr.CoordinatorLoadInProgress, "the coordinator has no new producer id to give")
	errConcurrent = refused(kerr.ConcurrentTransactions, "the markers of the producer's last transaction are still being written")
	errFenced     = refused(kerr.ProducerFenced, "the transactional id has a newer producer, or the transaction timed out")
	errMapping    = refused(kerr.InvalidProducerIDMapping, "the transactional id does not have this producer id, or has expired")
)

// decide returns what a command makes of an id's state, which is nil for none. If
// nothing changes, it returns the same pointer. A refusal may come with a change.
func decide(old *Transaction, c *Command) (*Transaction, Result) {
	t, why := Transaction{ID: c.ID, State: Empty, Producer: NoProducer, Former: NoProducer, Started: batch.NoTimestamp}, errMapping
	if old != nil {
		t = *old
	}
	var result Result
	changed := false
	switch {
	case c.Action == Init:
		changed, why = t.initialise(c)
	case old == nil:
	case c.Action == Add:
		changed, why = t.add(c)
	case c.Action == Verify:
		if why = t.admits(c.Producer); why == nil {
			result.Missing = t.missing(c.Partitions)
		}
	case c.Action == End && c.Bump:
		changed, why = t.endWithEpoch(c)
	case c.Action == End:
		changed, why = t.endInEpoch(c)
	case c.Action == complete:
		changed, why = t.complete(c.Number), nil
	case c.Action == timeOut && t.overdue(c.At):
		why = t.decideAndBump(false, t.Producer, c.Spare)
		changed = why == nil
	case c.Action == expire && t.idleSince(c.IdleSince):
		return nil, Result{Producer: NoProducer}
	default:
		why = nil
	}
	if result.Producer, result.Number = t.Producer, t.Number; why != nil {
		result = Result{Producer: NoProducer, Refusal: why}
	}
	if !changed {
		return old, result
	}
	t.Updated = c.At
	return &t, result
}

// initialise follows KIP-360: a producer that names itself gets the next epoch only
// if it is the current one, and the same answer again if it repeats the request.
func (t *Transaction) initialise(c *Command) (changed bool, why *refusal.Error) {
	named := c.Producer != NoProducer && t.Producer != NoProducer
	repeated := named && c.Producer == t.Former
	switch {
	case named && !repeated && c.Producer != t.Producer:
		return false, errFenced
	case t.State.decided():
		return false, errConcurrent
	case t.State == Ongoing:
		if why = t.decideAndBump(false, c.Producer, c.Spare); why != nil {
			return false, why
		}
		return true, errConcurrent
	case !repeated:
		if why = t.bump(c.Producer, c.Spare); why != nil {
			return false, why
		}
	}
	t.State, t.TimeoutMillis, t.Started = Empty, c.TimeoutMillis, batch.NoTimestamp
	return true, nil
}

// bump gives the id its next epoch, or a new producer id when those have run out.
func (t *Transaction) bump(former Producer, spare *batch.ProducerID) *refusal.Error {
	switch {
	case t.Producer != NoProducer && t.Producer.Epoch < lastEpoch:
		t.Producer.Epoch++
	case spare == nil:
		return errNeedsSpare
	default:
		t.Producer = Producer{ID: *spare}
	}
	t.Former = former
	return nil
}

// decideAndBump has the markers fence the transaction's producer in each partition.
func (t *Transaction) decideAndBump(commit bool, former Producer, spare *batch.ProducerID) *refusal.Error {
	t.prepare(commit, Producer{t.Producer.ID, t.Producer.Epoch + 1})
	return t.bump(former, spare)
}

func (t *Transaction) prepare(commit bool, signer Producer) {
	if t.State, t.Signer = PrepareAbort, signer; commit {
		t.State = PrepareCommit
	}
	if len(t.Partitions) == 0 {
		t.complete(t.Number)
	}
}

func (t *Transaction) complete(number int32) bool {
	if !t.State.decided() || number != t.Number {
		return false
	}
	state := CompleteAbort
	if t.State.commits() {
		state = CompleteCommit
	}
	t.State, t.Partitions, t.Signer = state, nil, Producer{}
	return true
}

func (t *Transaction) belongsTo(p Producer) *refusal.Error {
	switch {
	case p.ID != t.Producer.ID:
		return errMapping
	case p.Epoch != t.Producer.Epoch:
		return errFenced
	}
	return nil
}

// admits refuses a producer that may not write now.
func (t *Transaction) admits(p Producer) *refusal.Error {
	why := t.belongsTo(p)
	if why == nil && t.State.decided() {
		return errConcurrent
	}
	return why
}

func (t *Transaction) missing(partitions []Partition) []Partition {
	return slices.DeleteFunc(slices.Clone(partitions), t.has)
}

func (t *Transaction) add(c *Command) (changed bool, why *refusal.Error) {
	if why := t.admits(c.Producer); why != nil {
		return false, why
	}
	added := t.missing(c.Partitions)
	if t.State == Ongoing && len(added) == 0 {
		return false, nil
	}
	if t.State != Ongoing {
		t.State, t.Number, t.Started, t.Former = Ongoing, batch.NextNumber(t.Number), c.At, NoProducer
	}
	added = append(added, t.Partitions...)
	slices.SortFunc(added, byGroup)
	if t.Partitions = slices.Compact(added); len(t.Partitions) > MaxPartitions {
		return false, refused(kerr.PolicyViolation, "a transaction may have at most %d partitions", MaxPartitions)
	}
	return true, nil
}

// endInEpoch is for clients that keep their epoch. It cannot tell a request that
// was delayed from one for the transaction at hand.
func (t *Transaction) endInEpoch(c *Command) (changed bool, why *refusal.Error) {
	if why := t.belongsTo(c.Producer); why != nil {
		return false, why
	}
	if t.State != Ongoing {
		return false, t.endAgain(c.Commit)
	}
	t.prepare(c.Commit, t.Producer)
	return true, nil
}

func (t *Transaction) endWithEpoch(c *Command) (changed bool, why *refusal.Error) {
	if c.Producer == t.Former && t.Former != NoProducer && t.State != Empty {
		return false, t.endAgain(c.Commit)
	}
	switch why = t.belongsTo(c.Producer); {
	case why != nil:
	case t.State.decided():
		why = errConcurrent
	case t.State != Ongoing && c.Commit:
		why = t.cannotEnd()
	default:
		// An abort needs no transaction: it fences whatever the producer still has on its way.
		if t.State != Ongoing {
			t.Started = c.At
		}
		why = t.decideAndBump(c.Commit, t.Producer, c.Spare)
	}
	return why == nil, why
}

// endAgain answers a repeat of the request that ended the last transaction.
func (t *Transaction) endAgain(commit bool) *refusal.Error {
	switch {
	case t.State == Empty || t.State.commits() != commit:
		return t.cannotEnd()
	case t.State.decided():
		return errConcurrent
	}
	return nil
}

func (t *Transaction) cannotEnd() *refusal.Error {
	return refused(kerr.InvalidTxnState, "the transaction cannot end that way, since it is in state %s", t.State)
}
