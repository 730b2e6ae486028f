package ledger

import (
	"encoding/binary"
	"errors"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/segmentlog"
)

// An entry, on disk and between brokers, big-endian:
//
//	index 8 | term 8 | batches 8 | offset 8 | kind 1 | length 4 | data
const entryHeaderSize = 37

var errMalformedEntry = errors.New("malformed Raft entry")

// AppendTo encodes the entry.
func (e Entry) AppendTo(to []byte) []byte {
	for _, field := range [...]uint64{uint64(e.Index), uint64(e.Term), uint64(e.Mark.Batches), uint64(e.Mark.Offset)} {
		to = binary.BigEndian.AppendUint64(to, field)
	}
	to = binary.BigEndian.AppendUint32(append(to, byte(e.Kind)), uint32(len(e.Data)))
	return append(to, e.Data...)
}

// DecodeEntries decodes entries that lie back to back. Their data aliases encoded.
func DecodeEntries(encoded []byte) (entries []Entry, err error) {
	for len(encoded) > 0 {
		if len(encoded) < entryHeaderSize {
			return nil, errMalformedEntry
		}
		field := func(i int) uint64 { return binary.BigEndian.Uint64(encoded[8*i:]) }
		kind, end := Kind(encoded[32]), entryHeaderSize+int(binary.BigEndian.Uint32(encoded[33:]))
		if end > len(encoded) || kind > Command {
			return nil, errMalformedEntry
		}
		mark := segmentlog.Mark{Batches: segmentlog.Count(field(2)), Offset: batch.Offset(field(3))}
		entries = append(entries, Entry{Place{Index(field(0)), Term(field(1)), mark}, kind, encoded[entryHeaderSize:end:end]})
		encoded = encoded[end:]
	}
	return entries, nil
}
