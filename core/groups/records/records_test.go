package records

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/core/ident"
)

func TestCommandsAndSnapshotsKeepEveryField(t *testing.T) {
	old := Offset{Key{"t", 1}, ident.UUID{7}, 3, 1 << 40, -1, "näme", 1_700_000_000_000, 5, 0}
	renewed, other := old, old
	renewed.Offset, other.Partition = old.Offset+1, 2
	generation := Generation{4, "consumer", "range", "m", []Member{{"m", new("i"), "c", "/h", 1, 2, []Protocol{{"range", []byte{0xff}}}, []byte{0xfe}}}, 9, true}
	var store, restored Store
	for _, command := range []Command{
		{Group: "g", Commit: []Offset{old, other}},
		{Group: "g", Generation: &generation},
		{Group: "g", Commit: []Offset{renewed}},
		{Group: "g", Expire: []Offset{old, other}, DeleteIfBare: true}, // The first was committed again meanwhile.
		{Group: "gone", Commit: []Offset{old}},
		{Group: "gone", Remove: []Key{old.Key}, DeleteIfBare: true},
	} {
		store.Apply(command.Encode())
	}
	if err := restored.Restore(store.Snapshot()); err != nil {
		t.Fatal(err)
	}
	want := map[string]*Group{"g": {Generation: generation, Offsets: map[Key]Offset{renewed.Key: renewed}}}
	if !reflect.DeepEqual(store.groups, want) || !reflect.DeepEqual(restored.groups, want) {
		t.Errorf("the store is %s, and its copy %s", store.Snapshot(), restored.Snapshot())
	}
	if store.bytes != restored.bytes || store.bytes < len(store.Snapshot()) {
		t.Errorf("a snapshot of %d bytes is counted as %d, and in the copy as %d", len(store.Snapshot()), store.bytes, restored.bytes)
	}
	store.bytes = maxBytes
	if !store.Fits("g", []Offset{old}) || store.Fits("g", []Offset{other}) {
		t.Error("a full store must take a new value for an offset, and no new offset")
	}
	grown := generation
	grown.Members = append(slices.Clone(generation.Members), Member{ID: "newcomer"})
	if !store.FitsGeneration("g", &grown) {
		t.Error("a full store must let a group rebalance")
	}
	store.bytes += heldBytes
	if store.FitsGeneration("g", &grown) || !store.FitsGeneration("g", &generation) || !store.FitsGeneration("new", &Generation{}) {
		t.Error("a store with no room left must take a generation that is no larger or is empty, and no other")
	}
}

func TestSmallFollowsTheSize(t *testing.T) {
	var store, restored Store
	store.Apply((&Command{Group: "g", Commit: []Offset{{Metadata: strings.Repeat("m", smallBytes)}}}).Encode())
	if err := restored.Restore(store.Snapshot()); err != nil || store.Small() || restored.Small() {
		t.Errorf("a large store is small: %v, and its copy: %v (%v)", store.Small(), restored.Small(), err)
	}
	if store.Apply((&Command{Group: "g", Delete: true}).Encode()); !store.Small() {
		t.Error("an emptied store is not small")
	}
}

// tape is a machine whose state is all its commands.
type tape struct{ state []byte }

func (m *tape) Apply(command []byte) []byte { m.state = append(m.state, command...); return m.state }
func (m *tape) Snapshot() []byte            { return m.state }
func (m *tape) Restore(state []byte) error  { m.state = state; return nil }

func TestAGuestSharesCommandsAndSnapshots(t *testing.T) {
	copied := &tape{[]byte("stale")}
	store, restored := Store{Guest: &tape{}}, Store{Guest: copied}
	if err := restored.Restore(store.Snapshot()); err != nil || copied.state != nil {
		t.Errorf("an empty guest was restored as %q (%v)", copied.state, err)
	}
	store.Apply(ForGuest([]byte("{")))
	store.Apply((&Command{Group: "g", Commit: []Offset{{}}}).Encode())
	if result := store.Apply(ForGuest([]byte{commitFormat})); string(result) != "{\x01" {
		t.Errorf("the guest's result is %q", result)
	}
	if err := restored.Restore(store.Snapshot()); err != nil || string(copied.state) != "{\x01" || len(restored.groups) != 1 {
		t.Errorf("the copy has %q and %d groups (%v)", copied.state, len(restored.groups), err)
	}
}

func TestASnapshotFromBeforeTransactionsIsRead(t *testing.T) {
	const snapshot = `[{"group":"g","generation":{"number":4,"protocol_type":"consumer","since":9},` +
		`"commit":[{"t":"t","p":1,"id":"BwAAAAAAAAAAAAAAAAAAAA","v":3,"o":42,"e":-1,"at":5}]}]`
	offset := Offset{Key: Key{"t", 1}, TopicID: ident.UUID{7}, Image: 3, Offset: 42, Epoch: -1, Committed: 5}
	want := map[string]*Group{"g": {Generation: Generation{Number: 4, ProtocolType: "consumer", Since: 9}, Offsets: map[Key]Offset{offset.Key: offset}}}
	guest := &tape{[]byte("stale")}
	store := Store{Guest: guest}
	if err := store.Restore([]byte(snapshot)); err != nil || !reflect.DeepEqual(store.groups, want) || guest.state != nil {
		t.Errorf("it was read as %q (%v)", store.Snapshot(), err)
	}
	if err := store.Restore([]byte(snapshot[:40])); err == nil || !reflect.DeepEqual(store.groups, want) {
		t.Errorf("a part of it left %q (%v)", store.Snapshot(), err)
	}
	if err := store.Restore([]byte("[]")); err != nil || len(store.groups) > 0 {
		t.Errorf("an empty one was read as %q (%v)", store.Snapshot(), err)
	}
}
