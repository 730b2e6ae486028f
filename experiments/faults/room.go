package main

import (
	"context"
	"time"
)

const (
	// The machine has room if probeNaps sleeps of napTime overrun by less than half.
	probeNaps = 20
	napTime   = 10 * time.Millisecond
)

// awaitRoom holds back the next run while others go on and the machine is busy.
// Starved brokers miss their own timeouts, and would fail for want of a core.
func awaitRoom(ctx context.Context, running func() int) {
	for running() > 0 && ctx.Err() == nil {
		began := time.Now()
		for range probeNaps {
			time.Sleep(napTime)
		}
		if time.Since(began) < probeNaps*napTime*3/2 {
			return
		}
	}
}
