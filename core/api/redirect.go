package api

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/metadata"
)

// redirect names a partition's leader to a client that came to the wrong broker,
// which saves it a Metadata request (KIP-951), and adds the leader to brokers.
// Otherwise it returns -1 twice.
func (c call) redirect(err error, p *metadata.Partition, brokers *[]metadata.Broker) (leader, epoch int32) {
	if p == nil || !errors.Is(err, kerr.NotLeaderForPartition) && !errors.Is(err, kerr.FencedLeaderEpoch) {
		return -1, -1
	}
	lead := c.Cluster.Leaders.Of(p.Group)
	broker, known := c.Cluster.Image().Brokers[lead.Leader]
	if !known || broker.ID == c.Cluster.Self() {
		return -1, -1
	}
	if !slices.ContainsFunc(*brokers, func(other metadata.Broker) bool { return other.ID == broker.ID }) {
		*brokers = append(*brokers, broker)
	}
	return int32(lead.Leader), int32(lead.Epoch)
}
