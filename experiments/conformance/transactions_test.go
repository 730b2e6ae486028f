package conformance

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

func TestReadCommittedStopsAtAnOpenTransactionAndLeavesOutAbortedOnes(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, speaks protocol) {
		c := start(t, nil).connect(t)
		p, x, y := c.newTopic(1, nil), c.newTransactor(speaks), c.newTransactor(speaks)
		c.append(p, batchAt(recent-10, "plain"))
		x.write(p, "x1")
		y.write(p, "y1")
		x.write(p, "x2")
		y.end(aborts)
		y.write(p, "y2")
		y.end(commits)

		result := c.fetch(committedOnly(p.Fetch(0)))
		equal(t, "watermark and stable offset", []int64{result.HighWatermark, result.LastStableOffset, c.lastStable(p)}, []int64{7, 1, 1})
		c.wantCommitted(p, "plain")
		byTime := p.ListOffsets(recent)
		equal(t, "offset by time", c.listOffsets(byTime).Offset, 1)
		byTime.IsolationLevel = 1
		equal(t, "offset by time under read_committed", c.listOffsets(byTime).Offset, -1)

		x.end(commits)
		c.wantCommitted(p, "plain", "x1", "x2", "y2")
		equal(t, "aborted list past the abort", len(c.fetch(committedOnly(p.Fetch(5))).AbortedTransactions), 0)
		equal(t, "aborted list under read_uncommitted", c.fetch(p.Fetch(0)).AbortedTransactions, nil)
	})
}

func TestALongPollAndASessionHearOfTheStableOffset(t *testing.T) {
	b, c := connectToNew(t)
	p, x, consumer := c.newTopic(1, nil), c.newTransactor(bumpsEpoch), b.connect(t)
	x.write(p, "a")
	request := committedOnly(p.Fetch(0))
	request.SessionEpoch = 0
	session := call[*kmsg.FetchResponse](consumer, request).SessionID
	request = committedOnly(longPoll(p, 0, 1))
	request.SessionID, request.SessionEpoch, request.Topics = session, 1, nil
	check(t, consumer.Send(request))
	x.write(p, "b")
	consumer.wantSilence("a long poll behind an open transaction")
	x.end(commits)
	result := receive[*kmsg.FetchResponse](consumer, request).Topics[0].Partitions[0]
	equal(t, "stable offset, with records", []bool{result.LastStableOffset == 3, len(result.RecordBatches) > 0}, []bool{true, true})
}

func TestAStrayBatchOpensNoTransaction(t *testing.T) {
	_, c := connectToNew(t)
	p, x := c.newTopic(1, nil), c.newTransactor(keepsEpoch)
	first := x.nextBatch(p, "a")
	wantCode(t, "before the partition is added", x.send(first), kerr.InvalidTxnState)
	wantCode(t, "the same in version 11", x.send(at(11, first)), kerr.TransactionAbortable)
	wantCode(t, "AddPartitionsToTxn", x.add(3, p), nil)
	wantCode(t, "once it is added", x.send(first), nil)
	c.wantRefused("a plain batch within the transaction", p, x.batch(1, "b"), kerr.InvalidTxnState)
	late := x.nextBatch(p, "late")
	x.end(aborts)
	wantCode(t, "after the abort", x.send(late), kerr.InvalidTxnState)
	late.TransactionID = nil
	wantCode(t, "with no transactional id", x.send(late), kerr.TransactionalIDAuthorizationFailed)
	late.TransactionID = new(newName())
	if code := x.send(late); foreignBroker == "" {
		wantCode(t, "with an unknown one", code, kerr.InvalidProducerIDMapping)
	}

	y := c.newTransactor(bumpsEpoch)
	late = y.nextBatch(p, "late")
	y.end(aborts)
	wantCode(t, "after an abort that came first", y.send(late), kerr.InvalidProducerEpoch)

	forged := recordsAt(recent, "marker")
	forged.Attributes, forged.ProducerID, forged.ProducerEpoch, forged.FirstSequence = 0x30, y.id, y.producer.epoch, 0
	late.TransactionID, late.Topics[0].Partitions[0].Records = &y.name, batchtest.Encode(forged)
	wantCode(t, "a client's control batch", y.send(late), kerr.InvalidRecord)
	equal(t, "end and stable offset", []int64{c.offset(p, rawclient.Latest), c.lastStable(p)}, []int64{2, 2})
}

func TestPipelinedBatchesKeepTheirOrderBehindTheFirstOnesPermit(t *testing.T) {
	millraceOnly(t)
	_, c := connectToNew(t)
	p, x := c.newTopic(1, nil), c.newTransactor(bumpsEpoch)
	var want []string
	for transaction := range 10 {
		var requests []kmsg.Request
		for i := range 5 {
			want = append(want, fmt.Sprint(transaction, ".", i))
			requests = append(requests, x.nextBatch(p, want[len(want)-1]))
		}
		check(t, c.Send(requests...))
		for _, request := range requests {
			wantCode(t, "Produce", receive[*kmsg.ProduceResponse](c, request).Topics[0].Partitions[0].ErrorCode, nil)
		}
		x.end(commits)
	}
	c.wantCommitted(p, want...)
}

