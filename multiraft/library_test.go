package multiraft

import (
	"slices"
	"testing"
)

// A link to a name that dragonboat no longer has still builds, and is then zero.
func TestLinkedSettingsAreDragonboats(t *testing.T) {
	linked := []uint64{receiveQueueLength, proposalQueueLength, readQueueLength, proposalShards, entrySliceSize, entrySliceSpare}
	if want := []uint64{1024, 2048, 4096, 16, 512, 96}; !slices.Equal(linked, want) {
		t.Errorf("the linked settings start as %v, and dragonboat's defaults are %v", linked, want)
	}
}
