package conformance

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// exercises holds, for each API, the versions that clients need and a use of
// it that must work at any version. Each gets a partition that holds "a", "b".
var exercises = map[kmsg.Key]struct {
	oldest, newest int16
	run            func(c client, p partition, version int16)
}{
	kmsg.ApiVersions:          {0, 4, exerciseAPIVersions},
	kmsg.Metadata:             {0, 12, exerciseMetadata},
	kmsg.CreateTopics:         {2, 7, exerciseCreateTopics},
	kmsg.DeleteTopics:         {1, 6, exerciseDeleteTopics},
	kmsg.InitProducerID:       {0, 4, exerciseInitProducerID},
	kmsg.Produce:              {0, 12, exerciseProduce},
	kmsg.Fetch:                {4, 16, exerciseFetch},
	kmsg.ListOffsets:          {1, 7, exerciseListOffsets},
	kmsg.OffsetForLeaderEpoch: {2, 4, exerciseEpochEnd},

	kmsg.CreatePartitions:           {0, 3, exerciseCreatePartitions},
	kmsg.DescribeCluster:            {0, 0, exerciseDescribeCluster},
	kmsg.ElectLeaders:               {0, 2, exerciseElectLeaders},
	kmsg.AlterPartitionAssignments:  {0, 0, exerciseAlterReassignments},
	kmsg.ListPartitionReassignments: {0, 0, exerciseListReassignments},
	kmsg.UnregisterBroker:           {0, 0, exerciseUnregisterBroker},

	kmsg.FindCoordinator: {0, 4, exerciseFindCoordinator},
	kmsg.JoinGroup:       {0, 9, exerciseJoinGroup},
	kmsg.SyncGroup:       {0, 5, exerciseSyncGroup},
	kmsg.Heartbeat:       {0, 4, exerciseHeartbeat},
	kmsg.LeaveGroup:      {0, 5, exerciseLeaveGroup},
	kmsg.OffsetCommit:    {2, 9, exerciseOffsets},
	kmsg.OffsetFetch:     {1, 9, exerciseOffsets},
	kmsg.ListGroups:      {0, 4, exerciseListGroups},
	kmsg.DescribeGroups:  {0, 5, exerciseDescribeGroups},
	kmsg.DeleteGroups:    {0, 2, exerciseDeleteGroups},
	kmsg.OffsetDelete:    {0, 0, exerciseOffsetDelete},

	kmsg.ConsumerGroupHeartbeat: {0, 1, exerciseConsumerHeartbeat},
	kmsg.ConsumerGroupDescribe:  {0, 1, exerciseConsumerDescribe},
	kmsg.AddPartitionsToTxn:     {0, 3, exerciseAddPartitionsToTxn},
	kmsg.AddOffsetsToTxn:        {0, 4, exerciseAddOffsetsToTxn},
	kmsg.TxnOffsetCommit:        {0, 5, exerciseTxnOffsetCommit},
	kmsg.EndTxn:                 {0, 5, exerciseEndTxn},
	kmsg.WriteTxnMarkers:        {1, 1, exerciseWriteTxnMarkers},
	kmsg.DescribeProducers:      {0, 0, exerciseDescribeProducers},
	kmsg.DescribeTransactions:   {0, 0, exerciseDescribeTransactions},
	kmsg.ListTransactions:       {0, 2, exerciseListTransactions},

	kmsg.DescribeConfigs:         {1, 4, exerciseDescribeConfigs},
	kmsg.AlterConfigs:            {0, 2, exerciseAlterConfigs},
	kmsg.IncrementalAlterConfigs: {0, 1, exerciseIncrementalAlterConfigs},
	kmsg.DeleteRecords:           {0, 2, exerciseDeleteRecords},
	kmsg.DescribeLogDirs:         {1, 4, exerciseDescribeLogDirs},

	kmsg.SASLHandshake:                {0, 1, exerciseHandshake},
	kmsg.SASLAuthenticate:             {0, 2, exerciseAuthenticate},
	kmsg.DescribeACLs:                 {1, 3, exerciseACLs},
	kmsg.CreateACLs:                   {1, 3, exerciseACLs},
	kmsg.DeleteACLs:                   {1, 3, exerciseACLs},
	kmsg.DescribeUserSCRAMCredentials: {0, 0, exerciseUsers},
	kmsg.AlterUserSCRAMCredentials:    {0, 0, exerciseUsers},
	kmsg.DescribeClientQuotas:         {0, 1, exerciseQuotas},
}

func at[R kmsg.Request](version int16, request R) R {
	request.SetVersion(version)
	return request
}

