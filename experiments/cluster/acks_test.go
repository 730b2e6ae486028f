package main

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

func TestWithOneFollowerPausedEveryAcksIsAnswered(t *testing.T) {
	l := newLab(t, 3, fixedLeaders).startAll()
	l.createOn(nil, 1, 2, 3)
	l.pause(3)
	writeBoth := func() {
		for _, acks := range []int16{1, rawclient.AcksAll} {
			if _, err := l.produce(1, acks, oneRecord()); err != nil {
				t.Fatalf("acks=%d: %v", acks, err)
			}
		}
	}
	writeBoth()
	l.awaitBrokers() // The others have now given the paused one up.
	writeBoth()
	if lag := l.metric(1, "millrace_max_follower_lag_records"); lag != 4 {
		t.Errorf("the paused follower lacks 4 records, and its lag is %d", lag)
	}
	l.resume(3)
	l.awaitSameLogs()
	l.awaitTrue("the lag to go", func() bool { return l.metric(1, "millrace_max_follower_lag_records") == 0 })
}

func TestWithBothFollowersPausedOnlyAcksOneIsAnswered(t *testing.T) {
	for _, caching := range []string{"false", "true"} {
		t.Run("write.caching="+caching, func(t *testing.T) {
			l := newLab(t, 3, fixedLeaders).startAll()
			l.createOn(settings{"write.caching": caching}, 1, 2, 3)
			l.pause(2, 3)
			if _, err := l.produce(1, 1, oneRecord()); err != nil {
				t.Fatalf("acks=1: %v", err)
			}
			fetched := mustAsk[*kmsg.FetchResponse](l, 1, firstPartition.Fetch(0)).Topics[0].Partitions[0]
			if len(fetched.RecordBatches) > 0 {
				t.Error("a consumer sees a record that only the leader has")
			}
			// The answer comes when the leader steps down.
			for _, acks := range []int16{rawclient.AcksAll, 1} {
				if _, err := l.produce(1, acks, oneRecord()); !errors.Is(err, kerr.NotLeaderForPartition) {
					t.Fatalf("acks=%d got %v", acks, err)
				}
			}
			l.resume(2, 3)
			l.firstWrite()
			l.awaitSameLogs()
		})
	}
}

func TestBelowMinInSyncReplicasAcksAllIsRefused(t *testing.T) {
	l := newLab(t, 3, settings{"replica.lag.time.max.ms": "1000", "auto.leader.rebalance.enable": "false"}).startAll()
	l.createOn(settings{"min.insync.replicas": "3"}, 1, 2, 3)
	l.firstWrite()
	l.kill(3)
	// Two replicas are a majority, but this topic waits for three.
	if _, err := l.produce(1, rawclient.AcksAll, oneRecord()); !errors.Is(err, kerr.NotEnoughReplicasAfterAppend) && !errors.Is(err, kerr.NotEnoughReplicas) {
		t.Fatalf("with a replica just killed, acks=all got %v", err)
	}
	l.awaitPartitions("the ISR to shrink", func(p partitionState) bool { return slices.Equal(p.ISR, []int32{1, 2}) })
	if _, err := l.produce(1, rawclient.AcksAll, oneRecord()); !errors.Is(err, kerr.NotEnoughReplicas) {
		t.Errorf("with two in sync, acks=all got %v", err)
	}
	if _, err := l.produce(1, 1, oneRecord()); err != nil {
		t.Errorf("with two in sync, acks=1 got %v", err)
	}
	l.start(3)
	l.firstWrite()
	l.awaitSameLogs()
}

func TestIdempotenceHoldsAcrossChangesOfLeader(t *testing.T) {
	l := newLab(t, 3, fixedLeaders).startAll()
	l.createOn(nil, 1, 2, 3)
	producer := mustAsk[*kmsg.InitProducerIDResponse](l, 1, rawclient.InitProducerID())
	must(t, kerr.ErrorForCode(producer.ErrorCode))
	expect := func(sequence int32, want error) {
		t.Helper()
		batch := batchtest.New(0, []byte("once"))
		batch.ProducerID, batch.ProducerEpoch, batch.FirstSequence = producer.ProducerID, producer.ProducerEpoch, sequence
		// Each batch is one record, so its offset is its sequence.
		if offset, err := l.produce(l.leader(), rawclient.AcksAll, batch); !errors.Is(err, want) || err == nil && offset != int64(sequence) {
			t.Fatalf("sequence %d got offset %d and %v, want %v", sequence, offset, err, want)
		}
	}
	expect(0, nil)
	expect(1, nil)

	l.kill(1)
	expect(1, nil)
	expect(0, nil)
	expect(3, kerr.OutOfOrderSequenceNumber)
	expect(2, nil)

	l.start(1)
	l.awaitPreferred()
	expect(2, nil)
	expect(3, nil)
	if log, err := l.readLog(l.awaitSettled()[0]); err != nil || len(log.Records) != 4 {
		t.Errorf("the log holds %d records, want 4: %v", len(log.Records), err)
	}
}
