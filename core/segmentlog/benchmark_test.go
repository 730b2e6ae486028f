package segmentlog

import (
	"fmt"
	"testing"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/disk"
)

// benchmarkLog returns a function that appends a batch with a value of a size, to a log on the real disk.
func benchmarkLog(b *testing.B, size int) (*Log, func()) {
	l, err := Open(disk.OS{}, b.TempDir(), recovery(EmptyManifest(Mark{})))
	must(b, err)
	b.Cleanup(l.Close)
	one := []batch.Batch{stamped(0, 0, make([]byte, size))}
	return l, func() {
		one[0].Stamp(l.End().Offset, testEpoch)
		must(b, l.Append(one, Rolling{Bytes: 64 << 20, Millis: 1 << 60}))
		if l.ActiveStart() != l.Start() {
			must(b, l.DropBefore(l.ActiveStart()))
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{100, 2 << 10, 1 << 20} {
		b.Run(fmt.Sprint("bytes=", size), func(b *testing.B) {
			_, add := benchmarkLog(b, size)
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				add()
			}
		})
	}
}

// BenchmarkRead finds the run for a fetch, in logs of very different lengths.
func BenchmarkRead(b *testing.B) {
	for _, batches := range []int64{300, 3000, 30_000} {
		b.Run(fmt.Sprint("batches=", batches), func(b *testing.B) {
			l, add := benchmarkLog(b, 2000)
			for range batches {
				add()
			}
			b.ReportAllocs()
			for i := int64(0); b.Loop(); i++ {
				run, err := l.ReadFromOffset(batch.Offset(i*7919%batches), Limit{Before: Count(batches), Bytes: 64 << 10})
				must(b, err)
				run.Release()
			}
		})
	}
}
