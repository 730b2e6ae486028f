package batch

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"
)

// usualRecords may stop early, but must pass no record that readRecord refuses
// or reads otherwise.
func TestUsualRecordsAgreeWithReadRecord(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	field := func(to []byte) []byte {
		size := []int{-1, 0, 1, 10, 63, 64, 100, 9000}[random.IntN(8)]
		return append(binary.AppendVarint(to, int64(size)), make([]byte, max(size, 0))...)
	}
	var passed, refused int64
	for range 20_000 {
		var data []byte
		var starts []int
		first, count, keyed := []int64{0, 62, 8190, 1<<20 - 2}[random.IntN(4)], 1+random.Int64N(4), random.IntN(4) == 0
		for i := range count {
			body := binary.AppendVarint([]byte{0}, random.Int64N(1<<random.IntN(24))-2)
			body = append(field(field(binary.AppendVarint(body, first+i))), 0)
			starts, data = append(starts, len(data)), append(binary.AppendVarint(data, int64(len(body))), body...)
		}
		for range random.IntN(3) {
			data[(starts[random.IntN(len(starts))]+len(data)+random.IntN(14)%len(data)-1)%len(data)] ^= 1 << random.IntN(8)
		}
		data = data[:len(data)-random.IntN(2)*random.IntN(4)]

		stopped, next, least, greatest := usualRecords(data, 0, first, first+count, keyed)
		at, atLeast, atGreatest := 0, false, false
		for i := first; i < stopped; i++ {
			r, end, err := readRecord(data, at)
			if err != nil || r.offsetDelta != i || keyed && !r.hasKey || r.timestampDelta < least || r.timestampDelta > greatest {
				t.Fatalf("record %d was passed with deltas %d to %d, and reads as %+v, %v", i, least, greatest, r, err)
			}
			at, atLeast, atGreatest = end, atLeast || r.timestampDelta == least, atGreatest || r.timestampDelta == greatest
		}
		if at != next || stopped > first && (!atLeast || !atGreatest) {
			t.Fatalf("it stopped at byte %d with deltas %d to %d, and the records end at %d", next, least, greatest, at)
		}
		if _, _, err := readRecord(data, at); err != nil && stopped < first+count {
			refused++
		}
		passed += stopped - first
	}
	if passed < 5000 || refused < 2000 {
		t.Errorf("only %d records were passed and %d refused", passed, refused)
	}
}

func TestAMissingTimestampVouchesForNoOther(t *testing.T) {
	rules := Rules{Now: 1000, MaxBehind: 10, MaxAhead: 10}
	if rules.allowsAll(NoTimestamp, 1000) || !rules.allowsAll(NoTimestamp, NoTimestamp) || !rules.allowsAll(990, 1010) || rules.allowsAll(989, 1000) {
		t.Error("a range of times is judged otherwise than each time in it")
	}
}
