package replicas

import (
	"errors"
	"slices"
	"time"

	"github.com/millrace/millrace/core/cluster"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/replication"
)

// A replica that may found its group again first leaves time for each that has a
// better claim: this much for unclean.leader.election.enable, and this much at
// the operator's word.
const (
	uncleanWait = 10 * time.Second
	rescueWait  = 300 * time.Millisecond
)

// trouble is a replica that has failed, or has no leader.
type trouble struct {
	since time.Time
	// failed is the group whose failure has been seen.
	failed replication.Group
	// rescue is the partition's revision when the operator asked, at asked, for an unclean election.
	rescue uint64
	asked  time.Time
}

// isSoleSurvivor tells whether this is the sound one of two voters, of which the
// other has lost its data. That one cannot be voted out. But nothing was committed
// without this one, which can therefore found the group again and lose nothing.
// Only it can know that it is sound.
func (s *steward) isSoleSurvivor(r *Replica, state replication.State) bool {
	voters := state.Members.Voters
	if state.Err != nil || state.Promoting || len(voters) != 2 || !state.Members.Votes(r.Self) || state.Members.Revision > r.Assignment().Revision {
		return false
	}
	other := metadata.Except(voters, []ident.Replica{r.Self})[0]
	return !slices.Contains(r.Assignment().Hosts(), other) || s.asked.Has(r.Assignment().Group, cluster.Survive)
}

func (s *steward) refound(r *Replica, state replication.State, unclean bool) {
	epoch := max(s.Cluster.Leaders.Of(r.Assignment().Group).Epoch, state.Epoch) + 1
	s.repair(r, metadata.Repair{Refound: r.Self, Epoch: epoch, Unclean: unclean})
}

// recover deals with a replica that has failed, or that may found its group again.
func (s *steward) recover(r *Replica, state replication.State, now time.Time) {
	p := r.Assignment()
	t, known := s.troubled[p.Group]
	defer func() { s.troubled[p.Group] = t }()
	if state.Err != nil && t.failed != r.Group {
		if r.Partition != nil || r.unopened == nil || r.unopened.Error() != state.Err.Error() {
			s.Logger.Error("a replica has stopped", "partition", r.folder(), "error", state.Err)
		}
		t.since, t.failed = now, r.Group
	} else if !known {
		t.since = now
	}
	if s.asked.Has(p.Group, cluster.Rescue) {
		t.rescue, t.asked = p.Revision, now
	}
	lost, lead, voters := errors.Is(state.Err, replication.ErrLost), s.Cluster.Leaders.Of(p.Group), state.Members.Voters
	if len(voters) > len(p.Hosts()) {
		// A replica that has failed hears of no removal, so the metadata knows better.
		voters = p.Hosts()
	}
	if lost && len(voters) == 2 && state.Members.Votes(r.Self) {
		s.Cluster.Leaders.Ask(metadata.Except(voters, []ident.Replica{r.Self})[0].Broker(), cluster.Survive, p.Group)
	}
	switch rank := claimRank(r, state); {
	case state.Err != nil && !lost:
		if now.Sub(t.since) > retryInterval {
			s.mu.Lock()
			s.retry[p.Group], t.since = true, now
			s.mu.Unlock()
		}
	case lead.Leader != ident.NoBroker && lead.Leader != s.Cluster.Self():
		// The data is given up only once a leader vouches for other copies.
		others := slices.DeleteFunc(slices.Clone(lead.InSync), func(b ident.Broker) bool { return b == s.Cluster.Self() })
		if t.rescue = 0; lost && len(others) > len(voters)/2 {
			s.repair(r, metadata.Repair{Replace: r.Self})
		}
	case t.rescue == p.Revision && now.Sub(t.asked) >= rank*rescueWait,
		r.Settings.UncleanRecovery && (now.Sub(t.since) >= (rank+1)*uncleanWait || len(p.Hosts()) == 1 && now.Sub(t.since) >= time.Second):
		s.Logger.Warn("founding a partition again from this replica alone, which may lose records", "partition", r.folder())
		s.refound(r, state, true)
		t.since, t.rescue = now, 0
	}
}

// claimRank puts whole replicas first, then damaged ones, then those still copying.
func claimRank(r *Replica, state replication.State) time.Duration {
	hosts := r.Assignment().Hosts()
	rank := slices.Index(hosts, r.Self)
	switch {
	case state.Err != nil:
		rank += len(hosts)
	case !state.Members.Votes(r.Self):
		rank += 2 * len(hosts)
	}
	return time.Duration(rank)
}
