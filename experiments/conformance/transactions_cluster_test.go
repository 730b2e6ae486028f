package conformance

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
	"github.com/millrace/millrace/experiments/target"
)

// startThree returns a cluster on simulated disks. A broker's id is its place.
func startThree(t *testing.T) []*broker {
	return startThreeWith(t, configFor("/data", settings{
		"offsets.topic.num.partitions": "1", "group.initial.rebalance.delay.ms": "0", "auto.leader.rebalance.enable": "false",
	}))
}

func startThreeWith(t *testing.T, config millrace.Config) []*broker {
	millraceOnly(t)
	var ports target.Ports
	t.Cleanup(ports.Release)
	voters, brokers, errs := map[int]string{}, make([]*broker, 3), make([]error, 3)
	for id := range brokers {
		voters[id], errs[id] = ports.Reserve()
	}
	check(t, errors.Join(errs...))
	var starting sync.WaitGroup
	for id := range brokers {
		b := &broker{t: t, files: simdisk.New(), config: config}
		b.config.NodeID, b.config.PeerListen, b.config.Voters, brokers[id] = id, voters[id], voters, b
		starting.Go(func() {
			if b.Broker, errs[id] = millrace.Start(disk.WithFS(patiently(t), b.files), b.config); errs[id] == nil {
				b.address = b.Addr()
				t.Cleanup(func() { _ = b.Close() })
			}
		})
	}
	starting.Wait()
	check(t, errors.Join(errs...))
	return brokers
}

// topicOn returns the first partition of a new topic that has one for each list of brokers.
func (c client) topicOn(replicas ...[]int32) partition {
	c.t.Helper()
	request := rawclient.CreateTopic(newName(), -1, nil)
	topic := &request.Topics[0]
	topic.ReplicationFactor, request.TimeoutMillis = -1, int32(rawclient.Patience.Milliseconds())
	for i, brokers := range replicas {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: brokers})
	}
	check(c.t, kerr.ErrorForCode(c.createTopics(request).ErrorCode))
	return partition{Topic: topic.Topic}
}

// leaderOf returns a connection to the one of some brokers that leads a partition.
func leaderOf(t *testing.T, p partition, among ...*broker) (leader client) {
	t.Helper()
	var clients []client
	for _, b := range among {
		clients = append(clients, b.connect(t))
	}
	eventually(t, "the partition has a leader", func() bool {
		return slices.ContainsFunc(clients, func(c client) bool {
			_, err := c.Offset(p, rawclient.Latest)
			leader = c
			return err == nil
		})
	})
	return leader
}

func TestAnotherCoordinatorCompletesWhatALostOneDecided(t *testing.T) {
	t.Parallel()
	brokers := startThree(t)
	x := brokers[0].connect(t).stranger(bumpsEpoch)
	first := x.coordinator().NodeID
	second, third := (first+1)%3, (first+2)%3
	x.client = brokers[first].connect(t)
	eventually(t, "the producer has an id", func() bool { return x.initialise() == 0 })
	replicated, alone := x.topicOn([]int32{first, second, third}), x.topicOn([]int32{third})
	write := func(p partition, value string, among ...*broker) {
		request := x.nextBatch(p, value)
		eventually(t, "the batch is taken", func() bool { return leaderOf(t, p, among...).produce(request).ErrorCode == 0 })
	}
	write(replicated, "aborted", brokers...)
	x.end(aborts)
	write(replicated, "committed", brokers...)
	write(alone, "committed", brokers[third])

	check(t, brokers[third].Close())
	wantCode(t, "EndTxn", x.decide(commits), nil)
	equal(t, "state while a partition is away", x.described().State, "PrepareCommit")
	check(t, brokers[first].Close())
	brokers[third] = startOn(t, brokers[third].files, brokers[third].config)

	left := []*broker{brokers[second], brokers[third]}
	for p, end := range map[partition]int64{replicated: 4, alone: 2} {
		eventually(t, "the marker has come", func() bool { return leaderOf(t, p, left...).lastStable(p) == end })
		leaderOf(t, p, left...).wantCommitted(p, "committed")
	}
	write(replicated, "next", left...)
}

func TestFranzGoTransformsExactlyOnceOnThreeBrokers(t *testing.T) {
	t.Parallel()
	const records, perTransaction = 60, 7
	b := startThree(t)[0]
	for name, versions := range map[string]*kversion.Versions{"keeps its epoch": kversion.V3_5_0(), "bumps its epoch": kversion.Stable()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, ctx := b.connect(t), patiently(t)
			in, out := c.topicOn([]int32{0, 1, 2}).Topic, c.topicOn([]int32{0, 1, 2}, []int32{1, 2, 0}, []int32{2, 0, 1}).Topic
			var want, got []string
			var input []*kgo.Record
			for i := range records {
				want = append(want, fmt.Sprintf("%02d", i))
				input = append(input, &kgo.Record{Topic: in, Value: []byte(want[i])})
			}
			check(t, b.franzGo(t).ProduceSync(ctx, input...).FirstErr())

			session, err := kgo.NewGroupTransactSession(kgo.SeedBrokers(b.address), kgo.MaxVersions(versions), kgo.TransactionalID(newName()),
				kgo.ConsumerGroup(newName()), kgo.ConsumeTopics(in), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.FetchMaxWait(20*time.Millisecond))
			check(t, err)
			defer session.Close()
			for done, transaction := 0, 0; done < records; transaction++ {
				fetches := session.PollRecords(ctx, perTransaction)
				check(t, cmp.Or(fetches.Err(), session.Begin()))
				var output []*kgo.Record
				fetches.EachRecord(func(r *kgo.Record) { output = append(output, &kgo.Record{Topic: out, Value: r.Value}) })
				check(t, session.ProduceSync(ctx, output...).FirstErr())
				committed, err := session.End(ctx, transaction%3 != 0)
				if check(t, err); committed {
					done += len(output)
				}
			}
			for _, r := range consume(t, b.franzGo(t, kgo.ConsumeTopics(out), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(20*time.Millisecond)), records) {
				got = append(got, string(r.Value))
			}
			equal(t, "output", slices.Sorted(slices.Values(got)), want)
		})
	}
}
