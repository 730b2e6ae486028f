package replication

import (
	"fmt"
	"log/slog"
	"time"
)

// A group that is not at its goal is first reported after firstReport, and then
// every nextReport. A long copy is a delay too, so this is no warning.
const (
	firstReport = 10 * time.Second
	nextReport  = 30 * time.Second
)

// Delay logs why a leader has not reached its goal. The zero Delay is ready.
type Delay struct{ since, due time.Time }

// Note must be given each step that Steer decides for the named group.
func (d *Delay) Note(logger *slog.Logger, name string, state State, step Step, now time.Time) {
	switch {
	case step.Done || !state.Leading:
		*d = Delay{}
	case d.since.IsZero():
		d.since, d.due = now, now.Add(firstReport)
	case !now.Before(d.due):
		d.due = now.Add(nextReport)
		logger.Info("a change of replicas is not finished", "partition", name, "after", now.Sub(d.since).Round(time.Second),
			"awaits", step.awaits(), "epoch", state.Epoch, "members", fmt.Sprintf("%+v", state.Members), "followers", fmt.Sprintf("%+v", state.Followers))
	}
}

func (s Step) awaits() string {
	switch {
	case s.Change.Operation != 0:
		verbs := map[Operation]string{AddLearner: "addition", Promote: "promotion", Remove: "removal"}
		return fmt.Sprintf("the %s of %s", verbs[s.Change.Operation], s.Change.Replica)
	case s.Transfer != 0:
		return fmt.Sprint("a hand-over to ", s.Transfer)
	case s.Replace != 0:
		return fmt.Sprint("the controller's replacement of ", s.Replace)
	}
	return s.Wait
}
