package multiraft

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lni/dragonboat/v4/raftpb"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/multiraft/peer"
)

// A group with a leader that is heard from gets no ticks, so it costs the engine
// nothing and cannot time out under load. Ticks start when the leader is
// suspected, and from there the election is the engine's, with its pre-vote.
const (
	// tickInterval makes an election round take 200 to 400 ms.
	tickInterval      = 20 * time.Millisecond
	heartbeatInterval = 250 * time.Millisecond
	// leaderSilence makes a follower suspect its leader, and quorumSilence makes
	// a leader step down.
	leaderSilence = 1500 * time.Millisecond
	quorumSilence = 2500 * time.Millisecond
	// After hurryTime without a leader, ticks come only every slowTick, so that
	// a round can finish on a slow disk or network.
	hurryTime = 2 * time.Second
	slowTick  = 60 * time.Millisecond
	// longElection without a leader is logged.
	longElection = 10 * time.Second
	// Before it campaigns, a replica that starts has startGrace to hear of a
	// leader. In a new group the first founder has founderGrace to become one.
	startGrace   = 600 * time.Millisecond
	founderGrace = 3 * time.Second
	// proposalTime is far longer than the engine takes, unless its queue dropped the proposal.
	proposalTime = 5 * time.Second
)

// election is a replica's clock while it does not lead.
type election struct {
	// begun is set once the engine takes the replica's messages.
	begun bool
	// heard is the last sign of a leader.
	heard time.Time
	// Ticking starts at restlessFrom, unless that is zero.
	restlessFrom, ticked time.Time
	// reported is the restlessFrom of the last wait for a leader that was logged.
	reported time.Time
}

func isElection(t raftpb.MessageType) bool {
	return t == raftpb.RequestPreVote || t == raftpb.RequestPreVoteResp || t == raftpb.RequestVote || t == raftpb.RequestVoteResp || t == raftpb.NoOP
}

func (h *Host) runClock(ctx context.Context) {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	disk := &diskWatch{limit: h.settings.FlushTimeout}
	for beaten := time.Now(); ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		now := time.Now()
		disk.tick(now)
		beat := now.Sub(beaten) >= heartbeatInterval
		if beat {
			beaten = now
		}
		for _, g := range h.all() {
			if beat || g.restless.Load() {
				g.tick(now, beat, disk)
			}
		}
	}
}

func (g *Group) tick(now time.Time, beat bool, disk *diskWatch) {
	g.mu.Lock()
	if !g.halted && g.following.begun {
		if g.leading != nil {
			g.tickLeader(now, beat)
		} else if !g.removed() {
			g.tickFollower(now)
		}
		if beat {
			g.checkDisk(disk)
		}
	}
	leading := g.leading != nil
	g.unlockAndPublish()
	if beat && leading && g.partition != nil {
		g.partition.ExpireAppends(now)
	}
}

// diskWatch times the disk, by the time for which the process has been running.
type diskWatch struct {
	limit time.Duration
	// resumed is the end of the last long gap between ticks.
	ticked, resumed time.Time
}

func (d *diskWatch) tick(now time.Time) {
	if now.Sub(d.ticked) > max(d.limit/4, heartbeatInterval) {
		d.resumed = now
	}
	d.ticked = now
}

// overdue judges what began at since, which is zero for nothing.
func (d *diskWatch) overdue(since time.Time) bool {
	return !since.IsZero() && min(d.ticked.Sub(since), d.ticked.Sub(d.resumed)) > d.limit
}

// checkDisk stops a replica whose disk hangs, since it would go on sending
// heartbeats while nothing could commit. A save that hangs holds up all the groups
// of its worker, so it stops them all. Without this replica, two voters could do nothing.
func (g *Group) checkDisk(disk *diskWatch) {
	save := g.host.workers.saving(g.spec.Group).Load()
	hung := save != nil && disk.overdue(*save) || g.partition != nil && disk.overdue(g.partition.FlushingSince())
	if hung && len(g.members.Voters) > 2 {
		g.fail(fmt.Errorf("a write or flush has taken more than log.flush.timeout.ms (%v)", disk.limit))
	}
}

func (g *Group) tickLeader(now time.Time, beat bool) {
	l := g.leading
	g.restless.Store(l.heir != nil)
	heard := 1
	for _, f := range l.followers {
		if beat {
			f.beat(now)
		} else {
			f.schedule()
		}
		if g.members.Votes(f.replica) && now.Sub(f.heard) < quorumSilence {
			heard++
		}
	}
	if !beat || l.first == 0 {
		return
	}
	if heard < g.members.Majority() {
		// The engine steps down after a whole election timeout without answers.
		g.injectTicks(2 * electionTicks)
	}
	if !l.proposed.IsZero() && now.Sub(l.proposed) > proposalTime && g.saving.TryLock() {
		g.saving.Unlock()
		l.proposed = time.Time{}
	}
	g.propose()
}

