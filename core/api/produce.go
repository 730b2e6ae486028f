package api

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/transactions"
	"github.com/millrace/millrace/core/wire"
)

const (
	// maxOnLoop is the largest request that is checked on the event loop, where
	// other connections wait for it.
	maxOnLoop = 2 << 20
	// A request is gathered with others if it has leastGathered batches, of at
	// most maxGathered bytes on average.
	leastGathered, maxGathered = 4, 32 << 10
	// maxExpandedPerRequest bounds the decompression that one request can cause.
	maxExpandedPerRequest = 16 * batch.MaxExpandedBytes
)

// production is one Produce request on its way. It implements partition.Client
// for all of its appends.
type production struct {
	call     call
	exchange wire.Exchange
	head     header
	produceRequest
	image   *metadata.Image
	appends []partition.Append
	gather  bool
	// early has the appends that were refused before Kafka would look at the log: those
	// whose bytes were not one batch, and those that the coordinator did not permit.
	early map[*partition.Append]bool
	// Each count is one more than the appends that have yet to report, until all are started.
	unconsumed, unanswered atomic.Int32

	// Most requests have one batch, and then need no allocation but this.
	oneTopic  [1]producedTopic
	oneBatch  [1]producedBatch
	oneAppend [1]partition.Append
}

// tryProduce takes the requests that need no decompression, and no word from a coordinator.
func (c call) tryProduce(e wire.Exchange, head header) bool {
	if len(e.Frame()) > maxOnLoop {
		return false
	}
	p, err := newProduction(c, e, head)
	if err != nil || slices.ContainsFunc(p.batches, func(b producedBatch) bool { return batch.IsCompressed(b.records) }) || p.needsCoordinator() {
		return false
	}
	// Small batches for many partitions cost a write each, unless they wait for
	// those in the requests behind them.
	p.gather = len(p.batches) >= leastGathered && len(e.Frame()) <= len(p.batches)*maxGathered
	p.start(false)
	return true
}

func (c call) produce(e wire.Exchange, head header) {
	if p, err := newProduction(c, e, head); err != nil {
		refuse(e, err)
	} else {
		p.start(true)
	}
}

func newProduction(c call, e wire.Exchange, head header) (*production, error) {
	p := &production{call: c, exchange: e, head: head}
	p.topics, p.batches = p.oneTopic[:0], p.oneBatch[:0]
	return p, p.decode(e.Frame(), head.version)
}

func (p *production) start(mayWait bool) {
	if p.appends = p.oneAppend[:]; len(p.batches) != 1 {
		p.appends = make([]partition.Append, len(p.batches))
	}
	p.unconsumed.Store(1)
	p.unanswered.Store(1)
	p.image = p.call.Cluster.Image()
	now, next, expandable := time.Now(), 0, maxExpandedPerRequest
	deadline := now.Add(min(time.Duration(p.timeoutMillis)*time.Millisecond, maxTimeout))
	whollyDenied := p.checkTransaction()
	var inTransaction []transactional
	var held []*partition.Partition
	if p.gather {
		held = make([]*partition.Partition, 0, len(p.batches))
	}
	for _, topic := range p.topics {
		denied := whollyDenied
		if denied == nil {
			denied = p.call.checkTopic(topic.name)
		}
		for range topic.batches {
			a, index := &p.appends[next], p.batches[next].partition
			var target *partition.Partition
			if denied != nil {
				a.Err = denied
			} else if target, a.Batch, a.Err = p.accept(topic.name, p.batches[next], now, &expandable); a.Err == nil {
				a.AcksAll, a.Deadline, a.Client = p.acks == -1, deadline, p
				if a.Batch.Transactional() {
					place := transactions.Partition{Group: p.image.Topics[topic.name].Partition(index).Group, Topic: topic.name, Index: index}
					inTransaction = append(inTransaction, transactional{a, target, place})
				} else {
					if a.Held = p.gather; p.gather {
						held = append(held, target)
					}
					p.append(target, a)
				}
			} else if !isOneBatch(p.batches[next].records) {
				p.refuseEarly(a, a.Err)
			}
			next++
		}
	}
	if len(inTransaction) > 0 {
		p.appendTransactional(inTransaction, mayWait)
	}
	if len(held) > 0 {
		p.releaseSoon(held)
	}
	p.Consumed()
	p.Answered()
}

func (p *production) append(target *partition.Partition, a *partition.Append) {
	p.unconsumed.Add(1)
	p.unanswered.Add(1)
	target.Append(a)
}

func (p *production) refuseEarly(a *partition.Append, err error) {
	if p.early == nil {
		p.early = map[*partition.Append]bool{}
	}
	a.Err, p.early[a] = err, true
}

func (p *production) releaseSoon(held []*partition.Partition) {
	p.exchange.Defer(func() {
		for _, target := range held {
			target.Release()
		}
	})
}

