package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/transactions"
)

// generation is how much of KIP-890 a client knows, which its request's version tells.
type generation int

const (
	// verified clients add each partition themselves, and the broker checks that they did.
	verified generation = iota
	// abortable ones also know TRANSACTION_ABORTABLE.
	abortable
	// implicit ones leave the adding to the broker.
	implicit
)

// generationOf takes a request's version, and the first that knows TRANSACTION_ABORTABLE.
func generationOf(version, firstAbortable int16) generation {
	switch {
	case version < firstAbortable:
		return verified
	case version == firstAbortable:
		return abortable
	}
	return implicit
}

// notAdded refuses a write to a partition that is not in the transaction.
func (g generation) notAdded() error {
	kind := kerr.TransactionAbortable
	if g == verified {
		kind = kerr.InvalidTxnState
	}
	return refusal.New(kind, "the partition was not added to the transaction")
}

// enlist asks the coordinator, wherever it is, to add or verify partitions. It
// returns the transaction's turn, and the partitions that are not in it.
func (c call) enlist(id string, who transactions.Producer, partitions []transactions.Partition, g generation) (batch.Turn, []transactions.Partition, error) {
	c, cancel := c.within(0)
	defer cancel()
	shard, id, err := c.transactionShard(id)
	if err != nil {
		return batch.Turn{}, nil, err
	}
	command := transactions.Command{Action: transactions.Verify, ID: id, Producer: who, Partitions: partitions}
	if g == implicit {
		command.Action = transactions.Add
	}
	result, err := c.Replicas.Enlist(c.ctx, shard.Group, command)
	if errors.Is(err, kerr.ProducerFenced) {
		// A client can go on from this one, if the transaction merely timed out.
		err = refusal.New(kerr.InvalidProducerEpoch, "%v", err)
	}
	return batch.Turn{Epoch: who.Epoch, Number: result.Number}, result.Missing, err
}

// passing tells whether the coordinator may well answer otherwise next time.
func passing(err error) bool {
	switch refusal.Code(err) {
	case kerr.ConcurrentTransactions.Code, kerr.NotCoordinator.Code, kerr.CoordinatorNotAvailable.Code, kerr.CoordinatorLoadInProgress.Code:
		return true
	}
	return false
}

// enlistGroup is the enlister of TxnOffsetCommit.
func (c call) enlistGroup(id string, producer batch.ProducerID, epoch int16, group string, version int16) (batch.Turn, error) {
	const firstAbortable = 4
	partitions, err := c.offsetsPartition(group)
	if err != nil {
		return batch.Turn{}, err
	}
	g := generationOf(version, firstAbortable)
	turn, missing, err := c.enlist(id, transactions.Producer{ID: producer, Epoch: epoch}, partitions, g)
	switch {
	case passing(err):
		// Every client retries this one, and does not take it for news of its group's coordinator.
		err = kerr.CoordinatorLoadInProgress
	case len(missing) > 0:
		err = g.notAdded()
	}
	return turn, err
}
