package api

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/cluster"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
)

const (
	preferredElection, uncleanElection = 0, 1
	// askInterval paces the requests to leaders, which can be lost or come too early.
	askInterval = 500 * time.Millisecond
	// electionTime bounds the wait for a hand-over that a leader will not make.
	electionTime = 5000
)

// election is one partition's, from the brokers that are asked to bring it about.
type election struct {
	assignment *metadata.Partition
	asked      []ident.Broker
	result     *kmsg.ElectLeadersResponseTopicPartition
}

// electLeaders hands partitions to their preferred replicas. An unclean election
// is the operator's word to found a partition that has no leader again from one
// replica, and to discard the others.
func (c call) electLeaders(request *kmsg.ElectLeadersRequest, response *kmsg.ElectLeadersResponse) {
	c, cancel := c.within(min(request.TimeoutMillis, electionTime))
	defer cancel()
	image, all, unclean := c.Cluster.Image(), request.Topics == nil, request.ElectionType == uncleanElection
	if request.ElectionType != preferredElection && !unclean {
		response.ErrorCode = kerr.InvalidRequest.Code
	} else if all {
		for _, topic := range image.SortedTopics() {
			request.Topics = append(request.Topics, kmsg.ElectLeadersRequestTopic{Topic: topic.Name, Partitions: allPartitions(topic)})
		}
	}
	var elections []election
	for _, asked := range request.Topics {
		results := make([]kmsg.ElectLeadersResponseTopicPartition, 0, len(asked.Partitions))
		for _, index := range asked.Partitions {
			p := image.Topics[asked.Topic].Partition(index)
			brokers, refused := c.planElection(p, unclean)
			if response.ErrorCode != 0 {
				refused = kerr.InvalidRequest
			}
			if all && refused == kerr.ElectionNotNeeded {
				continue
			}
			if results = append(results, kmsg.ElectLeadersResponseTopicPartition{Partition: index}); refused != nil {
				results[len(results)-1].ErrorCode = refused.Code
			} else {
				elections = append(elections, election{p, brokers, &results[len(results)-1]})
			}
		}
		response.Topics = append(response.Topics, kmsg.ElectLeadersResponseTopic{Topic: asked.Topic, Partitions: results})
	}
	c.holdElections(elections, unclean)
}

// planElection returns the brokers to ask.
func (c call) planElection(p *metadata.Partition, unclean bool) ([]ident.Broker, *kerr.Error) {
	if p == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	lead, preferred := c.Cluster.Leaders.Of(p.Group), p.Replicas[0].Broker()
	switch {
	case unclean && lead.Leader != ident.NoBroker, lead.Leader == preferred:
		return nil, kerr.ElectionNotNeeded
	case !unclean && (lead.Leader == ident.NoBroker || !slices.Contains(lead.InSync, preferred)):
		return nil, kerr.PreferredLeaderNotAvailable
	case !unclean:
		return []ident.Broker{lead.Leader}, nil
	}
	// Only each replica knows how whole it is, and the best answers first.
	if hosts := ident.Brokers(p.Hosts()); slices.ContainsFunc(hosts, c.Cluster.Alive) {
		return hosts, nil
	}
	return nil, kerr.EligibleLeadersNotAvailable
}

func (c call) holdElections(elections []election, unclean bool) {
	var askedAt time.Time
	request := cluster.Elect
	if unclean {
		request = cluster.Rescue
	}
	err := c.Cluster.Changes.Await(c.ctx, func() bool {
		elections = slices.DeleteFunc(elections, func(e election) bool {
			leader := c.Cluster.Leaders.Of(e.assignment.Group).Leader
			return leader == e.assignment.Replicas[0].Broker() || unclean && leader != ident.NoBroker
		})
		// Founding again is asked for once, since a second time would discard the first.
		if askedAt.IsZero() || !unclean && time.Since(askedAt) > askInterval {
			askedAt = time.Now()
			groups := map[ident.Broker][]ident.Group{}
			for _, e := range elections {
				for _, broker := range e.asked {
					groups[broker] = append(groups[broker], e.assignment.Group)
				}
			}
			for broker, asked := range groups {
				c.Cluster.Leaders.Ask(broker, request, asked...)
			}
		}
		return len(elections) == 0
	})
	for _, e := range elections {
		e.result.ErrorCode = refusal.Code(err)
	}
}
