package main

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// With either driver franz-go joins the group and polls. Its own commit takes
// about as much CPU as the three brokers together, so where they share cores the
// client driver shows what an application gets, and the raw one the brokers.
const (
	clientDriver = "client"
	rawDriver    = "raw"
)

// commitVersion is the newest that Millrace serves, and so the one franz-go sends.
const commitVersion = 8

func (c *consumer) dialCoordinator(ctx context.Context, admin *kadm.Client) (err error) {
	found := admin.FindGroupCoordinators(ctx, c.group)[c.group]
	if err = found.Err; err == nil {
		c.coordinator, err = rawclient.Dial(net.JoinHostPort(found.Host, strconv.Itoa(int(found.Port))))
	}
	if err != nil {
		return fmt.Errorf("reach the coordinator of %s: %w", c.group, err)
	}
	return nil
}

// commit returns once the coordinator has acknowledged the offset after a record.
func (c *consumer) commit(ctx context.Context, record *kgo.Record) error {
	if c.coordinator == nil {
		return c.client.CommitRecords(ctx, record)
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Version, request.Group = commitVersion, c.group
	request.MemberID, request.Generation = c.client.GroupMetadata()
	request.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
		{Partition: record.Partition, Offset: record.Offset + 1, LeaderEpoch: record.LeaderEpoch, Metadata: &request.MemberID},
	}}}
	response, err := rawclient.Call[*kmsg.OffsetCommitResponse](c.coordinator, request)
	if err != nil {
		return err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return fmt.Errorf("one offset was answered with %+v", response.Topics)
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}
