package conformance

import (
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

const (
	commits, aborts    = true, false
	transactionalFlag  = 0x10
	transactionKeyType = 1
)

// protocol is the versions that one generation of clients sends.
type protocol struct{ produce, endTxn, offsetCommit int16 }

var (
	// keepsEpoch adds partitions itself. bumpsEpoch is KIP-890's second version.
	keepsEpoch, bumpsEpoch = protocol{10, 3, 3}, protocol{12, 5, 5}
	bothProtocols          = map[string]protocol{"keeps its epoch": keepsEpoch, "bumps its epoch": bumpsEpoch}
)

// transactor is a transactional producer that sends single requests, on one
// connection that must be to its coordinator.
type transactor struct {
	client
	producer
	protocol
	name          string
	timeoutMillis int32
	sequences     map[partition]int32
}

// stranger returns a transactor that has no producer id yet.
func (c client) stranger(speaks protocol) *transactor {
	c.t.Helper()
	x := &transactor{client: c, producer: producer{-1, -1}, protocol: speaks, name: newName(), timeoutMillis: 60_000}
	eventually(c.t, "there is a coordinator", func() bool { return x.coordinator().ErrorCode == 0 })
	return x
}

func (c client) newTransactor(speaks protocol) *transactor {
	c.t.Helper()
	x := c.stranger(speaks)
	eventually(c.t, "the producer has an id", func() bool { return x.initialise() == 0 })
	return x
}

func (x *transactor) coordinator() *kmsg.FindCoordinatorResponse {
	x.t.Helper()
	return call[*kmsg.FindCoordinatorResponse](x.client, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: x.name, CoordinatorType: transactionKeyType})
}

// successor is another process with the same transactional id.
func (x *transactor) successor() *transactor {
	x.t.Helper()
	next := *x
	next.producer = producer{-1, -1}
	eventually(x.t, "the successor has an id", func() bool { return next.initialise() == 0 })
	return &next
}

func (x *transactor) become(id int64, epoch int16) {
	if next := (producer{id, epoch}); next != x.producer {
		x.producer, x.sequences = next, map[partition]int32{}
	}
}

func (x *transactor) initialise() int16 {
	x.t.Helper()
	response := call[*kmsg.InitProducerIDResponse](x.client, &kmsg.InitProducerIDRequest{
		Version: 4, TransactionalID: &x.name, TransactionTimeoutMillis: x.timeoutMillis, ProducerID: x.id, ProducerEpoch: x.producer.epoch,
	})
	if response.ErrorCode == 0 {
		x.become(response.ProducerID, response.ProducerEpoch)
	}
	return response.ErrorCode
}

// settled repeats a request while the last transaction's markers are being written.
func (x *transactor) settled(request func() int16) (code int16) {
	x.t.Helper()
	eventually(x.t, "the last transaction is complete", func() bool {
		code = request()
		return code != kerr.ConcurrentTransactions.Code && code != kerr.NotEnoughReplicas.Code && code != kerr.CoordinatorLoadInProgress.Code
	})
	return code
}

func (x *transactor) add(version int16, p partition) int16 {
	x.t.Helper()
	return x.settled(func() int16 {
		return call[*kmsg.AddPartitionsToTxnResponse](x.client, &kmsg.AddPartitionsToTxnRequest{
			Version: version, TransactionalID: x.name, ProducerID: x.id, ProducerEpoch: x.producer.epoch,
			Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: p.Topic, Partitions: []int32{p.Index}}},
		}).Topics[0].Partitions[0].ErrorCode
	})
}

func (x *transactor) addGroup(version int16, group string) int16 {
	x.t.Helper()
	return x.settled(func() int16 {
		return call[*kmsg.AddOffsetsToTxnResponse](x.client, &kmsg.AddOffsetsToTxnRequest{
			Version: version, TransactionalID: x.name, ProducerID: x.id, ProducerEpoch: x.producer.epoch, Group: group,
		}).ErrorCode
	})
}

