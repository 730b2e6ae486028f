package replicas

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/core/cluster"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/replication"
)

const (
	// roundInterval is how often groups with unfinished business are looked at.
	roundInterval = 100 * time.Millisecond
	// repairTime bounds one attempt to report to the controller.
	repairTime = 5 * time.Second
)

// steward acts on the state of each group. Its fields belong to one goroutine.
type steward struct {
	*Manager
	// unfinished groups are looked at in every round, and the others when they change.
	unfinished map[ident.Group]bool
	// delays has the groups that this broker leads and that are not at their assignments.
	delays map[ident.Group]replication.Delay
	// troubled has the time since which a replica has been failed or leaderless.
	troubled   map[ident.Group]trouble
	asked      cluster.Requests
	rebalanced time.Time

	repairs   []metadata.Repair
	repairing atomic.Bool
}

func newSteward(m *Manager) *steward {
	return &steward{
		Manager: m, unfinished: map[ident.Group]bool{}, delays: map[ident.Group]replication.Delay{},
		troubled: map[ident.Group]trouble{}, rebalanced: time.Now(),
	}
}

func (s *steward) run(ctx context.Context) {
	rounds := time.NewTicker(roundInterval)
	defer rounds.Stop()
	for {
		round := false
		select {
		case <-s.wake:
		case <-rounds.C:
			round = true
		case <-ctx.Done():
			return
		}
		due, now := s.takeAll(&s.changed), time.Now()
		s.asked = s.Cluster.Leaders.Asked()
		for group := range s.asked {
			due[group] = true
		}
		if round {
			s.checkSpace()
			maps.Copy(due, s.unfinished)
			s.rebalance(due, now)
		}
		var leads []cluster.Lead
		for group := range due {
			leads = append(leads, s.tend(group, now))
		}
		s.Cluster.Leaders.Publish(leads)
		s.report(ctx)
	}
}

// rebalance picks the groups that this broker leads and should not: because
// another is preferred, or because its disk is full.
func (s *steward) rebalance(due map[ident.Group]bool, now time.Time) {
	full := s.Shared.DiskFull.Load()
	if !full && (!s.Settings.RebalanceLeaders || now.Sub(s.rebalanced) < s.Settings.RebalanceInterval) {
		return
	}
	s.rebalanced = now
	for group, r := range *s.running.Load() {
		if s.Cluster.Leaders.Of(group).Leader != s.Cluster.Self() {
			continue
		}
		if full {
			s.Cluster.HandOver(r, r.Assignment().Replicas)
		} else if r.Assignment().Replicas[0] != r.Self {
			due[group] = true
			s.asked.Add(group, cluster.Elect)
		}
	}
}

// tend does what a group needs now, and returns what this broker can say of its leadership.
func (s *steward) tend(group ident.Group, now time.Time) cluster.Lead {
	lead := cluster.Lead{Group: group, Leader: ident.NoBroker}
	delay := s.delays[group]
	delete(s.unfinished, group)
	delete(s.delays, group)
	r := s.Replica(group)
	if r == nil {
		delete(s.troubled, group)
		return lead
	}
	state, finished := r.State(), true
	switch {
	case s.isSoleSurvivor(r, state):
		s.refound(r, state, false)
		finished = false
	case state.Leading:
		delete(s.troubled, group)
		step := s.steer(r, state)
		if finished = step.Done; !finished {
			delay.Note(s.Logger, r.folder(), state, step, now)
			s.delays[group] = delay
		}
		lead.Leader, lead.Epoch = s.Cluster.Self(), state.Epoch
		lead.Generation = r.Assignment().Generation
		for _, replica := range r.Assignment().Hosts() {
			if slices.Contains(state.InSync, replica) {
				lead.InSync = append(lead.InSync, replica.Broker())
			}
		}
	case state.Err != nil || state.Leader == 0 && (r.Settings.UncleanRecovery || s.asked.Has(group, cluster.Rescue) || s.troubled[group].rescue != 0):
		s.recover(r, state, now)
		finished = false
	default:
		delete(s.troubled, group)
	}
	if !finished {
		s.unfinished[group] = true
	}
	return lead
}

// steer takes one step towards the assignment, and returns it. That is Done
// only once the metadata has the move as over too.
func (s *steward) steer(r *Replica, state replication.State) replication.Step {
	p := r.Assignment()
	step := replication.Steer(state, replication.Goal{Voters: p.Replicas, Leaving: p.Leaving, Revision: p.Revision})
	step.Take(r)
	switch {
	case step.Replace != 0:
		s.repair(r, metadata.Repair{Replace: step.Replace})
	case step.Done && (len(p.Leaving) > 0 || p.Original != nil):
		s.repair(r, metadata.Repair{})
		return replication.Step{Wait: "the controller to record the end of the move"}
	}
	if s.asked.Has(p.Group, cluster.Elect) && !state.Changing {
		s.Cluster.HandOver(r, p.Replicas[:1])
	}
	return step
}

func (s *steward) repair(r *Replica, repair metadata.Repair) {
	repair.Topic, repair.Partition, repair.Revision = r.Topic.ID, r.Index, r.Assignment().Revision
	s.repairs = append(s.repairs, repair)
}

// report sends the round's repairs as one command. While one is on its way the
// others are dropped, and come up again in a later round.
func (s *steward) report(ctx context.Context) {
	repairs := s.repairs
	if s.repairs = nil; len(repairs) == 0 || !s.repairing.CompareAndSwap(false, true) {
		return
	}
	s.loops.Go(func() {
		defer s.repairing.Store(false)
		ctx, cancel := context.WithTimeout(ctx, repairTime)
		defer cancel()
		if _, err := s.Cluster.Propose(ctx, metadata.Command{Repair: repairs}); err != nil {
			s.Logger.Debug("cannot report to the controller", "error", err)
		}
	})
}

// checkSpace refuses batches before the disk is full, so that Raft can still
// store its votes and retention its checkpoints.
func (m *Manager) checkSpace() {
	free, err := m.Shared.Files.FreeBytes(m.DataDir)
	m.Shared.Reserve.Keep(free)
	full := err == nil && free < m.Settings.MinFreeBytes || m.Shared.Reserve.Spent()
	if m.Shared.DiskFull.Swap(full) == full {
		return
	}
	if full {
		m.Logger.Error("refusing records until the disk has room", "free_bytes", free, "log.min.free.bytes", m.Settings.MinFreeBytes)
	} else {
		m.Logger.Info("the disk has room again")
	}
	m.Cluster.Leaders.SetFull(full)
}
