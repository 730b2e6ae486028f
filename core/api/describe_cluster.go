package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

// describeCluster calls a broker that is registered and not heard from fenced.
func (c call) describeCluster(request *kmsg.DescribeClusterRequest, response *kmsg.DescribeClusterResponse) {
	if request.Version > 0 && request.EndpointType != brokerEndpoints {
		response.ErrorCode, response.ErrorMessage = kerr.UnsupportedEndpointType.Code, new("this is a broker's endpoint")
		if request.EndpointType == controllerEndpoints {
			response.ErrorCode = kerr.MismatchedEndpointType.Code
		}
		return
	}
	image := c.Cluster.Image()
	_, controller := c.runningBrokers(image)
	response.ClusterID, response.ControllerID = image.Cluster.String(), int32(controller)
	if request.IncludeClusterAuthorizedOperations {
		response.ClusterAuthorizedOperations = clusterOperations
	}
	for _, broker := range image.SortedBrokers() {
		described := kmsg.DescribeClusterResponseBroker{NodeID: int32(broker.ID), Rack: optional(broker.Rack), IsFenced: !c.Cluster.Alive(broker.ID)}
		if described.Host, described.Port = c.endpoint(broker); !described.IsFenced || request.IncludeFencedBrokers {
			response.Brokers = append(response.Brokers, described)
		}
	}
}
