package trial

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/faults/checker"
	"github.com/millrace/millrace/experiments/faults/history"
	"github.com/millrace/millrace/experiments/faults/nemesis"
)

// The broker has no switch for these faults. Each is planted just outside it, so
// that it behaves as a broker with the fault would.
func TestCheckerCatchesPlantedFaults(t *testing.T) {
	t.Parallel()
	type kinds = []nemesis.Kind
	early := scripted(kinds{nemesis.Pause}, kinds{nemesis.LostResponses}, kinds{nemesis.PowerLossAll})
	early.LyingFlushes = true
	tampered := scripted(kinds{nemesis.LostResponses}, kinds{nemesis.LostResponses}, kinds{nemesis.LostResponses})
	tampered.Tamper = func(conn net.Conn) net.Conn { return tamperer{conn} }

	results := runAll(t, early, tampered)
	if !results[0].Anomalies.Has(checker.Lost) {
		t.Errorf("acknowledging before the flush lost nothing\n%s", evidence(results[0]))
	}
	// Each fault strikes its own transactional id, and must be found there.
	for _, planted := range []struct {
		fault, id string
		want      []checker.Kind
	}{
		{"checking no sequences", "", []checker.Kind{checker.Duplicated}},
		{"committing what is aborted", "txn1", []checker.Kind{checker.AbortedRead}},
		{"aborting what is committed", "txn2", []checker.Kind{checker.LostWrite}},
		{"leaving a partition out of transactions", "txn3", []checker.Kind{checker.AbortedRead, checker.TornTransaction}},
		{"dropping offsets", "txn4", []checker.Kind{checker.TornOffset}},
	} {
		report := checker.Check(only(*results[1].History, planted.id))
		for _, kind := range planted.want {
			if !report.Has(kind) || !results[1].Anomalies.Has(kind) {
				t.Errorf("%s is not found as %s\n%s", planted.fault, kind, evidence(results[1]))
			}
		}
	}
	if report := checker.Check(only(*results[1].History, "txn5")); slices.ContainsFunc(report, func(a checker.Anomaly) bool {
		return slices.Contains([]checker.Kind{checker.AbortedRead, checker.TornTransaction, checker.LostWrite, checker.TornOffset}, a.Kind)
	}) {
		t.Errorf("an id with no planted fault has %v\n%s", report, evidence(results[1]))
	}
}

// only leaves one id's transactions in a history. The others' records become phantoms.
func only(h history.History, id string) *history.History {
	h.Transactions = slices.DeleteFunc(slices.Clone(h.Transactions), func(t history.Transaction) bool { return t.ID != id })
	h.StableFetches = slices.DeleteFunc(slices.Clone(h.StableFetches), func(f history.StableFetch) bool { return f.ID != id })
	return &h
}

// tamperer changes requests on their way. It relies on clients to write one whole request at a time.
type tamperer struct{ net.Conn }

func (t tamperer) Write(frame []byte) (int, error) {
	// A frame has a length, a key, a version, a correlation id and a client id.
	key := kmsg.Key(binary.BigEndian.Uint16(frame[4:]))
	if key != kmsg.Produce && key != kmsg.EndTxn && key != kmsg.TxnOffsetCommit {
		return t.Conn.Write(frame)
	}
	request, header := key.Request(), 14+int(binary.BigEndian.Uint16(frame[12:]))
	if request.SetVersion(int16(binary.BigEndian.Uint16(frame[6:]))); request.IsFlexible() {
		header++
	}
	if err := request.ReadFrom(bytes.Clone(frame[header:])); err != nil {
		return 0, err
	}
	plant(request)
	changed := request.AppendTo(bytes.Clone(frame[:header]))
	binary.BigEndian.PutUint32(changed, uint32(len(changed)-4))
	if _, err := t.Conn.Write(changed); err != nil {
		return 0, err
	}
	return len(frame), nil
}

func plant(request kmsg.Request) {
	switch r := request.(type) {
	case *kmsg.EndTxnRequest:
		r.Commit = r.TransactionalID == "txn1" || r.Commit && r.TransactionalID != "txn2"
	case *kmsg.TxnOffsetCommitRequest:
		if r.TransactionalID == "txn4" {
			r.Group = strings.ToUpper(r.Group)
		}
	case *kmsg.ProduceRequest:
		if r.TransactionID != nil && (*r.TransactionID != "txn3" || r.Topics[0].Partitions[0].Partition == 0) {
			return
		}
		r.TransactionID = nil
		for _, topic := range r.Topics {
			for _, p := range topic.Partitions {
				anonymize(p.Records)
			}
		}
	}
}

// anonymize takes a batch out of its transaction, and leaves the broker no sequence to check.
func anonymize(batch []byte) {
	const checksumAt, checkedFrom, flagsAt, transactional, producerFrom, producerTo = 17, 21, 22, 0x10, 43, 57
	batch[flagsAt] &^= transactional
	copy(batch[producerFrom:], bytes.Repeat([]byte{0xff}, producerTo-producerFrom))
	binary.BigEndian.PutUint32(batch[checksumAt:], crc32.Checksum(batch[checkedFrom:], crc32.MakeTable(crc32.Castagnoli)))
}
