package main

import "testing"

func TestPooledBuffersEarnTheHeapNoHeadroom(t *testing.T) {
	for _, c := range []struct {
		liveMiB, pooledMiB int64
		want               int
	}{{0, 0, 200}, {8, 0, 100}, {500, 0, 100}, {40, 32, 20}, {34, 32, 23}, {132, 32, 75}, {10, 32, 80}, {4000, 4000, 1}} {
		if got := collectorPercent(c.liveMiB<<20, c.pooledMiB<<20); got != c.want {
			t.Errorf("%d MiB with %d pooled may grow by %d%%, want %d%%", c.liveMiB, c.pooledMiB, got, c.want)
		}
	}
}
