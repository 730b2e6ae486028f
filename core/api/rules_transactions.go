package api

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/refusal"
)

// screenInitProducerID gives a plain producer id to whoever may write to some topic.
func (c call) screenInitProducerID(request *kmsg.InitProducerIDRequest, response *kmsg.InitProducerIDResponse, serve func()) {
	var err error
	if request.TransactionalID != nil {
		err = c.need(acl.Write, acl.TransactionalID, *request.TransactionalID)
	} else if !c.Settings.Policy.AllowsSome(c.Cluster.Image().ACLs, c.client, acl.Write, acl.Topic) {
		err = c.need(acl.IdempotentWrite, acl.Cluster, acl.ClusterName)
	}
	if response.ErrorCode, response.ProducerID, response.ProducerEpoch = refusal.Code(err), -1, -1; err == nil {
		serve()
	}
}

// screenAddPartitionsToTxn adds none if any is refused.
func (c call) screenAddPartitionsToTxn(request *kmsg.AddPartitionsToTxnRequest, response *kmsg.AddPartitionsToTxnResponse, serve func()) {
	denied := c.need(acl.Write, acl.TransactionalID, request.TransactionalID)
	errs := each(request.Topics, func(t kmsg.AddPartitionsToTxnRequestTopic) error {
		if denied != nil {
			return denied
		}
		return c.need(acl.Write, acl.Topic, t.Topic)
	})
	if denied == nil && cmp.Or(errs...) == nil {
		serve()
		return
	}
	image := c.Cluster.Image()
	for i, t := range request.Topics {
		response.Topics = append(response.Topics, kmsg.AddPartitionsToTxnResponseTopic{
			Topic: t.Topic, Partitions: each(t.Partitions, func(index int32) kmsg.AddPartitionsToTxnResponseTopicPartition {
				var otherwise error = kerr.OperationNotAttempted
				if image.Topics[t.Topic].Partition(index) == nil {
					otherwise = kerr.UnknownTopicOrPartition
				}
				return kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: refusal.Code(cmp.Or(errs[i], otherwise))}
			}),
		})
	}
}

// needToHold is for a transaction that commits a group's offsets.
func (c call) needToHold(transactionalID, group string) error {
	if err := c.need(acl.Write, acl.TransactionalID, transactionalID); err != nil {
		return err
	}
	return c.need(acl.Read, acl.Group, group)
}

func (c call) screenAddOffsetsToTxn(request *kmsg.AddOffsetsToTxnRequest, response *kmsg.AddOffsetsToTxnResponse, serve func()) {
	if response.ErrorCode = refusal.Code(c.needToHold(request.TransactionalID, request.Group)); response.ErrorCode == 0 {
		serve()
	}
}

func (c call) screenTxnOffsetCommit(request *kmsg.TxnOffsetCommitRequest, response *kmsg.TxnOffsetCommitResponse, serve func()) {
	denied := c.needToHold(request.TransactionalID, request.Group)
	sift(&request.Topics, func(t kmsg.TxnOffsetCommitRequestTopic) error { return c.needToCommit(denied, t.Topic) }, func(t kmsg.TxnOffsetCommitRequestTopic, err error) {
		response.Topics = append(response.Topics, kmsg.TxnOffsetCommitResponseTopic{
			Topic: t.Topic, Partitions: each(t.Partitions, func(p kmsg.TxnOffsetCommitRequestTopicPartition) kmsg.TxnOffsetCommitResponseTopicPartition {
				return kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: refusal.Code(err)}
			}),
		})
	})
	if denied == nil {
		serve()
	}
}

func (c call) screenEndTxn(request *kmsg.EndTxnRequest, response *kmsg.EndTxnResponse, serve func()) {
	if response.ErrorCode = refusal.Code(c.need(acl.Write, acl.TransactionalID, request.TransactionalID)); response.ErrorCode == 0 {
		serve()
	}
}

func (c call) checkWriteTxnMarkers(*kmsg.WriteTxnMarkersRequest) error {
	if c.mayOnCluster(acl.ClusterAction) {
		return nil
	}
	return c.need(acl.Alter, acl.Cluster, acl.ClusterName)
}

func refuseWriteTxnMarkers(request *kmsg.WriteTxnMarkersRequest, response *kmsg.WriteTxnMarkersResponse, err error) {
	for _, marker := range request.Markers {
		response.Markers = append(response.Markers, kmsg.WriteTxnMarkersResponseMarker{
			ProducerID: marker.ProducerID, Topics: each(marker.Topics, func(t kmsg.WriteTxnMarkersRequestMarkerTopic) kmsg.WriteTxnMarkersResponseMarkerTopic {
				return kmsg.WriteTxnMarkersResponseMarkerTopic{
					Topic: t.Topic, Partitions: each(t.Partitions, func(index int32) markedPartition {
						return markedPartition{Partition: index, ErrorCode: refusal.Code(err)}
					}),
				}
			}),
		})
	}
}

func (c call) screenDescribeTransactions(request *kmsg.DescribeTransactionsRequest, response *kmsg.DescribeTransactionsResponse, serve func()) {
	sift(&request.TransactionalIDs, func(id string) error { return c.need(acl.Describe, acl.TransactionalID, id) }, func(id string, err error) {
		response.TransactionStates = append(response.TransactionStates, kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: refusal.Code(err)})
	})
	serve()
	for i, t := range response.TransactionStates {
		response.TransactionStates[i].Topics = slices.DeleteFunc(t.Topics, func(topic kmsg.DescribeTransactionsResponseTransactionStateTopic) bool {
			return !c.may(acl.Describe, acl.Topic, topic.Topic)
		})
	}
}

func (c call) screenListTransactions(_ *kmsg.ListTransactionsRequest, response *kmsg.ListTransactionsResponse, serve func()) {
	serve()
	response.TransactionStates = slices.DeleteFunc(response.TransactionStates, func(t kmsg.ListTransactionsResponseTransactionState) bool {
		return !c.may(acl.Describe, acl.TransactionalID, t.TransactionalID)
	})
}
