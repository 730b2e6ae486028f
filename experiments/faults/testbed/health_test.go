package testbed

import (
	"bytes"
	"context"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/experiments/faults/history"
	"github.com/millrace/millrace/experiments/faults/machine"
)

func TestMain(m *testing.M) {
	machine.Main()
	os.Exit(m.Run())
}

func TestEvidenceHasEachBrokersViewAndStacks(t *testing.T) {
	ctx, abort := context.WithCancelCause(t.Context())
	defer abort(nil)
	recorder := history.NewRecorder(history.History{})
	c, err := New(Config{Brokers: 1, Voters: 1, ReplicationFactor: 1, Topics: []Topic{{Name: history.Topic, Partitions: 1}}}, recorder, abort)
	if err != nil {
		t.Fatal(err)
	}
	c.AwaitServing(ctx)
	c.CreateTopic(ctx, c.Topics[0])
	c.keepEvidence(ctx)
	c.Close()
	timeline := recorder.History().Timeline
	if !slices.ContainsFunc(timeline, func(n history.Note) bool { return strings.Contains(n.Text, "broker 1 reports {Brokers:[1]") }) {
		t.Errorf("the timeline has no view: %+v", timeline)
	}
	if log := c.Logs()[1]; !bytes.Contains(log, []byte("multiraft.(*Host).runClock")) {
		t.Errorf("the log has no stacks:\n%s", log)
	}
}