func apiVersions(version int16) *kmsg.ApiVersionsRequest {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "conformance", "1"
	return at(version, request)
}

func TestEveryAdvertisedVersionWorks(t *testing.T) {
	t.Parallel()
	b := startWithGroups(t)
	c := b.connect(t)
	p := c.newTopic(1, nil)
	c.append(p, batchOf("a", "b"))
	exercised := 0
	for _, api := range call[*kmsg.ApiVersionsResponse](c, apiVersions(0)).ApiKeys {
		key := kmsg.Key(api.ApiKey)
		exercise, known := exercises[key]
		if !known {
			if foreignBroker == "" {
				t.Errorf("%s is advertised and has no exercise", key.Name())
			}
			continue
		}
		exercised++
		if api.MinVersion > exercise.oldest || api.MaxVersion < exercise.newest {
			t.Errorf("%s has versions %d to %d, and clients need %d to %d", key.Name(), api.MinVersion, api.MaxVersion, exercise.oldest, exercise.newest)
		}
		for version := api.MinVersion; version <= min(api.MaxVersion, key.Request().MaxVersion()); version++ {
			t.Run(fmt.Sprintf("%s/v%d", key.Name(), version), func(t *testing.T) { exercise.run(b.connect(t), p, version) })
		}
	}
	equal(t, "APIs advertised", exercised, len(exercises))
}

func exerciseAPIVersions(c client, _ partition, version int16) {
	response := call[*kmsg.ApiVersionsResponse](c, apiVersions(version))
	wantCode(c.t, "ApiVersions", response.ErrorCode, nil)
	if len(response.ApiKeys) < 9 {
		c.t.Errorf("%d APIs are listed", len(response.ApiKeys))
	}
}

func exerciseMetadata(c client, p partition, version int16) {
	response := call[*kmsg.MetadataResponse](c, at(version, rawclient.Metadata(p.Topic)))
	self, topic := response.Brokers[0], response.Topics[0]
	equal(c.t, "address", fmt.Sprintf("%s:%d", self.Host, self.Port), c.RemoteAddr().String())
	wantCode(c.t, "topic", topic.ErrorCode, nil)
	equal(c.t, "name", *topic.Topic, p.Topic)
	equal(c.t, "partitions", len(topic.Partitions), 1)
	equal(c.t, "leader", topic.Partitions[0].Leader, self.NodeID)
	equal(c.t, "replicas and ISR", slices.Concat(topic.Partitions[0].Replicas, topic.Partitions[0].ISR), []int32{self.NodeID, self.NodeID})
	equal(c.t, "the controller is listed", response.ControllerID == self.NodeID, version >= 1)
	equal(c.t, "has a cluster id", response.ClusterID != nil && *response.ClusterID != "", version >= 2)
	equal(c.t, "has a leader epoch", topic.Partitions[0].LeaderEpoch >= 0, version >= 7)
	equal(c.t, "has a topic id", topic.TopicID != [16]byte{}, version >= 10)
}

func exerciseCreateTopics(c client, _ partition, version int16) {
	name := newName()
	result := c.createTopics(at(version, rawclient.CreateTopic(name, 1, settings{"retention.ms": "123456789"})))
	wantCode(c.t, "CreateTopics", result.ErrorCode, nil)
	settle(c.t, func() bool { return c.describe(name).ErrorCode == 0 })
	equal(c.t, "partitions", len(c.describe(name).Partitions), 1)
	if version >= 5 {
		equal(c.t, "partitions and replicas", []int32{result.NumPartitions, int32(result.ReplicationFactor)}, []int32{1, 1})
		equal(c.t, "the setting is echoed", slices.ContainsFunc(result.Configs, func(s kmsg.CreateTopicsResponseTopicConfig) bool {
			return s.Name == "retention.ms" && *s.Value == "123456789" && s.Source == int8(kmsg.ConfigSourceDynamicTopicConfig)
		}), true)
	}
	if version >= 7 {
		equal(c.t, "topic id", result.TopicID, c.describe(name).TopicID)
	}
}

func exerciseDeleteTopics(c client, _ partition, version int16) {
	name := c.newTopic(1, nil).Topic
	for _, want := range []*kerr.Error{nil, kerr.UnknownTopicOrPartition} {
		result := call[*kmsg.DeleteTopicsResponse](c, at(version, rawclient.DeleteTopic(name))).Topics[0]
		wantCode(c.t, "DeleteTopics", result.ErrorCode, want)
		equal(c.t, "name", *result.Topic, name)
	}
}

