package peer

import (
	"encoding/binary"
	"fmt"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/multiraft/ledger"
)

// Kind says what a message is, and so what its fields mean.
type Kind uint8

// The kinds of message. All but ping and Notice go from one replica to another
// and carry the sender's term.
const (
	ping Kind = iota
	// Notice is from broker to broker, with opaque Data.
	Notice
	// Election carries the Raft library's own votes and terms in Data. In it and in
	// Hello, the entry at Commit and LogTerm is committed, and fixes the sender's members.
	Election
	// Hello says that a replica has started or stopped, and so does not lead.
	Hello
	// Append carries what follows the entry at Index and LogTerm: encoded entries
	// in Data, or batches of term LogTerm from Offset on as the payload, or
	// nothing, as a heartbeat. Flushed is what the follower last said it had flushed.
	Append
	// Install carries, in Data, the place from which a follower is to copy the log.
	Install
	// Progress says that the follower's log matches up to Index, is flushed up
	// to Flushed, and ends at Offset.
	Progress
	// Reject turns down an Append after Index. The follower's log may match at
	// Flushed, where it has LogTerm.
	Reject
	// Damaged says that the batches after Index did not pass their checks.
	Damaged
	// Succeed asks a follower that has the whole log to take over.
	Succeed
	// Copy opens the copy of compacted segments numbered Index, or has its batches
	// from Offset on as the payload. Data describes either. Flushed numbers the message.
	Copy
	// Copied answers the Copy with the same Index and Flushed. It goes on from Offset.
	Copied
)

// Message is one message between brokers.
type Message struct {
	Kind                   Kind
	Group                  ident.Group
	From, To               ident.Replica
	Term, LogTerm          ledger.Term
	Index, Commit, Flushed ledger.Index
	Offset                 batch.Offset
	// Start, in Append and Progress, is the highest log start that the sender
	// knows any leader to have had.
	Start batch.Offset
	Data  []byte
	// Batches is the payload of an outgoing message. Sending releases it.
	Batches disk.Range
}

// On the wire, big-endian:
//
//	kind 1 | the ten numbers above, 8 each | data length 4 | payload length 4 | data | payload
const (
	headerSize = 1 + 10*8 + 4 + 4
	// maxData bounds a metadata snapshot, the largest Data.
	maxData = 256 << 20
)

func (m *Message) appendTo(to []byte) []byte {
	to = append(to, byte(m.Kind))
	for _, number := range [...]uint64{
		uint64(m.Group), uint64(m.From), uint64(m.To), uint64(m.Term), uint64(m.LogTerm),
		uint64(m.Index), uint64(m.Commit), uint64(m.Flushed), uint64(m.Offset), uint64(m.Start),
	} {
		to = binary.BigEndian.AppendUint64(to, number)
	}
	to = binary.BigEndian.AppendUint32(to, uint32(len(m.Data)))
	to = binary.BigEndian.AppendUint32(to, uint32(m.Batches.Length))
	return append(to, m.Data...)
}

func decodeHeader(header []byte) (m Message, dataSize, payloadSize int, err error) {
	number := func(i int) uint64 { return binary.BigEndian.Uint64(header[1+8*i:]) }
	m = Message{
		Kind: Kind(header[0]), Group: ident.Group(number(0)), From: ident.Replica(number(1)), To: ident.Replica(number(2)),
		Term: ledger.Term(number(3)), LogTerm: ledger.Term(number(4)),
		Index: ledger.Index(number(5)), Commit: ledger.Index(number(6)), Flushed: ledger.Index(number(7)), Offset: batch.Offset(number(8)),
		Start: batch.Offset(number(9)),
	}
	dataSize, payloadSize = int(binary.BigEndian.Uint32(header[headerSize-8:])), int(binary.BigEndian.Uint32(header[headerSize-4:]))
	if dataSize > maxData || payloadSize > batch.MaxSize {
		err = fmt.Errorf("a message declares %d bytes of data and %d of batches", dataSize, payloadSize)
	}
	return m, dataSize, payloadSize, err
}
