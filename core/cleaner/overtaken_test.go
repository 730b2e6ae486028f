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

func TestAPassGoesOnAfterRetentionHasTakenItsFirstSegments(t *testing.T) {
	for _, when := range []string{"before the keys are read", "before the swap"} {
		r := newReplica(t, 1, "cleanup.policy", "compact,delete")
		for _, key := range []string{"a", "b"} {
			r.put("v", key)
			r.seal()
		}
		r.put("v", "a", "a")
		r.seal()
		survey := r.survey()
		r.beforeStep = func() {
			r.beforeStep = nil
			r.HideBefore(2)
			r.checkpoint()
		}
		if when == "before the keys are read" {
			r.beforeStep()
		}
		outcome, err := r.cleaner.Clean(t.Context(), r, survey)
		if read := r.check(); !outcome.Ran || len(read) != 1 || read[0].Offset != 3 {
			t.Errorf("with retention %s, the log has %v, and the pass says: %v", when, read, err)
		}
		r.checkFiles()
	}
}
