package payload

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/millrace/millrace/bench/audit"
)

var oneSize = []Size{{1000, 1}}

// bodies returns the next values of a source, without the room for their stamps.
func bodies(source *Source, count int) (all [][]byte) {
	for range count {
		value := bytes.Repeat([]byte{0xff}, source.NextSize())
		source.Fill(value)
		all = append(all, value[audit.MinRecordSize:])
	}
	return all
}

func TestRecordsDependOnlyOnSeedAndProducer(t *testing.T) {
	keys, sizes := Keys{Zipf, 100, 10, 1}, []Size{{30, 1}, {77, 2}}
	records := func(seed uint64, producer int, keysFirst bool) []byte {
		source := New(keys, sizes, Body{}, seed).Source(producer)
		var all [][]byte
		if !keysFirst {
			all = bodies(source, 50)
		}
		var named []byte
		for range 50 {
			named = append(named, source.NextKey()...)
		}
		if keysFirst {
			all = bodies(source, 50)
		}
		return append(named, slices.Concat(all...)...)
	}
	if first := records(1, 0, true); !bytes.Equal(first, records(1, 0, false)) || bytes.Equal(first, records(2, 0, true)) || bytes.Equal(first, records(1, 1, true)) {
		t.Error("the same seed and producer must give the same records, and any other must not")
	}
}

func TestKeysAndSizesFollowTheirDistributions(t *testing.T) {
	const draws = 200_000
	for distribution, want := range map[Distribution][]float64{
		RoundRobin: {0.25, 0.25, 0.25, 0.25},
		Uniform:    {0.25, 0.25, 0.25, 0.25},
		Zipf:       {12.0 / 25, 6.0 / 25, 4.0 / 25, 3.0 / 25},
	} {
		source := New(Keys{distribution, 4, 1, 1}, []Size{{20, 9}, {500, 1}}, Body{}, 1).Source(3)
		shares, large := make([]float64, 4), 0.0
		for range draws {
			shares[source.NextKeyIndex()] += 1.0 / draws
			if source.NextSize() == 500 {
				large += 1.0 / draws
			}
		}
		if !slices.EqualFunc(append(shares, large), append(want, 0.1), func(a, b float64) bool { return math.Abs(a-b) < 0.005 }) {
			t.Errorf("%s: keys %.3f, want %.3f; large values %.3f", distribution, shares, want, large)
		}
	}
	if key := New(Keys{}, oneSize, Body{}, 1).Source(0).NextKey(); key != nil {
		t.Errorf("without keys got %q", key)
	}
}

func TestKeysDifferAtTheLeastSize(t *testing.T) {
	for _, count := range []int{1, 64, 65, 4096, 4097} {
		generator, seen := New(Keys{Uniform, count, LeastKeySize(count), 1}, oneSize, Body{}, 1), map[string]bool{}
		for index := range generator.Keys() {
			seen[string(generator.Key(index))] = true
		}
		if len(seen) != count {
			t.Errorf("%d of %d keys differ", len(seen), count)
		}
	}
}

func TestValuesCompressByTheirShare(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, share := range []float64{0, 0.3, 0.9, 1} {
		all := slices.Concat(bodies(New(Keys{}, oneSize, Body{Compressible: share}, 1).Source(0), 300)...)
		if left := float64(len(encoder.EncodeAll(all, nil))) / float64(len(all)); math.Abs(left-(1-share)) > 0.03 {
			t.Errorf("with %v compressible, %.3f is left", share, left)
		}
	}
}

func TestAPoolIsSharedAndHasItsSize(t *testing.T) {
	generator, seen := New(Keys{}, oneSize, Body{Pool: 7}, 1), map[string]bool{}
	for _, body := range append(bodies(generator.Source(0), 200), bodies(generator.Source(1), 200)...) {
		seen[string(body)] = true
	}
	if len(seen) != 7 {
		t.Errorf("%d different bodies", len(seen))
	}
}

func TestAFileIsCutInOrder(t *testing.T) {
	got := bodies(New(Keys{}, []Size{{23, 1}}, Body{Data: []byte("0123456789")}, 1).Source(0), 4)
	if joined := string(bytes.Join(got, []byte(" "))); joined != "012 345 678 901" {
		t.Errorf("got %q", joined)
	}
}

func TestASourceDoesNotAllocate(t *testing.T) {
	value := make([]byte, 100)
	for _, body := range []Body{{}, {Compressible: 0.5, Pool: 9}, {Data: []byte("x")}} {
		source := New(Keys{Zipf, 100, 10, 1}, []Size{{20, 1}, {100, 1}}, body, 1).Source(0)
		if n := testing.AllocsPerRun(100, func() { source.NextKey(); source.Fill(value[:source.NextSize()]) }); n != 0 {
			t.Errorf("%v: %v allocations", body, n)
		}
	}
}
