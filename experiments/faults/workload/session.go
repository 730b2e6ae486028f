package workload

import (
	"cmp"
	"context"
	"hash/crc32"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
	"github.com/millrace/millrace/experiments/faults/history"
)

// session is one epoch of a transactional producer. Each method sends one request, once.
type session struct {
	line *line
	id   string
	// version is KIP-890's. In the second, requests add their own partitions, and
	// EndTxn starts a new epoch. Brokers tell the two apart by the requests' versions.
	version    int
	producerID int64
	epoch      int16
	sequences  map[history.Place]int32
}

func (s session) coordinator() coordinated { return coordinated{transactionKey, s.id} }

// group is named after the transactional id.
func (s session) group() coordinated { return coordinated{groupKey, s.id} }

func (s session) pick(first, second int16) int16 { return []int16{first, second}[s.version-1] }

func (s session) successor(producerID int64, epoch int16) session {
	s.producerID, s.epoch, s.sequences = producerID, epoch, map[history.Place]int32{}
	return s
}

// initialize returns a later epoch. A session with no producer id fences any other.
func (s session) initialize(ctx context.Context, timeout time.Duration) (session, error) {
	response, err := askCoordinator[*kmsg.InitProducerIDResponse](ctx, s.line, s.coordinator(), &kmsg.InitProducerIDRequest{
		Version: 4, TransactionalID: &s.id, TransactionTimeoutMillis: int32(timeout.Milliseconds()), ProducerID: s.producerID, ProducerEpoch: s.epoch,
	})
	if err != nil {
		return s, err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return s, err
	}
	return s.successor(response.ProducerID, response.ProducerEpoch), nil
}

func (s session) addPartitions(ctx context.Context, places []history.Place) error {
	request := &kmsg.AddPartitionsToTxnRequest{Version: 3, TransactionalID: s.id, ProducerID: s.producerID, ProducerEpoch: s.epoch}
	for _, place := range places {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != place.Topic {
			request.Topics = append(request.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: place.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, int32(place.Partition))
	}
	response, err := askCoordinator[*kmsg.AddPartitionsToTxnResponse](ctx, s.line, s.coordinator(), request)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	return err
}

// produce sends writes to their one partition as a batch, and notes their offsets in them.
func (s session) produce(ctx context.Context, writes []history.Write) error {
	place := writes[0].Place
	leader, err := s.line.leader(ctx, place)
	if err != nil {
		return err
	}
	request := rawclient.Partition{Topic: place.Topic, Index: int32(place.Partition)}.Produce(rawclient.AcksAll, s.encode(writes))
	request.Version, request.TransactionID, request.TimeoutMillis = s.pick(11, 12), &s.id, int32(s.line.stretch(lineTime).Milliseconds())
	response, err := ask[*kmsg.ProduceResponse](ctx, s.line, leader, request)
	if err != nil {
		return err
	}
	answer := response.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return err
	}
	for i := range writes {
		writes[i].Acknowledged, writes[i].Offset = true, history.Offset(answer.BaseOffset)+history.Offset(i)
	}
	s.sequences[place] += int32(len(writes))
	return nil
}

// encode compresses a batch of an even number of records.
func (s session) encode(writes []history.Write) []byte {
	const transactional, snappy, lengthEnd, checkedFrom = 0x10, 2, 12, 21
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, Attributes: transactional, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: s.producerID, ProducerEpoch: s.epoch, FirstSequence: s.sequences[writes[0].Place],
		LastOffsetDelta: int32(len(writes) - 1), NumRecords: int32(len(writes)),
	}
	for i, write := range writes {
		sent := recordOf(write)
		record := kmsg.Record{OffsetDelta: int32(i), Key: sent.Key, Value: sent.Value}
		for _, header := range sent.Headers {
			record.Headers = append(record.Headers, kmsg.Header(header))
		}
		// A length of 0 takes one byte.
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch.Records = record.AppendTo(batch.Records)
	}
	if len(writes)%2 == 0 {
		batch.Attributes, batch.Records = transactional|snappy, s2.EncodeSnappy(nil, batch.Records)
	}
	draft := batch.AppendTo(nil)
	batch.Length, batch.CRC = int32(len(draft)-lengthEnd), int32(crc32.Checksum(draft[checkedFrom:], crc32.MakeTable(crc32.Castagnoli)))
	return batch.AppendTo(nil)
}

func (s session) addOffsets(ctx context.Context) error {
	response, err := askCoordinator[*kmsg.AddOffsetsToTxnResponse](ctx, s.line, s.coordinator(), &kmsg.AddOffsetsToTxnRequest{
		Version: 3, TransactionalID: s.id, ProducerID: s.producerID, ProducerEpoch: s.epoch, Group: s.id,
	})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

// commitOffset is for partition 0 of history.TransactionTopic, from outside the group.
func (s session) commitOffset(ctx context.Context, offset int64) error {
	response, err := askCoordinator[*kmsg.TxnOffsetCommitResponse](ctx, s.line, s.group(), &kmsg.TxnOffsetCommitRequest{
		Version: s.pick(3, 5), TransactionalID: s.id, ProducerID: s.producerID, ProducerEpoch: s.epoch, Group: s.id, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: history.TransactionTopic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}},
		}},
	})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

// fetchOffset fails while a transaction has yet to decide the offset.
func (s session) fetchOffset(ctx context.Context) (history.Offset, error) {
	response, err := askCoordinator[*kmsg.OffsetFetchResponse](ctx, s.line, s.group(), &kmsg.OffsetFetchRequest{
		Version: 7, Group: s.id, RequireStable: true, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: history.TransactionTopic, Partitions: []int32{0}}},
	})
	if err != nil {
		return 0, err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return 0, err
	}
	p := response.Topics[0].Partitions[0]
	return history.Offset(p.Offset), kerr.ErrorForCode(p.ErrorCode)
}

// end returns the session of the next transaction.
func (s session) end(ctx context.Context, commit bool) (session, error) {
	response, err := askCoordinator[*kmsg.EndTxnResponse](ctx, s.line, s.coordinator(), &kmsg.EndTxnRequest{
		Version: s.pick(3, 5), TransactionalID: s.id, ProducerID: s.producerID, ProducerEpoch: s.epoch, Commit: commit,
	})
	if err != nil {
		return s, err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil || s.version == 1 {
		return s, err
	}
	return s.successor(response.ProducerID, response.ProducerEpoch), nil
}
