package netio

import (
	"testing"
	"time"
)

func TestOnlyATurnJustAfterACrowdOfClientsWaits(t *testing.T) {
	for _, c := range []struct {
		clients int
		pause   time.Duration
		want    time.Duration
	}{{1, 0, 0}, {crowd - 1, 0, 0}, {crowd, 0, maxDeferral}, {3 * crowd, 0, maxDeferral}, {crowd, time.Second, 0}} {
		turn, clients, ran := turn{queued: true}, make([]connection, c.clients), 0
		for i := range 20 {
			turn.add(&clients[i%len(clients)], func() { ran++ })
		}
		turn.since = time.Now()
		if turn.finish(); c.pause > 0 {
			turn.since = turn.crowded.Add(c.pause)
		}
		if turn.lasts() != c.want || ran != 20 {
			t.Errorf("%v after %d clients, of whose requests %d ran, a turn lasts %v, want %v", c.pause, c.clients, ran, turn.lasts(), c.want)
		}
	}
}
