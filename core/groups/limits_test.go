package groups

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/consumer"
	"github.com/millrace/millrace/core/groups/records"
)

func TestAFullShardRefusesNewGroupsOfEveryKindAndServesItsOwn(t *testing.T) {
	s, _ := newShard(t)
	commit := func(id string) (err error) {
		s.Commit(id, consumer.Commit{Epoch: -1, Offsets: []records.Offset{{Key: records.Key{Topic: "t"}}}}, func(outcome error) { err = outcome })
		return err
	}
	for i := range maxGroups {
		if err := commit(strconv.Itoa(i)); err != nil {
			t.Fatalf("group %d gets %v", i, err)
		}
	}
	_, heartbeat := join(s, "a")
	for way, err := range map[string]error{"a commit": commit("g"), "a heartbeat": heartbeat, "a join": s.Join(t.Context(), "g", classic.Join{}).Err} {
		if !errors.Is(err, kerr.PolicyViolation) {
			t.Errorf("%s for one group too many gets %v", way, err)
		}
	}
	if figures := s.Figures(); figures != (Figures{Groups: maxGroups, Offsets: maxGroups, Fullness: 1}) {
		t.Errorf("a full shard shows %+v", figures)
	}
	if err := errors.Join(commit("0"), s.Delete(t.Context(), "1"), commit("g")); err != nil {
		t.Errorf("an old group, or a new one in the place of another, gets %v", err)
	}
}

// joinWith leaves a classic member that never syncs, as a client does that goes away.
func joinWith(s *Shard, id, member string, metadata []byte) classic.JoinResult {
	return s.Join(context.Background(), id, classic.Join{
		Member:       records.Member{ID: member, SessionMillis: 600_000, RebalanceMillis: 600_000, Protocols: []records.Protocol{{Name: "range", Metadata: metadata}}},
		ProtocolType: "consumer",
	})
}

func TestMembersThatAreNeverStoredAreBoundedAcrossGroups(t *testing.T) {
	s, _ := newShard(t)
	const size = 4<<20 - 1024
	large, old := make([]byte, size), joinWith(s, "old", "", nil)
	var members []string
	for i := range maxJoinedBytes / size {
		result := joinWith(s, strconv.Itoa(i), "", large)
		if members = append(members, result.Member); result.Err != nil {
			t.Fatalf("member %d gets %v", i, result.Err)
		}
	}
	if err := joinWith(s, "new", "", large).Err; !errors.Is(err, kerr.GroupMaxSizeReached) {
		t.Errorf("one member too many gets %v", err)
	}
	if _, err := s.Leave(t.Context(), "0", []classic.Identity{{Member: members[0]}}); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); joinWith(s, "new", "", large).Err != nil; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the room of a member that left is not given to another")
		}
	}
	if err := joinWith(s, "old", old.Member, large).Err; err != nil {
		t.Errorf("a member that comes again with more gets %v", err)
	}
}
