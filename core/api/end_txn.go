package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/transactions"
)

// bumpingEndTxn is the first version of a client that takes a new epoch after each transaction.
const bumpingEndTxn = 5

func (c call) endTxn(request *kmsg.EndTxnRequest, response *kmsg.EndTxnResponse) {
	result, err := c.transact(transactions.Command{
		Action: transactions.End, ID: request.TransactionalID, Producer: producerOf(request.ProducerID, request.ProducerEpoch),
		Commit: request.Commit, Bump: request.Version >= bumpingEndTxn,
	})
	response.ErrorCode = fencingCode(err, request.Version >= 2)
	response.ProducerID, response.ProducerEpoch = int64(result.Producer.ID), result.Producer.Epoch
}
