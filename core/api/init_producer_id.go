package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// initProducerID always gives a new id, as Kafka does for a producer without a
// transactional id.
func (c call) initProducerID(request *kmsg.InitProducerIDRequest, response *kmsg.InitProducerIDResponse) {
	response.ProducerID, response.ProducerEpoch = -1, -1
	if request.TransactionalID != nil || (request.ProducerID == -1) != (request.ProducerEpoch == -1) {
		response.ErrorCode = kerr.InvalidRequest.Code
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
