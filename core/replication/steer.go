package replication

import (
	"cmp"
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

// Step is the next thing for a leader to do. With nothing set but Wait, it is to wait.
type Step struct {
	// Wait tells an operator what for.
	Wait     string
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
	switch {
	case !state.Leading:
		return Step{Wait: "a leader"}
	case state.Changing:
		return Step{Wait: state.Awaits}
	case goal.Revision < members.Revision:
		return Step{Wait: "newer metadata"}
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
	var wait string
	for _, replica := range goal.Voters {
		if !members.Votes(replica) && state.Current(replica) {
			return change(Promote, replica)
		}
		if !members.Votes(replica) {
			wait = replica.String() + " to catch up"
		}
	}
	for _, replica := range all {
		if slices.Contains(wanted, replica) || replica == state.Leader {
			continue
		}
		if !members.Votes(replica) || wait == "" && state.survivesWithout(replica) {
			return change(Remove, replica)
		}
		wait = cmp.Or(wait, "a majority that keeps up without "+replica.String())
	}
	if wait != "" {
		return Step{Wait: wait}
	}
	if slices.Contains(wanted, state.Leader) {
		return Step{Done: true}
	}
	if heirs := state.Heirs(goal.Voters); len(heirs) > 0 {
		return Step{Transfer: heirs[0]}
	}
	return Step{Wait: "an heir that keeps up"}
}

// Heirs returns the candidates that could take over from this leader. They keep
// their order, but one that has missed more transfers comes later, so that a
// replica which keeps up and cannot campaign holds nothing up.
func (s State) Heirs(candidates []ident.Replica) []ident.Replica {
	missed := map[ident.Replica]int{}
	for _, f := range s.Followers {
		missed[f.Replica] = f.Missed
	}
	heirs := slices.DeleteFunc(slices.Clone(candidates), func(r ident.Replica) bool {
		return !s.Leading || r == s.Leader || !s.Members.Votes(r) || !s.Current(r)
	})
	slices.SortStableFunc(heirs, func(a, b ident.Replica) int { return missed[a] - missed[b] })
	return heirs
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
