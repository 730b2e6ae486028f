package multiraft

import (
	"slices"
	"testing"
)

// linkedAtStart is taken before any test starts an engine.
var linkedAtStart = []uint64{receiveQueueLength, proposalQueueLength, readQueueLength, proposalShards, entrySliceSize, entrySliceSpare}

// A link to a name that dragonboat no longer has still builds, and is then zero.
func TestLinkedSettingsAreDragonboats(t *testing.T) {
	if want := []uint64{1024, 2048, 4096, 16, 512, 96}; !slices.Equal(linkedAtStart, want) {
		t.Errorf("the linked settings start as %v, and dragonboat's defaults are %v", linkedAtStart, want)
	}
}
