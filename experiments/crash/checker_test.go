package crash

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

func TestCheckerNamesEachFault(t *testing.T) {
	for _, c := range []struct {
		sequences []int // of the records in the log; 0 and 1 were acknowledged, 2 and 3 only sent
		edit      func(last *kgo.Record)
		want      []fault
	}{
		{sequences: []int{0, 1}},
		{sequences: []int{0, 1, 2, 3}},
		{sequences: []int{0}, want: []fault{lost}},
		{sequences: []int{0, 2}, want: []fault{lost}},
		{sequences: []int{0, 1, 1}, want: []fault{duplicated}},
		{sequences: []int{0, 1, 3, 2}, want: []fault{reordered}},
		{sequences: []int{0, 1, 4}, want: []fault{phantom}},
		{sequences: []int{0, 1}, edit: func(r *kgo.Record) { r.Value[0]++ }, want: []fault{damaged}},
		{sequences: []int{0, 1}, edit: func(r *kgo.Record) { r.Offset++ }, want: []fault{damaged}},
		{sequences: []int{0, 1}, edit: func(r *kgo.Record) { r.LeaderEpoch-- }, want: []fault{epochFell}},
	} {
		l := newLedger()
		writer := l.newWriter(0)
		for offset := range int64(4) {
			if r := l.next(writer); offset < 2 {
				r.Offset = offset
				l.told(r, true, "acks=all")
			}
		}
		var log rawclient.Log
		for offset, sequence := range c.sequences {
			id := recordID{writer, sequence}
			log.Records = append(log.Records, &kgo.Record{Key: id.key(), Value: id.value(), Offset: int64(offset), LeaderEpoch: 1})
		}
		if c.edit != nil {
			c.edit(log.Records[len(log.Records)-1])
		}
		l.audit(0, 1, log, true)
		if !slices.EqualFunc(l.violations, c.want, func(v violation, want fault) bool { return v.fault == want }) {
			t.Errorf("a log of %v gave %v, want %v", c.sequences, l.violations, c.want)
		}
	}
}

// The scenario that passes in TestPowerLoss must fail once flushes do nothing,
// or its passing would prove nothing.
func TestCheckerReportsLossesWithoutTheFlush(t *testing.T) {
	t.Parallel()
	broken := powerLoss
	// Pebble's write-ahead log has the same suffix as a segment, and keeps its flushes.
	broken.always = simdisk.Skip(func(op simdisk.Op) bool { return simdisk.On(".log", simdisk.Flush)(op) && !inPebble(op) })
	for seed := range uint64(10) {
		for _, v := range broken.run(t, seed) {
			if v.fault == lost && strings.HasPrefix(v.detail, "acks=all") {
				t.Logf("seed %d: %s", seed, v.detail)
				return
			}
		}
	}
	t.Error("no record acknowledged at acks=all was reported lost")
}
