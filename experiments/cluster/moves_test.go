package main

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// shuffle asks for each partition to move to three of four brokers, and returns which.
func (l *lab) shuffle(rng *rand.Rand, partitions int32) (wanted [][]int32) {
	l.t.Helper()
	moves := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: topic}
	for partition := range partitions {
		brokers := []int32{1, 2, 3, 4}
		rng.Shuffle(len(brokers), func(i, j int) { brokers[i], brokers[j] = brokers[j], brokers[i] })
		wanted = append(wanted, brokers[:3])
		moves.Partitions = append(moves.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: partition, Replicas: brokers[:3]})
	}
	request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	request.Topics = append(request.Topics, moves)
	l.await("the moves to be accepted", func() error {
		response := mustAsk[*kmsg.AlterPartitionAssignmentsResponse](l, 4, request)
		if response.ErrorCode != 0 {
			return kerr.ErrorForCode(response.ErrorCode)
		}
		return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	})
	return wanted
}

// With so many moves at once, a kill finds some at every step.
func TestManyMovesOutliveAKillAtAnyStep(t *testing.T) {
	const partitions, rounds = 40, 4
	l := newLab(t, 4, nil).startAll()
	l.create(partitions, 3)
	d := l.newLoad(partitions)
	rng := rand.New(rand.NewPCG(1, 2))
	for round := range rounds {
		d.write(5 * partitions)
		victim := l.awaitBrokers()
		wanted := l.shuffle(rng, partitions)
		l.awaitTrue("some of the moves to end", func() bool { return len(l.moves(victim)) < partitions*(round+2)/(2*rounds) })
		l.kill(victim)
		l.start(victim)
		l.awaitPartitions("the moves", func(p partitionState) bool { return slices.Equal(p.Replicas, wanted[p.Partition]) })
	}
	l.awaitSameLogs()
	d.audit()
}
