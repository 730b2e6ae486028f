package nullsink

import (
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	nodeID = 1
	// maxPartitions bounds those of all created topics together.
	maxPartitions = 100_000
	// maxRequestBytes bounds every request but Produce, since those are held whole.
	maxRequestBytes = 1 << 20
)

// served is every request that the sink answers.
var served = []kmsg.ApiVersionsResponseApiKey{
	{ApiKey: int16(kmsg.Produce), MinVersion: 3, MaxVersion: 12},
	{ApiKey: int16(kmsg.Metadata), MinVersion: 1, MaxVersion: 9},
	{ApiKey: int16(kmsg.ApiVersions), MaxVersion: 3},
	{ApiKey: int16(kmsg.CreateTopics), MinVersion: 2, MaxVersion: 4},
	{ApiKey: int16(kmsg.InitProducerID), MaxVersion: 4},
}

func serves(key kmsg.Key, version int16) bool {
	return slices.ContainsFunc(served, func(api kmsg.ApiVersionsResponseApiKey) bool {
		return api.ApiKey == int16(key) && api.MinVersion <= version && version <= api.MaxVersion
	})
}

// answer reads the rest of any request but Produce, and appends its answer.
// The sink names itself by local, the address that this client reached.
func (s *Sink) answer(in *stream, key kmsg.Key, version int16, local *net.TCPAddr, out []byte) []byte {
	if !serves(key, version) {
		in.failed = in.failed || key != kmsg.ApiVersions
		in.skip(in.left)
		return (&kmsg.ApiVersionsResponse{ErrorCode: kerr.UnsupportedVersion.Code, ApiKeys: served}).AppendTo(out)
	}
	request := key.Request()
	request.SetVersion(version)
	in.flexible = request.IsFlexible()
	in.skipTags()
	in.failed = in.failed || in.left > maxRequestBytes
	var body []byte
	for in.left > 0 && !in.failed {
		body = append(body, in.take(min(in.left, readBufferBytes))...)
	}
	if in.failed = in.failed || request.ReadFrom(body) != nil; in.failed {
		return out
	}

	var response kmsg.Response
	switch request := request.(type) {
	case *kmsg.ApiVersionsRequest: // Its header never has tagged fields.
		return (&kmsg.ApiVersionsResponse{Version: version, ApiKeys: served, FinalizedFeaturesEpoch: -1}).AppendTo(out)
	case *kmsg.MetadataRequest:
		response = s.topics.describe(request, local)
	case *kmsg.CreateTopicsRequest:
		response = s.topics.create(request)
	case *kmsg.InitProducerIDRequest:
		response = &kmsg.InitProducerIDResponse{ProducerID: s.producerIDs.Add(1)}
	}
	if response.SetVersion(version); in.flexible {
		out = append(out, 0)
	}
	return response.AppendTo(out)
}

// topics remembers the partitions of those that were created. Any other name
// is a topic of one partition.
type topics struct {
	mutex      sync.Mutex
	partitions map[string]int
	total      int
}

// create replaces a topic that exists, so that one sink serves many runs.
func (t *topics) create(request *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.partitions == nil {
		t.partitions = map[string]int{}
	}
	response := new(kmsg.CreateTopicsResponse)
	for _, topic := range request.Topics {
		outcome := kmsg.CreateTopicsResponseTopic{Topic: topic.Topic}
		partitions := max(int(topic.NumPartitions), 1)
		switch total := t.total - t.partitions[topic.Topic] + partitions; {
		case len(topic.Topic) > 249:
			outcome.ErrorCode = kerr.InvalidTopicException.Code
		case total > maxPartitions:
			outcome.ErrorCode = kerr.InvalidPartitions.Code
			outcome.ErrorMessage = new(fmt.Sprintf("the null sink holds at most %d partitions", maxPartitions))
		case !request.ValidateOnly:
			t.partitions[topic.Topic], t.total = partitions, total
		}
		response.Topics = append(response.Topics, outcome)
	}
	return response
}

// describe lists the topics that are asked for by name.
func (t *topics) describe(request *kmsg.MetadataRequest, local *net.TCPAddr) *kmsg.MetadataResponse {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	response := &kmsg.MetadataResponse{
		Brokers:   []kmsg.MetadataResponseBroker{{NodeID: nodeID, Host: local.IP.String(), Port: int32(local.Port)}},
		ClusterID: new("null-sink"), ControllerID: nodeID,
	}
	replicas, listed := []int32{nodeID}, map[string]bool{}
	for _, asked := range request.Topics {
		if asked.Topic == nil || listed[*asked.Topic] {
			continue
		}
		listed[*asked.Topic] = true
		topic := kmsg.MetadataResponseTopic{Topic: asked.Topic}
		for partition := range int32(max(t.partitions[*asked.Topic], 1)) {
			topic.Partitions = append(topic.Partitions,
				kmsg.MetadataResponseTopicPartition{Partition: partition, Leader: nodeID, Replicas: replicas, ISR: replicas})
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}