// nextBatch returns a request for the partition's next sequences, and counts them as used.
func (x *transactor) nextBatch(p partition, values ...string) *kmsg.ProduceRequest {
	b := recordsAt(recent, values...)
	b.Attributes, b.ProducerID, b.ProducerEpoch, b.FirstSequence = transactionalFlag, x.id, x.producer.epoch, x.sequences[p]
	x.sequences[p] += int32(len(values))
	request := at(x.protocol.produce, p.Produce(acksAll, batchtest.Encode(b)))
	request.TransactionID = &x.name
	return request
}

func (x *transactor) send(request *kmsg.ProduceRequest) int16 {
	x.t.Helper()
	return x.settled(func() int16 { return x.client.produce(request).ErrorCode })
}

// write puts a batch in the transaction, as the protocol has it.
func (x *transactor) write(p partition, values ...string) {
	x.t.Helper()
	if x.protocol == keepsEpoch {
		check(x.t, kerr.ErrorForCode(x.add(3, p)))
	}
	check(x.t, kerr.ErrorForCode(x.send(x.nextBatch(p, values...))))
}

func (x *transactor) commitOffset(version int16, group string, p partition, offset int64) int16 {
	x.t.Helper()
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID, request.Group, request.ProducerID, request.ProducerEpoch = x.name, group, x.id, x.producer.epoch
	request.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: p.Topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Partition: p.Index, Offset: offset, LeaderEpoch: -1}}}}
	return x.settled(func() int16 {
		return call[*kmsg.TxnOffsetCommitResponse](x.client, at(version, request)).Topics[0].Partitions[0].ErrorCode
	})
}

func (x *transactor) endRequest(commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{Version: x.endTxn, TransactionalID: x.name, ProducerID: x.id, ProducerEpoch: x.producer.epoch, Commit: commit}
}

// decide returns without waiting for the markers.
func (x *transactor) decide(commit bool) int16 {
	x.t.Helper()
	return x.settled(func() int16 {
		response := call[*kmsg.EndTxnResponse](x.client, x.endRequest(commit))
		if response.ErrorCode == 0 && response.Version >= 5 {
			x.become(response.ProducerID, response.ProducerEpoch)
		}
		return response.ErrorCode
	})
}

// end returns once the transaction is complete.
func (x *transactor) end(commit bool) {
	x.t.Helper()
	check(x.t, kerr.ErrorForCode(x.decide(commit)))
	x.awaitState(map[bool]string{commits: "CompleteCommit", aborts: "CompleteAbort"}[commit])
}

func (x *transactor) described() kmsg.DescribeTransactionsResponseTransactionState {
	x.t.Helper()
	return call[*kmsg.DescribeTransactionsResponse](x.client, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.name}}).TransactionStates[0]
}

func (x *transactor) awaitState(state string) {
	x.t.Helper()
	eventually(x.t, "the transaction is in "+state, func() bool { return x.described().State == state })
}

func committedOnly(request *kmsg.FetchRequest) *kmsg.FetchRequest {
	request.IsolationLevel = 1
	return request
}

func (c client) lastStable(p partition) int64 {
	c.t.Helper()
	request := p.ListOffsets(rawclient.Latest)
	request.IsolationLevel = 1
	return c.listOffsets(request).Offset
}

// committedValues reads a partition as a read_committed consumer does, so many bytes at a time.
func (c client) committedValues(p partition, maxBytes int32) (values []string) {
	c.t.Helper()
	for next := c.offset(p, rawclient.Earliest); ; {
		request := committedOnly(p.Fetch(next))
		request.Topics[0].Partitions[0].PartitionMaxBytes = maxBytes
		result := c.fetch(request)
		check(c.t, kerr.ErrorForCode(result.ErrorCode))
		if len(result.RecordBatches) == 0 {
			return values
		}
		var decoded kgo.FetchPartition
		decoded, next = kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: next, IsolationLevel: kgo.ReadCommitted()}, &result, kgo.DefaultDecompressor(), nil)
		check(c.t, decoded.Err)
		for _, record := range decoded.Records {
			values = append(values, string(record.Value))
		}
	}
}

