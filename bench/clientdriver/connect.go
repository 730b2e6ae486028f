package clientdriver

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// connectTimeout is how long a producer may take to connect ahead of its run.
const connectTimeout = 10 * time.Second

// connect does what the client would otherwise do for its first records, which
// for hundreds of producers can take longer than a warm-up. What fails or is
// late here, the client does again for those records, and reports then.
func (p *producer) connect(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	go func() { // A silent broker holds it until the client is closed.
		defer cancel()
		p.openConnections(ctx)
	}()
	<-ctx.Done()
}

func (p *producer) openConnections(ctx context.Context) {
	// Only a record makes franz-go look a topic up. One for a partition that
	// cannot exist then fails in the client, and is never sent.
	var probes []*kgo.Record
	for _, to := range p.destinations {
		probes = append(probes, &kgo.Record{Topic: to.topic, Partition: -1})
	}
	p.client.ProduceSync(ctx, probes...)

	var leaders []int32
	for _, probe := range probes {
		for partition := range int32(p.run.Workload.Partitions) {
			if leader, _, err := p.client.PartitionLeader(probe.Topic, partition); err == nil && leader >= 0 && !slices.Contains(leaders, leader) {
				leaders = append(leaders, leader)
			}
		}
	}
	if len(leaders) > 0 {
		_ = p.client.EnsureProduceConnectionIsOpen(ctx, leaders...)
	}
	if p.run.Client.Idempotent {
		_, _, _ = p.client.ProducerID(ctx)
	}
}
