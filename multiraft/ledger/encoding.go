package ledger

import (
	"encoding/binary"
	"errors"
	"iter"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/segmentlog"
)

// An entry, on disk and between brokers, big-endian:
//
//	index 8 | term 8 | batches 8 | offset 8 | kind 1 | length 4 | data
//
// The data of a Command entry is one or more of: length 4 | command.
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
		entry := Entry{Place{Index(field(0)), Term(field(1)), mark}, kind, encoded[entryHeaderSize:end:end]}
		if kind == Command && !walkCommands(entry.Data, func([]byte) bool { return true }) {
			return nil, errMalformedEntry
		}
		entries, encoded = append(entries, entry), encoded[end:]
	}
	return entries, nil
}

// AddCommand puts a command after those of a Command entry.
func (e *Entry) AddCommand(command []byte) {
	e.Data = append(binary.BigEndian.AppendUint32(e.Data, uint32(len(command))), command...)
}

// Commands yields the entry's commands, which alias its data. Other kinds have none.
func (e Entry) Commands() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if e.Kind == Command {
			walkCommands(e.Data, yield)
		}
	}
}

// walkCommands tells whether it came to the very end of data.
func walkCommands(data []byte, visit func([]byte) bool) bool {
	const lengthSize = 4
	for len(data) >= lengthSize {
		end := lengthSize + int(binary.BigEndian.Uint32(data))
		if end > len(data) || !visit(data[lengthSize:end:end]) {
			return false
		}
		data = data[end:]
	}
	return len(data) == 0
}