// wantCommitted reads in one piece, and batch by batch, since each needs another part of the aborted list.
func (c client) wantCommitted(p partition, want ...string) {
	c.t.Helper()
	equal(c.t, "committed values", c.committedValues(p, math.MaxInt32), want)
	equal(c.t, "committed values, batch by batch", c.committedValues(p, 1), want)
}

func (c client) producersOf(p partition) []kmsg.DescribeProducersResponseTopicPartitionActiveProducer {
	c.t.Helper()
	result := call[*kmsg.DescribeProducersResponse](c, &kmsg.DescribeProducersRequest{
		Topics: []kmsg.DescribeProducersRequestTopic{{Topic: p.Topic, Partitions: []int32{p.Index}}},
	}).Topics[0].Partitions[0]
	check(c.t, kerr.ErrorForCode(result.ErrorCode))
	return result.ActiveProducers
}

func (c client) forceMarker(version int16, p partition, who producer, coordinatorEpoch int32, commit bool) int16 {
	c.t.Helper()
	return call[*kmsg.WriteTxnMarkersResponse](c, &kmsg.WriteTxnMarkersRequest{Version: version, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: who.id, ProducerEpoch: who.epoch, CoordinatorEpoch: coordinatorEpoch, Committed: commit,
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: p.Topic, Partitions: []int32{p.Index}}},
	}}}).Markers[0].Topics[0].Partitions[0].ErrorCode
}

// inBothProtocols runs a test in parallel for old and for new clients.
func inBothProtocols(t *testing.T, test func(*testing.T, protocol)) {
	t.Parallel()
	for name, speaks := range bothProtocols {
		t.Run(name, func(t *testing.T) { test(t, speaks) })
	}
}

func fencedAt(version, first int16) *kerr.Error {
	if version < first {
		return kerr.InvalidProducerEpoch
	}
	return kerr.ProducerFenced
}

func exerciseAddPartitionsToTxn(c client, p partition, version int16) {
	x := c.newTransactor(keepsEpoch)
	wantCode(c.t, "an unknown partition", x.add(version, partition{Topic: p.Topic, Index: 1}), kerr.UnknownTopicOrPartition)
	other := c.newTopic(1, nil)
	wantCode(c.t, "AddPartitionsToTxn", x.add(version, other), nil)
	equal(c.t, "topic", x.described().Topics[0].Topic, other.Topic)
	x.successor()
	wantCode(c.t, "a fenced producer", x.add(version, other), fencedAt(version, 2))
}

func exerciseAddOffsetsToTxn(c client, _ partition, version int16) {
	x := c.newTransactor(keepsEpoch)
	wantCode(c.t, "AddOffsetsToTxn", x.addGroup(version, "g"), nil)
	equal(c.t, "topic", x.described().Topics[0].Topic, "__consumer_offsets")
	x.successor()
	wantCode(c.t, "a fenced producer", x.addGroup(version, "g"), fencedAt(version, 2))
}

func exerciseTxnOffsetCommit(c client, p partition, version int16) {
	x, m := c.newTransactor(keepsEpoch), c.outsider()
	if version < 5 {
		want := map[bool]*kerr.Error{true: kerr.InvalidTxnState, false: kerr.TransactionAbortable}[version < 4]
		wantCode(c.t, "a group that was not added", x.commitOffset(version, m.group, p, 1), want)
		wantCode(c.t, "AddOffsetsToTxn", x.addGroup(3, m.group), nil)
	}
	wantCode(c.t, "TxnOffsetCommit", x.commitOffset(version, m.group, p, 2), nil)
	equal(c.t, "offset before the commit", m.committed(5, p), -1)
	x.end(commits)
	equal(c.t, "offset after it", m.committed(5, p), 2)
}

