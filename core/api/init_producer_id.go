package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/transactions"
)

// initProducerID always gives a new id to a producer without a transactional id, as Kafka does.
func (c call) initProducerID(request *kmsg.InitProducerIDRequest, response *kmsg.InitProducerIDResponse) {
	response.ProducerID, response.ProducerEpoch = -1, -1
	if (request.ProducerID == -1) != (request.ProducerEpoch == -1) {
		response.ErrorCode = kerr.InvalidRequest.Code
		return
	}
	if request.TransactionalID != nil {
		result, err := c.transact(transactions.Command{
			Action: transactions.Init, ID: *request.TransactionalID,
			Producer: producerOf(request.ProducerID, request.ProducerEpoch), TimeoutMillis: request.TransactionTimeoutMillis,
		})
		response.ErrorCode = fencingCode(err, request.Version >= 4)
		response.ProducerID, response.ProducerEpoch = int64(result.Producer.ID), result.Producer.Epoch
		return
	}
	c, cancel := c.within(0)
	defer cancel()
	if id, err := c.Cluster.NewProducerID(c.ctx); err != nil {
		response.ErrorCode = kerr.CoordinatorLoadInProgress.Code // Clients retry this one.
	} else {
		response.ProducerID, response.ProducerEpoch = int64(id), 0
	}
}
