package differential

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"reflect"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The bits of a batch's attributes.
const (
	appendTimeFlag    = 0x08
	transactionalFlag = 0x10
	controlFlag       = 0x20
)

// batches decodes fetched bytes. What follows the last whole batch is "[rest]".
func (n *Normaliser) batches(api kmsg.Key, bytes []byte) Answer {
	const prefixSize = 12
	parts := map[string]Answer{}
	for len(bytes) > 0 {
		var b kmsg.RecordBatch
		if b.ReadFrom(bytes) != nil {
			parts["[rest]"] = Answer{Value: "part of a batch"}
			break
		}
		size := prefixSize + binary.BigEndian.Uint32(bytes[prefixSize-4:])
		key := int64(len(parts))
		if n.Decode {
			key = b.FirstOffset
		}
		parts[fmt.Sprintf("[%d]", key)] = n.batch(api, b, bytes[:size])
		bytes = bytes[size:]
	}
	return Answer{Parts: parts}
}

// batch hides what a broker's clock and its producer ids put in a batch. A
// checksum that covers any of that is checked, since it cannot be compared.
func (n *Normaliser) batch(api kmsg.Key, b kmsg.RecordBatch, encoded []byte) Answer {
	const checkedFrom = 21
	answer := n.fields(api, reflect.ValueOf(b))
	if b.Attributes&(appendTimeFlag|controlFlag) != 0 {
		answer.Parts[".MaxTimestamp"] = Answer{Value: "<clock>"}
	}
	if n.Decode || b.Attributes&controlFlag != 0 {
		fetched := kmsg.FetchResponseTopicPartition{RecordBatches: encoded}
		decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{KeepControlRecords: true}, &fetched, kgo.DefaultDecompressor(), nil)
		answer.Parts[".Records"] = n.Records(decoded.Records)
		// These only say how the records are encoded.
		delete(answer.Parts, ".Length")
		delete(answer.Parts, ".FirstTimestamp")
	}
	if n.Decode || n.gave(b.ProducerID) || b.Attributes&(appendTimeFlag|controlFlag) != 0 {
		right := crc32.Checksum(encoded[checkedFrom:], crc32.MakeTable(crc32.Castagnoli)) == uint32(b.CRC)
		answer.Parts[".CRC"] = Answer{Value: fmt.Sprint("right: ", right)}
	}
	return answer
}

// Records normalises decoded records, and keys them by offset.
func (*Normaliser) Records(records []*kgo.Record) Answer {
	const shown, markerVersionSize = 40, 2
	parts := map[string]Answer{}
	for _, r := range records {
		value := fmt.Sprintf("%q at %d is %.*q, %d bytes, null: %t, headers %q", r.Key, r.Timestamp.UnixMilli(), shown, r.Value, len(r.Value), r.Value == nil, r.Headers)
		if r.Attrs.IsControl() { // The rest of its value is the coordinator's epoch.
			value = fmt.Sprintf("marker %x, version %x, %d bytes", r.Key, r.Value[:min(len(r.Value), markerVersionSize)], len(r.Value))
		}
		parts[fmt.Sprintf("[%d]", r.Offset)] = Answer{Value: value}
	}
	return Answer{Parts: parts}
}
