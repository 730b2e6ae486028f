package cleaner_test

import (
	"errors"
	"testing"

	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/segmentlog"
)

// The step has no draft. It would put the old log's progress, and with it the old
// log's memory of lost tombstones, in the place of the new one's.
func TestAPassTakesNoStepInALogThatWasInstalledMeanwhile(t *testing.T) {
	r := newReplica(t, 1)
	r.put("v", "a", "b")
	r.seal()
	r.beforeStep = func() {
		must(t, r.Install(partition.Offer{Mark: segmentlog.Mark{Batches: 10, Offset: 10}}, r.store))
	}
	_, err := r.pass(t.Context())
	if progress := r.survey().Progress; !errors.Is(err, segmentlog.ErrStale) || progress.Dirty != 0 {
		t.Errorf("the new log has the progress %+v, and the pass says: %v", progress, err)
	}
}

func TestAPassEndsWhenTheTopicIsNoLongerCompacted(t *testing.T) {
	r := newReplica(t, 1)
	r.put("v", "a", "a")
	r.seal()
	r.beforeStep = func() {
		topic := *r.topic
		topic.Compact = false
		r.Configure(&topic)
	}
	if _, err := r.pass(t.Context()); !errors.Is(err, segmentlog.ErrStale) {
		t.Errorf("the pass says: %v", err)
	}
	r.wantOffsets("after the change", 0, 1)
	r.checkFiles()
}