func exerciseEndTxn(c client, _ partition, version int16) {
	x, p := c.newTransactor(keepsEpoch), c.newTopic(1, nil)
	x.write(p, "a")
	x.endTxn = version
	x.end(commits)
	equal(c.t, "the epoch was bumped", x.producer.epoch == 1, version >= 5)
	c.wantCommitted(p, "a")
	x.successor()
	wantCode(c.t, "a fenced producer", x.decide(commits), fencedAt(version, 2))
}

func exerciseWriteTxnMarkers(c client, _ partition, version int16) {
	x, p := c.newTransactor(keepsEpoch), c.newTopic(1, nil)
	x.write(p, "a")
	wantCode(c.t, "WriteTxnMarkers", c.forceMarker(version, p, x.producer, 0, aborts), nil)
	eventually(c.t, "the partition is stable", func() bool { return c.lastStable(p) == 2 })
	c.wantCommitted(p)
}

func exerciseDescribeProducers(c client, _ partition, _ int16) {
	x, p := c.newTransactor(keepsEpoch), c.newTopic(1, nil)
	c.append(p, batchOf("plain"))
	x.write(p, "a", "b")
	active := c.producersOf(p)[0]
	equal(c.t, "id, sequence, coordinator epoch and start", []int64{active.ProducerID, int64(active.LastSequence), int64(active.CoordinatorEpoch), active.CurrentTxnStartOffset}, []int64{x.id, 1, -1, 1})
	x.end(commits)
	active = c.producersOf(p)[0]
	equal(c.t, "has a marker and no transaction", active.CoordinatorEpoch >= 0 && active.CurrentTxnStartOffset == -1, true)
}

func exerciseDescribeTransactions(c client, _ partition, _ int16) {
	wantCode(c.t, "an unknown id", c.stranger(keepsEpoch).described().ErrorCode, kerr.TransactionalIDNotFound)
	x := c.newTransactor(keepsEpoch)
	equal(c.t, "state", x.described().State, "Empty")
	x.write(c.newTopic(1, nil), "a")
	state := x.described()
	equal(c.t, "state", state.State, "Ongoing")
	equal(c.t, "id, timeout and partition", []int64{state.ProducerID, int64(state.TimeoutMillis), int64(state.Topics[0].Partitions[0])}, []int64{x.id, 60_000, 0})
	equal(c.t, "has a start", state.StartTimestamp >= recent, true)
}

func exerciseListTransactions(c client, _ partition, version int16) {
	x := c.newTransactor(keepsEpoch)
	x.write(c.newTopic(1, nil), "a")
	type request = kmsg.ListTransactionsRequest
	want := func(what string, listed bool, edit func(*request)) {
		asked := at(version, kmsg.NewPtrListTransactionsRequest())
		edit(asked)
		states := call[*kmsg.ListTransactionsResponse](c, asked).TransactionStates
		equal(c.t, what, slices.ContainsFunc(states, func(s kmsg.ListTransactionsResponseTransactionState) bool { return s.TransactionalID == x.name }), listed)
	}
	want("its state and id", true, func(r *request) { r.StateFilters, r.ProducerIDFilters = []string{"Ongoing"}, []int64{x.id} })
	want("another state", false, func(r *request) { r.StateFilters = []string{"Empty"} })
	want("another id", false, func(r *request) { r.ProducerIDFilters = []int64{x.id + 1} })
	want("older than an hour", version < 1, func(r *request) { r.DurationFilterMillis = 3_600_000 })
	want("a pattern", true, func(r *request) { r.TransactionalIDPattern = new(x.name[:5] + "|" + x.name[:5] + ".*") })
	want("part of its name", version < 2, func(r *request) { r.TransactionalIDPattern = new(x.name[:5]) })
}
