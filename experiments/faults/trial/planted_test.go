package trial

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/faults/checker"
	"github.com/millrace/millrace/experiments/faults/nemesis"
)

// The broker has no switch for these faults. Each is planted just outside it, so
// that it behaves as a broker with the fault would.
func TestCheckerCatchesPlantedFaults(t *testing.T) {
	t.Parallel()
	type kinds = []nemesis.Kind
	early := scripted(kinds{nemesis.Pause}, kinds{nemesis.LostResponses}, kinds{nemesis.PowerLossAll})
	early.LyingFlushes = true
	unchecked := scripted(kinds{nemesis.LostResponses}, kinds{nemesis.LostResponses}, kinds{nemesis.LostResponses})
	unchecked.Tamper = func(conn net.Conn) net.Conn { return anonymizer{conn} }

	results := runAll(t, early, unchecked)
	if !results[0].Anomalies.Has(checker.Lost) {
		t.Errorf("acknowledging before the flush lost nothing\n%s", evidence(results[0]))
	}
	if !results[1].Anomalies.Has(checker.Duplicated) {
		t.Errorf("checking no sequences duplicated nothing\n%s", evidence(results[1]))
	}
}

// anonymizer takes the producer id out of each batch, which leaves the broker no
// sequence to check. It relies on franz-go to write one whole request at a time.
type anonymizer struct{ net.Conn }

func (a anonymizer) Write(frame []byte) (int, error) {
	// A frame has a length, a key, a version, a correlation id and a client id.
	if kmsg.Key(binary.BigEndian.Uint16(frame[4:])) != kmsg.Produce {
		return a.Conn.Write(frame)
	}
	frame = bytes.Clone(frame)
	request := kmsg.ProduceRequest{Version: int16(binary.BigEndian.Uint16(frame[6:]))}
	body := frame[14+binary.BigEndian.Uint16(frame[12:]):]
	if request.IsFlexible() {
		body = body[1:]
	}
	if err := request.ReadFrom(body); err != nil {
		return 0, err
	}
	// The decoded batches point into the frame.
	const checksumAt, checkedFrom, producerFrom, producerTo = 17, 21, 43, 57
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			copy(p.Records[producerFrom:], bytes.Repeat([]byte{0xff}, producerTo-producerFrom))
			binary.BigEndian.PutUint32(p.Records[checksumAt:], crc32.Checksum(p.Records[checkedFrom:], crc32.MakeTable(crc32.Castagnoli)))
		}
	}
	return a.Conn.Write(frame)
}
