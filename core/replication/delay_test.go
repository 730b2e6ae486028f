package replication

import (
	"log/slog"
	"strings"
	"testing"
	"time"
)

func TestAMoveThatWaitsSaysWhy(t *testing.T) {
	var log strings.Builder
	var delay Delay
	state := State{Leading: true, Leader: 1, Members: Membership{Voters: ids{1}, Learners: ids{2}}}
	waiting, logger, began := Steer(state, Goal{Voters: ids{2}, Leaving: ids{1}}), slog.New(slog.NewTextHandler(&log, nil)), time.Now()
	for _, c := range []struct {
		after time.Duration
		step  Step
		lines int
	}{
		{0, waiting, 0},
		{firstReport, waiting, 1},
		{firstReport + nextReport - 1, waiting, 1},
		{firstReport + nextReport, waiting, 2},
		{time.Hour, Step{Done: true}, 2},
		{2 * time.Hour, waiting, 2},
	} {
		delay.Note(logger, "orders-0", state, c.step, began.Add(c.after))
		if strings.Count(log.String(), `awaits="2.0 to catch up"`) != c.lines {
			t.Fatalf("after %v, the log is not %d lines with the reason:\n%s", c.after, c.lines, &log)
		}
	}
}
