package batch

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/refusal"
)

// Rules is what a topic demands of a produced batch.
type Rules struct {
	MaxBytes int
	// Now is the broker's time. With LogAppendTime it replaces the producer's;
	// otherwise records may be at most MaxBehind and MaxAhead milliseconds from it.
	Now                 Timestamp
	LogAppendTime       bool
	MaxBehind, MaxAhead int64
	RequireKeys         bool
	// MaxExpanded is the most that compressed records may expand to.
	MaxExpanded int
}

// IsCompressed tells, without checking anything else, whether Accept would
// have to decompress data, and so might block.
func IsCompressed(data []byte) bool {
	return len(data) >= HeaderSize && Batch(data).Codec() != None
}

// Accept checks that data is exactly one batch that a client may produce, and
// reads every record. It corrects the header's timestamp fields in place, as
// Kafka does, and leaves the records as they came. It also returns how many
// bytes it decompressed, even with an error. Errors are refusals.
func Accept(data []byte, rules *Rules) (b Batch, expanded int, err error) {
	b = data
	if err := b.checkEnvelope(rules); err != nil {
		return nil, 0, err
	}
	var latest Timestamp
	err = b.withRecords(rules.MaxExpanded, func(records []byte) (err error) {
		if b.Codec() != None {
			expanded = len(records)
		}
		latest, err = b.checkRecords(records, rules)
		return err
	})
	if _, refused := errors.AsType[*refusal.Error](err); refused {
		return nil, expanded, err
	}
	if errors.Is(err, errExpandsTooFar) {
		return nil, rules.MaxExpanded, refusal.New(kerr.MessageTooLarge, "the batch expands past the limit of %d bytes", rules.MaxExpanded)
	}
	if err != nil {
		return nil, rules.MaxExpanded, refusal.New(kerr.CorruptMessage, "the batch does not decompress: %v", err)
	}

	attributes := b.int16At(attributesAt) &^ logAppendTimeFlag
	if rules.LogAppendTime {
		attributes, latest = attributes|logAppendTimeFlag, rules.Now
	}
	if attributes != b.int16At(attributesAt) || latest != b.MaxTimestamp() {
		binary.BigEndian.PutUint16(b[attributesAt:], uint16(attributes))
		binary.BigEndian.PutUint64(b[maxTimestampAt:], uint64(latest))
		binary.BigEndian.PutUint32(b[checksumAt:], b.checksum())
	}
	return b, expanded, nil
}

func (b Batch) checkEnvelope(rules *Rules) error {
	switch {
	case len(b) <= magicAt:
		return refusal.New(kerr.InvalidRecord, "a partition needs one record batch, and got %d bytes", len(b))
	case b[magicAt] != magic:
		return refusal.New(kerr.InvalidRecord, "only record format 2 is served, not %d", b[magicAt])
	case b.Size() < HeaderSize:
		return refusal.New(kerr.CorruptMessage, "the batch declares %d bytes, fewer than its header", b.Size())
	case b.Size() != int64(len(b)):
		return refusal.New(kerr.InvalidRecord, "a partition takes exactly one batch: it declares %d bytes and %d came", b.Size(), len(b))
	case len(b) > min(rules.MaxBytes, MaxSize):
		return refusal.New(kerr.MessageTooLarge, "the batch has %d bytes and max.message.bytes is %d", len(b), min(rules.MaxBytes, MaxSize))
	case b.CheckSum() != nil:
		return refusal.New(kerr.CorruptMessage, "%v", ErrChecksum)
	case b.Codec() > Zstd:
		return refusal.New(kerr.UnsupportedCompressionType, "compression type %d is unknown", b.Codec())
	case b.BaseOffset() != 0:
		return refusal.New(kerr.InvalidRecord, "a produced batch starts at offset 0, not %d", b.BaseOffset())
	case b.RecordCount() <= 0 || b.RecordCount()-1 != b.LastOffsetDelta():
		return refusal.New(kerr.InvalidRecord, "the batch declares %d records and a last offset delta of %d", b.RecordCount(), b.LastOffsetDelta())
	case b.has(controlFlag | deleteHorizonFlag):
		return refusal.New(kerr.InvalidRecord, "only a broker may write control batches and delete horizons")
	case b.has(transactionalFlag) && b.ProducerID() < 0:
		return refusal.New(kerr.InvalidRecord, "a transactional batch needs a producer id")
	case b.ProducerID() >= 0 && (b.FirstSequence() < 0 || b.ProducerEpoch() < 0):
		return refusal.New(kerr.InvalidRecord, "producer %d sent sequence %d with epoch %d", b.ProducerID(), b.FirstSequence(), b.ProducerEpoch())
	}
	return nil
}

// checkRecords returns the latest timestamp among the records.
func (b Batch) checkRecords(data []byte, rules *Rules) (Timestamp, error) {
	first, latest := b.int64At(firstTimestampAt), NoTimestamp
	declared, at := int64(b.RecordCount()), 0
	// A run with a timestamp that is refused is read again, to name the record.
	quick := first > math.MinInt64/2 && first < math.MaxInt64/2
	for i := int64(0); i < declared; i++ {
		if quick {
			stopped, next, least, greatest := usualRecords(data, at, i, declared, rules.RequireKeys)
			if quick = stopped == i || rules.allowsAll(Timestamp(first+least), Timestamp(first+greatest)); quick && stopped > i {
				if i, at, latest = stopped, next, max(latest, Timestamp(first+greatest)); i == declared {
					break
				}
			}
		}
		if at == len(data) {
			return 0, refusal.New(kerr.InvalidRecord, "the batch declares %d records and holds %d", declared, i)
		}
		r, next, err := readRecord(data, at)
		switch {
		case err != nil:
			return 0, refusal.New(kerr.InvalidRecord, "record %d: %v", i, err)
		case r.offsetDelta != i:
			return 0, refusal.New(kerr.InvalidRecord, "record %d has offset delta %d", i, r.offsetDelta)
		case rules.RequireKeys && !r.hasKey:
			return 0, refusal.New(kerr.InvalidRecord, "record %d has no key, and the topic's cleanup.policy is compact", i)
		}
		timestamp := Timestamp(first + r.timestampDelta)
		if !rules.allows(timestamp) {
			return 0, refusal.New(kerr.InvalidTimestamp,
				"record %d has timestamp %d, further from the broker's %d than message.timestamp.before.max.ms or after.max.ms allows", i, timestamp, rules.Now)
		}
		latest, at = max(latest, timestamp), next
	}
	if at != len(data) {
		return 0, refusal.New(kerr.InvalidRecord, "%d bytes follow the %d records that the batch declares", len(data)-at, declared)
	}
	return latest, nil
}

// allowsAll tells whether every time from least to greatest is sure to be allowed.
func (r *Rules) allowsAll(least, greatest Timestamp) bool {
	return r.allows(least) && r.allows(greatest) && (least == greatest || least != NoTimestamp && greatest != NoTimestamp)
}

// allows compares distances as unsigned numbers, which cannot overflow.
func (r *Rules) allows(t Timestamp) bool {
	if r.LogAppendTime || t == NoTimestamp {
		return true
	}
	if t > r.Now {
		return uint64(t-r.Now) <= uint64(r.MaxAhead)
	}
	return uint64(r.Now-t) <= uint64(r.MaxBehind)
}