func (g *Group) tickFollower(now time.Time) {
	e := &g.following.election
	if e.restlessFrom.IsZero() && now.Sub(e.heard) > leaderSilence {
		g.suspect(now)
	}
	if e.restlessFrom.IsZero() || now.Before(e.restlessFrom) {
		return
	}
	if now.Sub(e.restlessFrom) > longElection && !e.reported.Equal(e.restlessFrom) {
		e.reported = e.restlessFrom
		g.host.logger.Info("a replica hears of no leader", "group", g.spec.Group, "partition", g.folder, "replica", g.spec.Self, "epoch", g.term,
			"members", fmt.Sprintf("%+v", g.members), "written", g.written, "committed", g.commit, "applied", g.applied)
	}
	if now.Sub(e.restlessFrom) < hurryTime || now.Sub(e.ticked) >= slowTick {
		e.ticked = now
		g.injectTicks(1)
	}
}

func (g *Group) injectTicks(n int) {
	ticks := make([]raftpb.Message, n)
	for i := range ticks {
		ticks[i] = raftpb.Message{Type: raftpb.LocalTick, From: uint64(g.spec.Self)}
	}
	g.inject(ticks...)
}

func (g *Group) tickFrom(when time.Time) {
	g.following.restlessFrom = when
	g.restless.Store(!when.IsZero())
}

// begin follows the engine's start.
func (g *Group) begin(now time.Time) {
	g.following.begun = true
	if g.alone() {
		g.campaign(now)
		return
	}
	if g.neverLed() && g.spec.Founders[0] != g.spec.Self {
		g.tickFrom(now.Add(founderGrace))
	} else {
		g.tickFrom(now.Add(startGrace))
	}
	g.greet()
}

// suspect ends the lease by which a follower ignores candidates, and starts its
// ticks. If the leader is well, the other followers' leases protect it.
func (g *Group) suspect(now time.Time) {
	if g.leading == nil && g.following.restlessFrom.IsZero() {
		g.injectTicks(electionTicks)
		g.tickFrom(now)
	}
}

// campaign starts an election at once, without a pre-vote. The engine may
// ignore that, so ticks follow.
func (g *Group) campaign(now time.Time) {
	g.inject(raftpb.Message{Type: raftpb.TimeoutNow, From: uint64(g.spec.Self), Term: uint64(g.term)})
	g.tickFrom(now)
}

func (g *Group) leaderChanged(now time.Time) {
	switch e := &g.following.election; {
	case g.halted:
	case g.leader != 0:
		g.heardFromLeader(now)
	case e.restlessFrom.IsZero() || e.restlessFrom.After(now):
		g.tickFrom(now)
	}
}

// heardFromLeader stops the ticks, and tells whether there were none, so that
// the engine needs no reminder of its leader.
func (g *Group) heardFromLeader(now time.Time) (calm bool) {
	e := &g.following.election
	calm, e.heard = e.restlessFrom.IsZero(), now
	g.tickFrom(time.Time{})
	return calm
}

// greet tells the other voters that this replica runs and does not lead.
func (g *Group) greet() {
	for _, voter := range g.members.Voters {
		if voter != g.spec.Self {
			g.sendWithMembers(voter, peer.Message{Kind: peer.Hello})
		}
	}
}

// neverLed tells whether this is a founder that has seen no election.
func (g *Group) neverLed() bool {
	return g.leader == 0 && g.ledger.Last() == 1 && g.vote == 0 && slices.Contains(g.spec.Founders, g.spec.Self)
}

func (g *Group) receiveHello(m *peer.Message, now time.Time) {
	unled := g.neverLed() && g.term == m.Term
	switch {
	case g.leading != nil:
		if f := g.leading.follower(m.From); f != nil {
			f.offered = time.Time{}
			f.probe(f.agreed)
		}
	case m.From == g.leader && m.Term >= g.term:
		g.suspect(now)
	case unled && g.spec.Founders[0] == g.spec.Self:
		// A new group's first founder leads as soon as another can vote for it.
		g.campaign(now)
	case unled && g.spec.Founders[0] == m.From:
		g.send(m.From, peer.Message{Kind: peer.Hello})
	}
}

func (g *Group) connected(broker ident.Broker) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.halted || !g.following.begun {
		return
	}
	if g.leading == nil {
		if voter := ident.On(g.members.Voters, broker); voter != 0 && g.leader == 0 {
			g.sendWithMembers(voter, peer.Message{Kind: peer.Hello})
		}
		return
	}
	for _, f := range g.leading.followers {
		if f.replica.Broker() == broker {
			f.offered = time.Time{}
			f.probe(f.agreed)
		}
	}
}

func (g *Group) disconnected(broker ident.Broker, now time.Time) {
	g.mu.Lock()
	defer g.unlockAndPublish()
	if g.leading == nil {
		if g.leader.Broker() == broker {
			g.suspect(now)
		}
		return
	}
	for _, f := range g.leading.followers {
		if f.replica.Broker() == broker {
			f.caughtUp, f.targetAt = time.Time{}, time.Time{}
		}
	}
}
