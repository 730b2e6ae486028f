package api

import (
	"errors"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/groups"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/transactions"
)

var errTransactionalID = refusal.New(kerr.InvalidRequest, "a transactional id has from 1 to %d bytes", math.MaxInt16)

// transactionShard returns where a transactional id belongs, and the id as it is stored.
func (c call) transactionShard(id string) (*metadata.Partition, string, error) {
	assignment, id := c.shardOf(id)
	switch {
	case id == "" || len(id) > math.MaxInt16:
		return nil, id, errTransactionalID
	case assignment == nil:
		return nil, id, kerr.NotCoordinator
	}
	return assignment, id, nil
}

// transactionCoordinator returns the local replica of a transactional id's shard,
// if that leads, and the id as it is stored.
func (c call) transactionCoordinator(id string) (*transactions.Coordinator, string, error) {
	assignment, id, err := c.transactionShard(id)
	if err != nil {
		return nil, id, err
	}
	if replica := c.Replicas.Replica(assignment.Group); replica != nil && replica.Coordinator.Leads() {
		return replica.Coordinator, id, nil
	}
	return nil, id, kerr.NotCoordinator
}

// transact has this broker carry out a command as its id's coordinator.
func (c call) transact(command transactions.Command) (transactions.Result, error) {
	c, cancel := c.within(0)
	defer cancel()
	coordinator, id, err := c.transactionCoordinator(command.ID)
	if command.ID = id; err != nil {
		return transactions.Result{Producer: transactions.NoProducer}, err
	}
	return coordinator.Do(c.ctx, command)
}

// offsetsPartition is what stands for a consumer group in a transaction.
func (c call) offsetsPartition(group string) ([]transactions.Partition, error) {
	assignment, id := c.shardOf(group)
	if assignment == nil {
		return nil, kerr.NotCoordinator
	}
	index := groups.ShardOf(id, len(c.Cluster.Image().Topics[metadata.OffsetsTopic].Partitions))
	return []transactions.Partition{{Group: assignment.Group, Topic: metadata.OffsetsTopic, Index: index}}, nil
}

func producerOf(id int64, epoch int16) transactions.Producer {
	return transactions.Producer{ID: batch.ProducerID(id), Epoch: epoch}
}

// fencingCode is refusal.Code for a request whose version may be older than PRODUCER_FENCED.
func fencingCode(err error, knowsFenced bool) int16 {
	if !knowsFenced && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	return refusal.Code(err)
}
