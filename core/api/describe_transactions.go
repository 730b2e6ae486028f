package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/refusal"
)

// describeTransactions answers each id once, however often it is named, since a transaction can be large.
func (c call) describeTransactions(request *kmsg.DescribeTransactionsRequest, response *kmsg.DescribeTransactionsResponse) {
	answered := map[string]bool{}
	for _, id := range request.TransactionalIDs {
		described := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id}
		if _, stored := c.shardOf(id); !answered[stored] {
			answered[stored] = true
			described.ErrorCode = refusal.Code(c.describeTransaction(&described))
			response.TransactionStates = append(response.TransactionStates, described)
		}
	}
}

func (c call) describeTransaction(described *kmsg.DescribeTransactionsResponseTransactionState) error {
	coordinator, id, err := c.transactionCoordinator(described.TransactionalID)
	if err != nil {
		return err
	}
	t := coordinator.Table.Get(id)
	if t == nil {
		return kerr.TransactionalIDNotFound
	}
	described.State, described.TimeoutMillis, described.StartTimestamp = string(t.State), t.TimeoutMillis, int64(t.Started)
	described.ProducerID, described.ProducerEpoch = int64(t.Producer.ID), t.Producer.Epoch
	var partitions byTopic[int32]
	for _, p := range t.Partitions {
		partitions.put(p.Topic, p.Index, p.Index)
	}
	for _, topic := range partitions.topics {
		described.Topics = append(described.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: topic.name, Partitions: topic.partitions})
	}
	return nil
}