func exerciseInitProducerID(c client, _ partition, version int16) {
	first, second := c.newProducerAt(version), c.newProducerAt(version)
	if first.id < 0 || second.id == first.id || first.epoch != 0 {
		c.t.Errorf("two new producers are %v and %v", first, second)
	}
}

func exerciseProduce(c client, _ partition, version int16) {
	p := c.newTopic(1, nil)
	request := at(version, p.Produce(acksAll, batchOf("a", "b")))
	if version < 3 {
		// These versions are advertised only so that old librdkafka compresses.
		response, err := rawclient.Call[*kmsg.ProduceResponse](c.Conn, request)
		if err == nil && response.Topics[0].Partitions[0].ErrorCode == 0 {
			c.t.Error("a version that cannot carry format 2 was served")
		}
		return
	}
	request.Topics[0].TopicID = c.describe(p.Topic).TopicID
	for _, wantOffset := range []int64{0, 2} {
		result := c.produce(request)
		wantCode(c.t, "Produce", result.ErrorCode, nil)
		equal(c.t, "offset and append time", []int64{result.BaseOffset, result.LogAppendTime}, []int64{wantOffset, -1})
		equal(c.t, "has the log start", result.LogStartOffset == 0, version >= 5)
	}
	c.wantValues(p, "a", "b", "a", "b")
}

func exerciseFetch(c client, p partition, version int16) {
	request := at(version, p.Fetch(0))
	request.Topics[0].TopicID = c.describe(p.Topic).TopicID
	response := call[*kmsg.FetchResponse](c, request)
	topic := response.Topics[0]
	result := topic.Partitions[0]
	wantCode(c.t, "Fetch", result.ErrorCode, nil)
	equal(c.t, "names the topic", topic.Topic == p.Topic || topic.TopicID == request.Topics[0].TopicID, true)
	equal(c.t, "batches", result.RecordBatches, storedAs(0, c.epoch(p), "a", "b"))
	equal(c.t, "watermark and last stable offset", []int64{result.HighWatermark, result.LastStableOffset}, []int64{2, 2})
	equal(c.t, "has the log start", result.LogStartOffset == 0, version >= 5)
	equal(c.t, "preferred replica", result.PreferredReadReplica, -1)
}

func exerciseListOffsets(c client, p partition, version int16) {
	for timestamp, want := range map[int64][]int64{rawclient.Earliest: {0, -1}, rawclient.Latest: {2, -1}, recent + 1: {1, recent + 1}} {
		result := call[*kmsg.ListOffsetsResponse](c, at(version, p.ListOffsets(timestamp))).Topics[0].Partitions[0]
		wantCode(c.t, "ListOffsets", result.ErrorCode, nil)
		equal(c.t, "offset and timestamp", []int64{result.Offset, result.Timestamp}, want)
		if version >= 4 {
			equal(c.t, "leader epoch", result.LeaderEpoch, c.epoch(p))
		}
	}
}

func exerciseEpochEnd(c client, p partition, version int16) {
	result := call[*kmsg.OffsetForLeaderEpochResponse](c, at(version, p.EpochEnd(c.epoch(p)))).Topics[0].Partitions[0]
	wantCode(c.t, "OffsetForLeaderEpoch", result.ErrorCode, nil)
	equal(c.t, "epoch and its end", []int64{int64(result.LeaderEpoch), result.EndOffset}, []int64{int64(c.epoch(p)), 2})
}

func TestTooNewAPIVersionsIsAnsweredInTheOldestLayout(t *testing.T) {
	_, c := connectToNew(t)
	check(t, c.Send(apiVersions(99)))
	response := receive[*kmsg.ApiVersionsResponse](c, apiVersions(0))
	wantCode(t, "ApiVersions v99", response.ErrorCode, kerr.UnsupportedVersion)
	i := slices.IndexFunc(response.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool { return api.ApiKey == kmsg.ApiVersions.Int16() })
	if i < 0 {
		t.Fatal("the refusal does not say which versions to try")
	}
	wantCode(t, "the second try", call[*kmsg.ApiVersionsResponse](c, apiVersions(min(response.ApiKeys[i].MaxVersion, 4))).ErrorCode, nil)
}

// Clients change protocol when they see a feature such as transaction.version.
func TestFeaturesAreAdvertised(t *testing.T) {
	_, c := connectToNew(t)
	levels := map[string]int16{}
	for _, feature := range call[*kmsg.ApiVersionsResponse](c, apiVersions(4)).FinalizedFeatures {
		levels[feature.Name] = feature.MaxVersionLevel
	}
	equal(t, "transaction.version", levels["transaction.version"], 2)
}