// This is KAFKA-17754.
func TestADelayedEndTxnTearsTheNextTransactionOnlyOfAClientThatKeepsItsEpoch(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, speaks protocol) {
		c := start(t, nil).connect(t)
		p, x := c.newTopic(1, nil), c.newTransactor(speaks)
		x.write(p, "first")
		delayed := x.endRequest(commits)
		x.end(commits)
		x.write(p, "half of the second")
		code := call[*kmsg.EndTxnResponse](c, delayed).ErrorCode
		if speaks == keepsEpoch {
			x.awaitState("CompleteCommit")
			c.wantCommitted(p, "first", "half of the second")
			return
		}
		wantCode(t, "the delayed request", code, kerr.ProducerFenced)
		x.end(aborts)
		c.wantCommitted(p, "first")
	})
}

func TestASuccessorFencesItsPredecessorAndAbortsItsTransaction(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, speaks protocol) {
		c := start(t, nil).connect(t)
		p, zombie, m := c.newTopic(1, nil), c.newTransactor(speaks), c.outsider()
		zombie.write(p, "zombie")
		wantCode(t, "AddOffsetsToTxn", zombie.addGroup(3, m.group), nil)
		wantCode(t, "TxnOffsetCommit", zombie.commitOffset(speaks.offsetCommit, m.group, p, 5), nil)
		next := zombie.successor()
		next.write(p, "successor")
		wantCode(t, "its batch", zombie.send(zombie.nextBatch(p, "more")), kerr.InvalidProducerEpoch)
		wantCode(t, "its offsets", zombie.commitOffset(speaks.offsetCommit, m.group, p, 6), kerr.InvalidProducerEpoch)
		wantCode(t, "its commit", zombie.decide(commits), kerr.ProducerFenced)
		if foreignBroker == "" {
			wantCode(t, "its try at a new epoch", zombie.initialise(), kerr.ProducerFenced)
		}
		next.end(commits)
		c.wantCommitted(p, "successor")
		equal(t, "committed offset", m.committed(7, p), -1)
	})
}

func TestATransactionTimesOutAndItsIDExpires(t *testing.T) {
	t.Parallel()
	c := start(t, settings{"transaction.abort.timed.out.transaction.cleanup.interval.ms": "10", "transaction.max.timeout.ms": "60000"}).connect(t)
	p, x := c.newTopic(1, nil), c.newTransactor(bumpsEpoch)
	for _, x.timeoutMillis = range []int32{0, 60_001} {
		wantCode(t, "a timeout out of range", x.initialise(), kerr.InvalidTransactionTimeout)
	}
	x.timeoutMillis = 1
	wantCode(t, "InitProducerId", x.initialise(), nil)
	wantCode(t, "AddPartitionsToTxn", x.add(3, p), nil)
	x.awaitState("CompleteAbort")
	wantCode(t, "a batch", x.send(x.nextBatch(p, "late")), kerr.InvalidProducerEpoch)
	wantCode(t, "a commit", x.decide(commits), kerr.InvalidTxnState)
	x.timeoutMillis = 60_000
	wantCode(t, "going on", x.initialise(), nil)
	x.write(p, "in time")
	x.end(commits)
	c.wantCommitted(p, "in time")

	c = start(t, settings{"transaction.remove.expired.transaction.cleanup.interval.ms": "10", "transactional.id.expiration.ms": "1"}).connect(t)
	x = c.newTransactor(bumpsEpoch)
	eventually(t, "the id expires", func() bool { return x.described().ErrorCode == kerr.TransactionalIDNotFound.Code })
	wantCode(t, "an expired id", x.decide(aborts), kerr.InvalidProducerIDMapping)
}

func TestATransactionCompletesWithoutATopicThatWasDeleted(t *testing.T) {
	millraceOnly(t)
	_, c := connectToNew(t)
	kept, doomed, x := c.newTopic(1, nil), c.newTopic(1, nil), c.newTransactor(bumpsEpoch)
	x.write(kept, "kept")
	x.write(doomed, "doomed")
	call[*kmsg.DeleteTopicsResponse](c, rawclient.DeleteTopic(doomed.Topic))
	c.namedTopic(doomed.Topic, 1, nil)
	x.end(commits)
	c.wantCommitted(kept, "kept")
	equal(t, "end of the topic that took the name", c.offset(doomed, rawclient.Latest), 0)
}

