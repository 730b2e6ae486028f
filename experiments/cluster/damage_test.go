package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

const acksAll = -1

func (l *lab) firstSegment(id int) string {
	return filepath.Join(l.launches[id].DataDir, topic+"-0", "00000000000000000000.log")
}

// flip damages a stopped or running broker's first segment, in the value of its last record.
func (l *lab) flip(id int) {
	path := l.firstSegment(id)
	content, err := os.ReadFile(path)
	must(l.t, err)
	content[len(content)-3] ^= 1
	must(l.t, os.WriteFile(path, content, 0o600))
}

func (l *lab) wipe(id int) {
	l.kill(id)
	must(l.t, os.RemoveAll(l.launches[id].DataDir))
}

func (l *lab) awaitLoss(id int) {
	l.awaitTrue("the loss to be logged", func() bool { return strings.Contains(l.log(id), "lost data") })
}

func (l *lab) electUncleanly(via int) {
	request := &kmsg.ElectLeadersRequest{Version: 2, ElectionType: 1, TimeoutMillis: 5000, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: []int32{0}}}}
	l.await("an unclean election", func() error {
		return kerr.ErrorForCode(mustAsk[*kmsg.ElectLeadersResponse](l, via, request).Topics[0].Partitions[0].ErrorCode)
	})
}

func TestOneOfTwoReplicasIsRebuiltFromTheOther(t *testing.T) {
	for name, harm := range map[string]func(*lab){
		"wiped":   func(l *lab) { l.wipe(1) },
		"damaged": func(l *lab) { l.stop(1); l.flip(1) },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, 3, fixedLeaders).startAll()
			l.createOn(nil, 1, 2)
			d := l.newLoad(1)
			d.write(100)
			harm(l)
			l.start(1)
			l.awaitSameLogs()
			l.lead(1, 2)
			d.audit()
		})
	}
}

func TestAReplicaStillCopyingNeitherCountsNorTakesOverByItself(t *testing.T) {
	l := newLab(t, 3, settings{"auto.leader.rebalance.enable": "false", "leader.replication.throttled.rate": "1"}).startAll()
	l.createOn(settings{"min.insync.replicas": "2"}, 1, 2)
	l.newLoad(1).write(15_000) // More than the throttle's first burst.
	l.wipe(2)
	l.awaitBrokers()
	l.start(2)
	l.awaitTrue("the copy to begin", func() bool { return len(l.stored(2, 0)) > 0 })
	if _, err := l.produce(1, acksAll, oneRecord()); !errors.Is(err, kerr.NotEnoughReplicas) {
		t.Errorf("with one whole replica of two, acks=all gave %v", err)
	}
	l.wipe(1)
	l.awaitBrokers()
	l.start(1)
	l.expectMetadataWrite()
	// This would be told that no election is needed if one had been held.
	l.electUncleanly(3)
}

func TestAnUncleanElectionPrefersAWholeReplica(t *testing.T) {
	l := newLab(t, 3, fixedLeaders).startAll()
	l.createOn(nil, 1, 2, 3)
	d := l.newLoad(1)
	d.write(100)
	l.awaitSameLogs()
	l.kill(1, 2, 3)
	l.flip(1)
	l.flip(2)
	l.start(1, 2, 3)
	l.awaitLoss(1)
	l.awaitLoss(2)
	l.electUncleanly(1)
	l.awaitSameLogs()
	d.audit()
}

func TestAFlippedBitInTheNewestBatchCannotElectAReplicaThatLacksIt(t *testing.T) {
	l := newLab(t, 3, fixedLeaders).startAll()
	l.createOn(nil, 1, 2, 3)
	l.kill(3)
	d := l.newLoad(1)
	d.write(1)
	l.kill(1, 2)
	l.flip(2)
	l.start(2, 3)
	l.awaitLoss(2)
	l.start(1)
	l.awaitSameLogs()
	d.audit()
}

// Such a replica remembers voters that are gone, and must not wait for them.
func TestAReplicaThatMissedAMoveAndIsDamagedIsRebuilt(t *testing.T) {
	l := newLab(t, 4, fixedLeaders).startAll()
	l.createOn(nil, 1, 2, 3, 4)
	d := l.newLoad(1)
	d.write(100)
	l.awaitSameLogs()
	l.stop(3)
	must(t, l.reassign(1, 1, 2, 3))
	l.awaitReplicas(1, 2, 3)
	l.flip(3)
	l.start(3)
	l.awaitLoss(3)
	l.awaitSameLogs()
	l.lead(3, 1, 2)
	d.audit()
}

func TestASegmentCutShortUnderItsLeaderIsRebuilt(t *testing.T) {
	l := newLab(t, 3, fixedLeaders).startAll()
	l.createOn(nil, 1, 2, 3)
	d := l.newLoad(1)
	d.write(1) // Its header stays, so only the sending can find that its end is gone.
	l.awaitSameLogs()
	must(t, os.Truncate(l.firstSegment(1), int64(len(l.stored(1, 0))-1)))
	ctx, cancel := context.WithTimeout(t.Context(), rawclient.Patience)
	defer cancel()
	consumer := l.client(kgo.ConsumeTopics(topic))
	for consumer.PollRecords(ctx, 1).NumRecords() == 0 {
		must(t, ctx.Err())
	}
	l.awaitLoss(1)
	l.awaitSameLogs()
	d.audit()
}

func TestAnEmptyFolderTakesThePlaceOfALastCopyOnlyAtTheOperatorsWord(t *testing.T) {
	l := newLab(t, 3, nil).startAll()
	l.createOn(nil, 3)
	d := l.newLoad(1)
	d.write(10)
	l.stop(3)
	l.awaitBrokers()
	launch := l.launches[3]
	right, wrong := launch.DataDir, t.TempDir()
	launch.DataDir = wrong
	l.spawn(3)
	if err := l.brokers[3].AwaitReady(t.Context()); err == nil || !strings.Contains(err.Error(), "only copy of "+topic+"-0") {
		t.Fatalf("a start on the wrong folder gave %v", err)
	}
	launch.DataDir = right
	l.start(3)
	epoch := l.awaitSettled()[0].LeaderEpoch
	d.audit()

	l.stop(3)
	l.awaitBrokers()
	launch.DataDir, launch.Settings = wrong, settings{"discard.last.copies": "true"}
	l.start(3)
	l.electUncleanly(1)
	if now := l.awaitSettled()[0].LeaderEpoch; now <= epoch {
		t.Errorf("the leader epoch went from %d to %d", epoch, now)
	}
	if offset, err := l.produce(3, acksAll, oneRecord()); offset != 0 || err != nil {
		t.Errorf("the partition went on at offset %d: %v", offset, err)
	}
}
