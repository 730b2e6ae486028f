package api

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/transactions"
)

// addPartitionsToTxn adds all of the partitions, or none.
func (c call) addPartitionsToTxn(request *kmsg.AddPartitionsToTxnRequest, response *kmsg.AddPartitionsToTxnResponse) {
	command := transactions.Command{Action: transactions.Add, ID: request.TransactionalID, Producer: producerOf(request.ProducerID, request.ProducerEpoch)}
	var err error
	image, named := c.Cluster.Image(), map[ident.Group]bool{}
	for _, asked := range request.Topics {
		topic, answers := image.Topics[asked.Topic], kmsg.AddPartitionsToTxnResponseTopic{Topic: asked.Topic}
		for _, index := range asked.Partitions {
			answer := kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index}
			switch assignment := topic.Partition(index); {
			case topic.Internal():
				answer.ErrorCode, err = kerr.TopicAuthorizationFailed.Code, kerr.OperationNotAttempted
			case assignment == nil:
				answer.ErrorCode, err = kerr.UnknownTopicOrPartition.Code, kerr.OperationNotAttempted
			case !named[assignment.Group]:
				named[assignment.Group] = true
				command.Partitions = append(command.Partitions, transactions.Partition{Group: assignment.Group, Topic: topic.Name, Index: index})
			}
			answers.Partitions = append(answers.Partitions, answer)
		}
		response.Topics = append(response.Topics, answers)
	}
	if err == nil {
		_, err = c.transact(command)
	}
	for _, answers := range response.Topics {
		for i := range answers.Partitions {
			answers.Partitions[i].ErrorCode = cmp.Or(answers.Partitions[i].ErrorCode, fencingCode(err, request.Version >= 2))
		}
	}
}
