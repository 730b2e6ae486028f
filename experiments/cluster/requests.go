package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// topic is the name of every lab's topic.
const topic = "lab"

var firstPartition = rawclient.Partition{Topic: topic}

type partitionState = kmsg.MetadataResponseTopicPartition

// ask sends one request to one broker, on a connection of its own.
func ask[Response kmsg.Response](l *lab, id int, request kmsg.Request) (response Response, err error) {
	conn, err := rawclient.Dial(l.brokers[id].Address)
	if err != nil {
		return response, err
	}
	defer func() { _ = conn.Close() }()
	return rawclient.Call[Response](conn, request)
}

func mustAsk[Response kmsg.Response](l *lab, id int, request kmsg.Request) Response {
	l.t.Helper()
	response, err := ask[Response](l, id, request)
	must(l.t, err)
	return response
}

// create makes the topic where the controller places it, and returns it once it has settled.
func (l *lab) create(partitions int32, replicas int16) []partitionState {
	l.t.Helper()
	request := rawclient.CreateTopic(topic, partitions, nil)
	request.Topics[0].ReplicationFactor = replicas
	return l.createAs(request)
}

// createOn makes the topic with one partition, led by the first of the brokers.
func (l *lab) createOn(given settings, brokers ...int32) {
	l.t.Helper()
	request := rawclient.CreateTopic(topic, -1, given)
	request.Topics[0].ReplicationFactor = -1
	request.Topics[0].ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: brokers}}
	l.createAs(request)
	l.awaitPreferred()
}

func (l *lab) createAs(request *kmsg.CreateTopicsRequest) []partitionState {
	l.t.Helper()
	l.awaitBrokers()
	if created := mustAsk[*kmsg.CreateTopicsResponse](l, l.present()[0], request).Topics[0]; created.ErrorCode != 0 {
		l.t.Fatalf("create the topic: %v: %s", kerr.ErrorForCode(created.ErrorCode), *cmp.Or(created.ErrorMessage, new("")))
	}
	return l.awaitSettled()
}

// awaitBrokers returns the controller, once each present broker lists just the
// present ones, at their addresses, and names the same controller.
func (l *lab) awaitBrokers() (controller int) {
	l.t.Helper()
	l.await("the brokers to see each other", func() error {
		for i, id := range l.present() {
			request := rawclient.Metadata()
			request.Topics = []kmsg.MetadataRequestTopic{}
			metadata, err := ask[*kmsg.MetadataResponse](l, id, request)
			if err != nil {
				return err
			}
			var listed []string
			for _, broker := range metadata.Brokers {
				listed = append(listed, fmt.Sprintf("%s:%d", broker.Host, broker.Port))
			}
			if i == 0 {
				controller = int(metadata.ControllerID)
			}
			if !slices.Equal(listed, l.bootstrap()) || int(metadata.ControllerID) != controller || !slices.Contains(l.present(), controller) {
				return fmt.Errorf("broker %d lists %v with controller %d, and %v are running", id, listed, metadata.ControllerID, l.bootstrap())
			}
		}
		return nil
	})
	return controller
}

// describe returns the topic's partitions as one broker tells them.
func (l *lab) describe(id int) ([]partitionState, error) {
	metadata, err := ask[*kmsg.MetadataResponse](l, id, rawclient.Metadata(topic))
	if err != nil {
		return nil, err
	}
	return metadata.Topics[0].Partitions, kerr.ErrorForCode(metadata.Topics[0].ErrorCode)
}

// awaitPartitions returns the partitions once all present brokers agree on them,
// each has a present leader, and each is as wanted.
func (l *lab) awaitPartitions(what string, wanted func(partitionState) bool) (agreed []partitionState) {
	l.t.Helper()
	same := func(a, b partitionState) bool {
		return a.Leader == b.Leader && a.LeaderEpoch == b.LeaderEpoch && slices.Equal(a.Replicas, b.Replicas) && slices.Equal(a.ISR, b.ISR)
	}
	l.await(what, func() error {
		present := l.present()
		for i, id := range present {
			partitions, err := l.describe(id)
			if err != nil {
				return err
			}
			for _, p := range partitions {
				if !slices.Contains(present, int(p.Leader)) || !wanted(p) {
					return fmt.Errorf("broker %d says that partition %d has leader %d, replicas %v and ISR %v", id, p.Partition, p.Leader, p.Replicas, p.ISR)
				}
			}
			if i > 0 && !slices.EqualFunc(agreed, partitions, same) {
				return fmt.Errorf("brokers %d and %d disagree", present[i-1], id)
			}
			agreed = partitions
		}
		return nil
	})
	return agreed
}

// awaitSettled waits for every present replica to be in sync.
func (l *lab) awaitSettled() []partitionState {
	l.t.Helper()
	return l.awaitPartitions("leaders and in-sync replicas", func(p partitionState) bool {
		return !slices.ContainsFunc(p.Replicas, func(id int32) bool { return !l.absent[int(id)] && !slices.Contains(p.ISR, id) })
	})
}

// leader returns the broker that leads the first partition.
func (l *lab) leader() int {
	l.t.Helper()
	return int(l.awaitSettled()[0].Leader)
}

// elect asks for every preferred leader, and returns the results by topic.
func (l *lab) elect() []kmsg.ElectLeadersResponseTopic {
	request := kmsg.NewPtrElectLeadersRequest()
	request.Version = 2
	return mustAsk[*kmsg.ElectLeadersResponse](l, l.present()[0], request).Topics
}

func ledByPreferred(p partitionState) bool { return p.Leader == p.Replicas[0] }

// awaitPreferred has the preferred replicas lead, which they can once they have caught up.
func (l *lab) awaitPreferred() {
	l.t.Helper()
	l.await("the preferred leaders", func() error {
		l.elect()
		for _, p := range l.awaitSettled() {
			if !ledByPreferred(p) {
				return fmt.Errorf("partition %d has leader %d and replicas %v", p.Partition, p.Leader, p.Replicas)
			}
		}
		return nil
	})
}

// oneRecord returns a batch without a producer id.
func oneRecord() kmsg.RecordBatch { return batchtest.New(time.Now().UnixMilli(), []byte("record")) }

// produce sends a batch for the first partition to one broker, once.
func (l *lab) produce(id int, acks int16, batch kmsg.RecordBatch) (offset int64, err error) {
	return produced(ask[*kmsg.ProduceResponse](l, id, firstPartition.Produce(acks, batchtest.Encode(batch))))
}

func produced(response *kmsg.ProduceResponse, err error) (offset int64, _ error) {
	if err != nil {
		return -1, err
	}
	result := response.Topics[0].Partitions[0]
	return result.BaseOffset, kerr.ErrorForCode(result.ErrorCode)
}
