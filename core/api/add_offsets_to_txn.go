package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/transactions"
)

func (c call) addOffsetsToTxn(request *kmsg.AddOffsetsToTxnRequest, response *kmsg.AddOffsetsToTxnResponse) {
	partitions, err := c.offsetsPartition(request.Group)
	if err == nil {
		_, err = c.transact(transactions.Command{
			Action: transactions.Add, ID: request.TransactionalID, Producer: producerOf(request.ProducerID, request.ProducerEpoch), Partitions: partitions,
		})
	}
	response.ErrorCode = fencingCode(err, request.Version >= 2)
}
