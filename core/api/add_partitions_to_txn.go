package api

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/transactions"
)

// addPartitionsToTxn adds all of the partitions, or none.
func (c call) addPartitionsToTxn(request *kmsg.AddPartitionsToTxnRequest, response *kmsg.AddPartitionsToTxnResponse) {
	command := transactions.Command{Action: transactions.Add, ID: request.TransactionalID, Producer: producerOf(request.ProducerID, request.ProducerEpoch)}
	var asked byTopic[kmsg.AddPartitionsToTxnResponseTopicPartition]
	for _, topic := range request.Topics {
		for _, index := range topic.Partitions {
			asked.put(topic.Topic, index, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index})
		}
	}
	var err error
	image := c.Cluster.Image()
	for _, entry := range asked.topics {
		topic := image.Topics[entry.name]
		for i := range entry.partitions {
			switch p := &entry.partitions[i]; {
			case topic.Internal():
				p.ErrorCode, err = kerr.TopicAuthorizationFailed.Code, kerr.OperationNotAttempted
			case topic.Partition(p.Partition) == nil:
				p.ErrorCode, err = kerr.UnknownTopicOrPartition.Code, kerr.OperationNotAttempted
			default:
				command.Partitions = append(command.Partitions, transactions.Partition{Group: topic.Partition(p.Partition).Group, Topic: entry.name, Index: p.Partition})
			}
		}
	}
	if err == nil {
		_, err = c.transact(command)
	}
	for _, entry := range asked.topics {
		for i := range entry.partitions {
			entry.partitions[i].ErrorCode = cmp.Or(entry.partitions[i].ErrorCode, fencingCode(err, request.Version >= 2))
		}
		response.Topics = append(response.Topics, kmsg.AddPartitionsToTxnResponseTopic{Topic: entry.name, Partitions: entry.partitions})
	}
}
