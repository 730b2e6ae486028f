package differential

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// The newest versions of EndTxn in which KIP-890's first and second protocols are spoken.
const firstProtocol, secondProtocol = 4, 5

// producer builds the requests of one transactional producer.
type producer struct {
	name  string
	id    int64
	epoch int16
	// second is set if it speaks KIP-890's second protocol, in which writing to a
	// partition adds it to the transaction, and each transaction has its own epoch.
	second bool
	// topic is where it writes, and sequence is the next for that topic's first partition.
	topic    string
	sequence int32
}

func (p producer) choose(first, second int16) int16 {
	if p.second {
		return second
	}
	return first
}

func (p producer) initialise() *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{Version: p.choose(4, 5), TransactionalID: &p.name, TransactionTimeoutMillis: longTime, ProducerID: -1, ProducerEpoch: -1}
}

// resume asks for the epoch after its own, as a producer does after an error.
func (p producer) resume() *kmsg.InitProducerIDRequest {
	return with(p.initialise(), func(r *kmsg.InitProducerIDRequest) { r.ProducerID, r.ProducerEpoch = p.id, p.epoch })
}

func (p producer) add(partitions ...int32) *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: p.topic, Partitions: partitions}},
		Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
			TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch,
			Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: p.topic, Partitions: partitions}},
		}},
	}
}

func (p producer) addGroup(group string) *kmsg.AddOffsetsToTxnRequest {
	return &kmsg.AddOffsetsToTxnRequest{Version: 4, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: group}
}

// send makes a batch the producer's next, in its transaction.
func (p producer) send(index int32, b kmsg.RecordBatch) *kmsg.ProduceRequest {
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.id, p.epoch, p.sequence
	b.Attributes |= transactionalFlag
	return with(at(p.choose(11, 12), produce(p.topic, index, b)), func(r *kmsg.ProduceRequest) { r.TransactionID = &p.name })
}

func (p producer) commitOffset(m member, offset int64) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		Version: p.choose(4, 5), TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch,
		Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: p.topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: 4, Metadata: new("note")}}}},
	}
}

func (p producer) end(commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{Version: p.choose(firstProtocol, secondProtocol), TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit}
}

func (p producer) describe() *kmsg.DescribeTransactionsRequest {
	return &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{p.name}}
}

// learn takes the id and the epoch from an answer that gives them.
func (p *producer) learn(response kmsg.Response) {
	switch r := response.(type) {
	case *kmsg.InitProducerIDResponse:
		if r.ErrorCode == 0 {
			p.id, p.epoch, p.sequence = r.ProducerID, r.ProducerEpoch, 0
		}
	case *kmsg.EndTxnResponse:
		if r.ErrorCode == 0 && r.Version >= secondProtocol {
			p.id, p.epoch, p.sequence = r.ProducerID, r.ProducerEpoch, 0
		}
	}
}

// must sends a request that only prepares a case, and has to succeed.
func (c *client) must(request kmsg.Request) kmsg.Response {
	response := as[kmsg.Response](c.do(request))
	// This also numbers the ids in the order in which they were given.
	if answer := c.names.Answer(response); answer.Failed() {
		failf("preparing with %s v%d gave %s", kmsg.NameForKey(request.Key()), request.GetVersion(), answer)
	}
	return response
}

// newProducer initialises a producer, which has no transaction yet.
func (c *client) newProducer(short, topic string, second bool) producer {
	p := producer{name: c.name(short), topic: topic, second: second}
	p.learn(c.must(p.initialise()))
	return p
}

// write puts a batch in the producer's transaction, in the first partition.
func (c *client) write(p *producer, b kmsg.RecordBatch) {
	if !p.second {
		c.must(p.add(0))
	}
	c.must(p.send(0, b))
	p.sequence += b.NumRecords
}

// writeOffset puts an offset in the producer's transaction.
func (c *client) writeOffset(p producer, m member, offset int64) {
	if !p.second {
		c.must(p.addGroup(m.group))
	}
	c.must(p.commitOffset(m, offset))
}

// finish ends a transaction, and waits for its markers.
func (c *client) finish(p *producer, commit bool) {
	p.learn(c.must(p.end(commit)))
	c.awaitMarkers(p.name)
}

// ongoing returns producer "x", with two records in a transaction on a new topic "t".
func (c *client) ongoing(second bool) producer {
	p := c.newProducer("x", c.topic("t", 1), second)
	c.write(&p, batchOf(0, "a", "b"))
	return p
}

func (c *client) transactionState(name string) string {
	return as[*kmsg.DescribeTransactionsResponse](c.do(producer{name: name}.describe())).TransactionStates[0].State
}

// awaitMarkers waits for what a broker may do after it has answered EndTxn.
func (c *client) awaitMarkers(name string) {
	await("the markers", func() bool { return !strings.HasPrefix(c.transactionState(name), "Prepare") })
}

// stillEnding tells an InitProducerId that must be sent again, because the abort
// that it began is not over. Whether it is over depends on timing.
func stillEnding(response kmsg.Response) bool {
	initialised, ok := response.(*kmsg.InitProducerIDResponse)
	return ok && initialised.ErrorCode == kerr.ConcurrentTransactions.Code
}

func committedOnly[R *kmsg.FetchRequest | *kmsg.ListOffsetsRequest](request R) R {
	switch r := any(request).(type) {
	case *kmsg.FetchRequest:
		r.IsolationLevel = 1
	case *kmsg.ListOffsetsRequest:
		r.IsolationLevel = 1
	}
	return request
}

func (m member) stableOffsets(topics ...string) *kmsg.OffsetFetchRequest {
	return with(m.offsets(topics...), func(r *kmsg.OffsetFetchRequest) { r.RequireStable = true })
}

func describeProducers(topic string, partitions ...int32) *kmsg.DescribeProducersRequest {
	return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: topic, Partitions: slices.Clone(partitions)}}}
}

// showTransaction asks about producer "x".
func showTransaction(c *client) {
	c.awaitMarkers(c.name("x"))
	c.ask("the transaction", producer{name: c.name("x")}.describe())
}

// showWrites asks about producer "x", and what it did to topic "t".
func showWrites(c *client) {
	showTransaction(c)
	c.ask("the committed log", committedOnly(part(c.name("t"), 0).Fetch(0)))
	c.ask("the producers", describeProducers(c.name("t"), 0))
}

// showPending asks about producer "x", and what it did to group "g".
func showPending(c *client) {
	showTransaction(c)
	c.ask("the stable offset", c.newMember().stableOffsets(c.subscribed()))
}

// awaitCoordinator waits for Kafka to make its topic for transactions. It then
// uses up the producer ids that are edge cases, so that no case is given one.
func (c *client) awaitCoordinator() {
	p := producer{name: c.name("x")}
	await("a transaction coordinator", func() bool {
		c.do(&kmsg.FindCoordinatorRequest{Version: 1, CoordinatorKey: p.name, CoordinatorType: 1})
		return as[*kmsg.InitProducerIDResponse](c.do(p.initialise())).ErrorCode == 0
	})
	for _, name := range []string{"y", "z"} {
		c.must(rawclient.InitProducerID())
		c.newProducer(name, "", false)
	}
}