func TestAnOperatorCanAbortButNotCommit(t *testing.T) {
	millraceOnly(t)
	_, c := connectToNew(t)
	p, x, m := c.newTopic(1, nil), c.newTransactor(bumpsEpoch), c.outsider()
	x.write(p, "a")
	wantCode(t, "TxnOffsetCommit", x.commitOffset(5, m.group, p, 1), nil)
	wantCode(t, "a commit", c.forceMarker(1, p, x.producer, 0, commits), kerr.InvalidRequest)
	wantCode(t, "an abort", c.forceMarker(1, p, x.producer, 5, aborts), nil)
	wantCode(t, "an older coordinator epoch", c.forceMarker(1, p, x.producer, 4, aborts), kerr.TransactionCoordinatorFenced)
	equal(t, "stable offset", c.lastStable(p), 2)

	held := x.described().Topics[1]
	shard := partition{Topic: held.Topic, Index: held.Partitions[0]}
	wantCode(t, "an abort of the offsets", c.forceMarker(1, shard, x.producer, c.producersOf(shard)[0].CoordinatorEpoch, aborts), nil)
	equal(t, "producers with offsets", len(c.producersOf(shard)), 0)
}

func TestTransactionalRecordsWaitForTheFlushEvenUnderWriteCaching(t *testing.T) {
	t.Parallel()
	b, d := startSimulated(t, nil)
	c := b.connect(t)
	p, x := c.newTopic(1, settings{"write.caching": "true"}), c.newTransactor(bumpsEpoch)
	gate := hold(t, d, onSegments(p, simdisk.Flush))
	c.append(p, batchOf("plain"))
	request := x.nextBatch(p, "a")
	request.Acks = 1
	check(t, c.Send(request))
	eventually(t, "the batch is written", func() bool { return b.metric(unflushedBytes) > float64(len(batchOf("plain"))) })
	c.wantSilence("a transactional batch")
	gate.Open()
	wantCode(t, "Produce", receive[*kmsg.ProduceResponse](c, request).Topics[0].Partitions[0].ErrorCode, nil)
}

func TestADecidedTransactionCompletesAfterAPowerLossBeforeItsMarkers(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, speaks protocol) {
		b, d := startSimulated(t, nil)
		c := b.connect(t)
		marked, unmarked := c.newTopic(1, nil), c.newTopic(1, settings{"write.caching": "true"})
		x, open, m := c.newTransactor(speaks), c.newTransactor(speaks), c.outsider()
		var want []string
		for round, commit := range []bool{commits, aborts, commits} {
			value := fmt.Sprint(round)
			x.write(marked, value)
			x.write(unmarked, value)
			wantCode(t, "AddOffsetsToTxn", x.addGroup(3, m.group), nil)
			wantCode(t, "TxnOffsetCommit", x.commitOffset(speaks.offsetCommit, m.group, marked, int64(round)), nil)
			gate := hold(t, d, onSegments(unmarked, simdisk.Flush))
			wantCode(t, "EndTxn", x.decide(commit), nil)
			await(t, "the marker's flush starts", gate.Reached())
			equal(t, "state", x.described().State[:7], "Prepare")
			if commit {
				want = append(want, value)
			}
			if round == 2 {
				open.write(marked, "open")
			}

			d = d.PowerLoss(rand.New(rand.NewPCG(uint64(round), 0)))
			gate.Open()
			b = startOn(t, d, b.config)
			c = b.connect(t)
			x.client, open.client, m.client = c, c, c
			x.awaitState(map[bool]string{commits: "CompleteCommit", aborts: "CompleteAbort"}[commit])
			equal(t, "one marker for each transaction", c.offset(unmarked, rawclient.Latest), int64(2*round+2))
			c.wantCommitted(marked, want...)
			c.wantCommitted(unmarked, want...)
			equal(t, "committed offset", fmt.Sprint(m.committed(7, marked)), want[len(want)-1])
		}
		open.end(commits)
		c.wantCommitted(marked, append(want, "open")...)
	})
}

func TestTransactionsThatHoldOffsetsDifferInTheirStartOffsets(t *testing.T) {
	millraceOnly(t)
	_, c := connectToNew(t)
	p, x, y, m := c.newTopic(1, nil), c.newTransactor(bumpsEpoch), c.newTransactor(bumpsEpoch), c.outsider()
	wantCode(t, "TxnOffsetCommit", x.commitOffset(5, m.group, p, 1), nil)
	wantCode(t, "another's", y.commitOffset(5, m.group, p, 2), nil)
	held := x.described().Topics[0]
	holders := c.producersOf(partition{Topic: held.Topic, Index: held.Partitions[0]})
	equal(t, "start offsets", []int64{holders[0].CurrentTxnStartOffset, holders[1].CurrentTxnStartOffset}, []int64{x.id, y.id})
}
