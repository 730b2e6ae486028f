package replication

import (
	"slices"
	"testing"

	"github.com/millrace/millrace/core/ident"
)

type ids = []ident.Replica

func TestSteer(t *testing.T) {
	for _, c := range []struct {
		name    string
		members Membership
		down    ids
		goal    Goal
		// want has each change, with the leader before it, up to Done or a wait.
		want []Change
		done bool
	}{
		{"nothing to do", Membership{Voters: ids{1, 2, 3}}, nil, Goal{Voters: ids{3, 2, 1}}, nil, true},
		{"a lost replica goes first", Membership{Voters: ids{1, 2, 3}}, ids{3}, Goal{Voters: ids{1, 2, 4}},
			[]Change{{Remove, 3, 0}, {AddLearner, 4, 0}, {Promote, 4, 0}}, true},
		{"a moved replica goes last", Membership{Voters: ids{1, 2, 3}}, nil, Goal{Voters: ids{1, 2, 4}, Leaving: ids{3}},
			[]Change{{AddLearner, 4, 0}, {Promote, 4, 0}, {Remove, 3, 0}}, true},
		{"the leader hands over before it goes", Membership{Voters: ids{1}}, nil, Goal{Voters: ids{2}, Leaving: ids{1}},
			[]Change{{AddLearner, 2, 0}, {Promote, 2, 0}, {Remove, 1, 0}}, true},
		{"a replica that is behind gets no vote", Membership{Voters: ids{1, 2}}, ids{4}, Goal{Voters: ids{1, 4}, Leaving: ids{2}},
			[]Change{{AddLearner, 4, 0}}, false},
		{"no removal costs the majority", Membership{Voters: ids{1, 2, 3}}, ids{2}, Goal{Voters: ids{1, 2}, Leaving: ids{3}}, nil, false},
		{"old metadata undoes nothing", Membership{Voters: ids{1, 2}, Revision: 9}, nil, Goal{Voters: ids{1}, Revision: 8}, nil, false},
	} {
		state := State{Leading: true, Leader: 1, Members: c.members}
		var changes []Change
		var step Step
		for range 10 {
			state.Followers = nil
			for _, replica := range slices.Concat(state.Members.Voters, state.Members.Learners) {
				state.Followers = append(state.Followers, Follower{Replica: replica, Current: !slices.Contains(c.down, replica)})
			}
			if step = Steer(state, c.goal); step.Transfer != 0 {
				state.Leader = step.Transfer
			} else if step.Change.Replica == state.Leader {
				t.Errorf("%s: the leader changes its own membership", c.name)
			} else if step.Change.Operation != 0 {
				changes, state.Members = append(changes, step.Change), state.Members.After(step.Change)
			}
		}
		if !slices.Equal(changes, c.want) || step.Done != c.done {
			t.Errorf("%s: changes %v and then %+v", c.name, changes, step)
		}
	}
}

func TestARemovedReplicaIsReplacedAndNotAddedAgain(t *testing.T) {
	members := Membership{Voters: ids{1, 2}}.After(Change{Remove, 2, 0})
	if step := Steer(State{Leading: true, Leader: 1, Members: members}, Goal{Voters: ids{1, 2}}); step.Replace != 2 {
		t.Errorf("the step is %+v", step)
	}
	if after := members.After(Change{AddLearner, 2, 0}).After(Change{Remove, 1, 0}); after.Has(2) || !after.Votes(1) {
		t.Errorf("changes that Raft rejects gave %+v", after)
	}
}