func (p *production) accept(topic string, produced producedBatch, now time.Time, expandable *int) (*partition.Partition, batch.Batch, error) {
	if p.acks < -1 || p.acks > 1 {
		return nil, nil, kerr.InvalidRequiredAcks
	}
	target, err := p.call.partition(p.image.Topics[topic], produced.partition)
	if err != nil {
		return nil, nil, err
	}
	limits := target.Settings()
	b, expanded, err := batch.Accept(produced.records, &batch.Rules{
		MaxBytes: limits.MaxMessageBytes, RequireKeys: limits.Compact, MaxExpanded: min(*expandable, batch.MaxExpandedBytes),
		Now: batch.Timestamp(now.UnixMilli()), LogAppendTime: limits.LogAppendTime,
		MaxBehind: limits.TimestampBeforeMax, MaxAhead: limits.TimestampAfterMax,
	})
	*expandable -= expanded
	switch {
	case err != nil:
		return nil, nil, err
	case b.Codec() == batch.Zstd && p.head.version < zstdProduce:
		return nil, nil, refusal.New(kerr.UnsupportedCompressionType, "zstd needs Produce version %d", zstdProduce)
	case int64(len(b)) > limits.SegmentBytes:
		return nil, nil, refusal.New(kerr.RecordListTooLarge, "the batch has %d bytes and segment.bytes is %d", len(b), limits.SegmentBytes)
	}
	return target, b, nil
}

// Consumed implements partition.Client.
func (p *production) Consumed() {
	if p.unconsumed.Add(-1) == 0 {
		p.exchange.ReleaseFrame()
	}
}

// Answered implements partition.Client.
func (p *production) Answered() {
	if p.unanswered.Add(-1) != 0 {
		return
	}
	if p.acks != 0 {
		p.head.respond(p.exchange, p.response())
		return
	}
	// Closing the connection is the only way to tell a client that wants no answer.
	for i := range p.appends {
		if err := p.appends[i].Err; err != nil {
			p.exchange.Abort(fmt.Errorf("a batch sent with acks=0 was refused: %w", err))
			return
		}
	}
	p.exchange.Respond(wire.Response{})
}

func (p *production) response() *kmsg.ProduceResponse {
	response := &kmsg.ProduceResponse{Version: p.head.version, Topics: make([]kmsg.ProduceResponseTopic, len(p.topics))}
	results, next := make([]kmsg.ProduceResponseTopicPartition, len(p.appends)), 0
	var moved []metadata.Broker
	for t, topic := range p.topics {
		response.Topics[t] = kmsg.ProduceResponseTopic{Topic: topic.name, Partitions: results[next : next+topic.batches]}
		for range topic.batches {
			a, result := &p.appends[next], &results[next]
			result.Default()
			result.Partition, result.BaseOffset = p.batches[next].partition, int64(batch.NoOffset)
			if a.Err == nil {
				result.BaseOffset, result.LogAppendTime, result.LogStartOffset = int64(a.BaseOffset), int64(a.AppendTime), int64(a.LogStart)
			} else {
				result.ErrorCode, result.ErrorMessage = refusal.Code(a.Err), refusal.Message(a.Err)
				p.call.Refusals.Add(kmsg.Produce.Int16(), result.ErrorCode)
				if !p.early[a] {
					result.LogStartOffset = int64(p.startAfter(a.Err, topic.name, result.Partition))
				}
				result.CurrentLeader.LeaderID, result.CurrentLeader.LeaderEpoch = p.call.redirect(a.Err, p.image.Topics[topic.name].Partition(result.Partition), &moved)
			}
			next++
		}
	}
	response.Topics = slices.DeleteFunc(response.Topics, func(t kmsg.ProduceResponseTopic) bool { return len(t.Partitions) == 0 })
	for _, broker := range moved {
		described := kmsg.ProduceResponseBroker{NodeID: int32(broker.ID), Rack: optional(broker.Rack)}
		described.Host, described.Port = p.call.endpoint(broker)
		response.Brokers = append(response.Brokers, described)
	}
	return response
}

// startAfter returns the log's start for the refusals that Kafka sends it with,
// which are those of a batch's content. A producer can tell from it whether
// retention has taken its earlier batches.
func (p *production) startAfter(refused error, topic string, index int32) batch.Offset {
	switch refusal.Code(refused) {
	case kerr.OutOfOrderSequenceNumber.Code, kerr.InvalidProducerEpoch.Code, kerr.InvalidTimestamp.Code, kerr.InvalidRecord.Code, kerr.InvalidTxnState.Code:
		if target, err := p.call.partition(p.image.Topics[topic], index); err == nil {
			if view, err := target.View(batch.NoEpoch); err == nil {
				return view.Start
			}
		}
	}
	return batch.NoOffset
}
