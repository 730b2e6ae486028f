package api

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
)

// unregisterBroker removes a broker that holds no replicas. If that was a voter,
// it answers once another has its vote.
func (c call) unregisterBroker(request *kmsg.UnregisterBrokerRequest, response *kmsg.UnregisterBrokerResponse) {
	c, cancel := c.within(0)
	defer cancel()
	id := ident.Broker(request.BrokerID)
	_, err := c.Cluster.Propose(c.ctx, metadata.Command{Unregister: &id})
	if err == nil && id != c.Cluster.Self() {
		// The removal stands even if this runs out of time.
		_ = c.Cluster.Changes.Await(c.ctx, func() bool { return !slices.Contains(ident.Brokers(c.Cluster.Quorum().Members.Voters), id) })
	}
	response.ErrorCode, response.ErrorMessage = refusal.Code(err), refusal.Message(err)
}
