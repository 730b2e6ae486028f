package groups

import (
	"errors"
	"strconv"
	"testing"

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
