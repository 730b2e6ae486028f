package replication

import (
	"slices"

	"github.com/millrace/millrace/core/ident"
)

// Goal is the membership that the metadata wants a group to have.
type Goal struct {
	Voters, Learners []ident.Replica
	// Leaving stay until every wanted voter votes. Any other member that is not
	// wanted has lost its data, and goes first.
	Leaving  []ident.Replica
	Revision uint64
}

// Step is the next thing for a leader to do. The zero Step is to wait.
type Step struct {
	Change   Change
	Transfer ident.Replica
	// Replace is a wanted replica that the group has already removed for good.
	Replace ident.Replica
	// Done is set when the members are the ones wanted.
	Done bool
}

// Current tells whether a replica leads, or keeps up with the leader.
func (s State) Current(replica ident.Replica) bool {
	return replica == s.Leader || slices.ContainsFunc(s.Followers, func(f Follower) bool { return f.Replica == replica && f.Current })
}

// Steer decides a leader's next step towards a goal. No step leaves the group
// without a majority of voters that are current.
func Steer(state State, goal Goal) Step {
	members := state.Members
	if !state.Leading || state.Changing || goal.Revision < members.Revision {
		return Step{}
	}
	change := func(operation Operation, replica ident.Replica) Step {
		return Step{Change: Change{Operation: operation, Replica: replica, Revision: goal.Revision}}
	}
	wanted, all := slices.Concat(goal.Voters, goal.Learners), slices.Concat(members.Voters, members.Learners)
	for _, replica := range all {
		if !slices.Contains(wanted, replica) && !slices.Contains(goal.Leaving, replica) && replica != state.Leader {
			return change(Remove, replica)
		}
	}
	for _, replica := range wanted {
		if slices.Contains(members.Removed, replica) {
			return Step{Replace: replica}
		}
		if !members.Has(replica) {
			return change(AddLearner, replica)
		}
	}
	waiting := false
	for _, replica := range goal.Voters {
		if !members.Votes(replica) && state.Current(replica) {
			return change(Promote, replica)
		}
		waiting = waiting || !members.Votes(replica)
	}
	for _, replica := range all {
		if slices.Contains(wanted, replica) || replica == state.Leader {
			continue
		}
		if !members.Votes(replica) || !waiting && state.survivesWithout(replica) {
			return change(Remove, replica)
		}
		waiting = true
	}
	if waiting {
		return Step{}
	}
	if slices.Contains(wanted, state.Leader) {
		return Step{Done: true}
	}
	if heir := slices.IndexFunc(goal.Voters, state.Current); heir >= 0 {
		return Step{Transfer: goal.Voters[heir]}
	}
	return Step{}
}

func (s State) survivesWithout(leaving ident.Replica) bool {
	current := 0
	for _, voter := range s.Members.Voters {
		if voter != leaving && s.Current(voter) {
			current++
		}
	}
	return 2*current > len(s.Members.Voters)-1
}

// Take carries out a step's change or transfer.
func (s Step) Take(group Group) {
	if s.Change.Operation != 0 {
		group.ChangeMembers(s.Change)
	} else if s.Transfer != 0 {
		group.Transfer(s.Transfer)
	}
}
