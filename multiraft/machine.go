package multiraft

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/replication"
	"github.com/millrace/millrace/multiraft/ledger"
	"github.com/millrace/millrace/multiraft/store"
)

const (
	// maxSubmitted bounds a machine's commands that are not yet applied.
	maxSubmitted = 16 << 10
	// A snapshot replaces the applied commands once they outweigh both this and
	// the last snapshot. That bounds the ledger's memory and the replay at a
	// restart, and keeps the cost of snapshots in proportion to the commands.
	snapshotBytes = 1 << 20
	// A round of commands is one entry, which takes no more once it has roundBytes.
	roundBytes = 1 << 20
	// A round costs every replica a sync and several wake-ups. After
	// a round of n, the next waits n-1 times roundPause, up to longestPause, so
	// that many clients share rounds and a lone one never waits.
	roundPause   = 250 * time.Microsecond
	longestPause = 5 * time.Millisecond
)

var errBusy = refusal.New(kerr.RequestTimedOut, "%d commands are already waiting to be committed", maxSubmitted)

type submission struct {
	command []byte
	done    func([]byte, error)
}

// Leads implements replication.MachineGroup.
func (g *Group) Leads() (batch.Epoch, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return batch.Epoch(g.term), g.leading != nil && g.leading.serving
}

// Submit implements replication.MachineGroup.
func (g *Group) Submit(epoch batch.Epoch, command []byte, done func([]byte, error)) {
	g.mu.Lock()
	err := replication.ErrNotLeader
	if l := g.leading; l != nil && l.unapplied >= maxSubmitted {
		err = errBusy
	} else if l != nil && g.term == ledger.Term(epoch) {
		l.commands, err = append(l.commands, submission{command, done}), nil
		l.unapplied++
		g.propose()
	}
	g.mu.Unlock()
	if err != nil {
		done(nil, err)
	}
}

// roundIsDue tells whether to propose the queued commands now. If not, it sees
// to it that the question comes again.
func (g *Group) roundIsDue() bool {
	l, now := g.leading, time.Now()
	if g.commit < g.written {
		return false
	}
	if now.Before(l.nextRound) {
		if l.roundTimer == nil {
			l.roundTimer = time.AfterFunc(l.nextRound.Sub(now), g.Queued)
		}
		return false
	}
	l.nextRound, l.roundTimer = now.Add(min(time.Duration(len(l.commands)-1)*roundPause, longestPause)), nil
	return true
}

// takeRound fills a slot with the queued commands. A slot that outlived its
// queue stays blank.
func (g *Group) takeRound(index ledger.Index) ledger.Entry {
	l := g.leading
	if l == nil || len(l.commands) == 0 {
		return ledger.Entry{}
	}
	entry, taken := ledger.Entry{Kind: ledger.Command}, 0
	for ; taken < len(l.commands) && len(entry.Data) < roundBytes; taken++ {
		entry.AddCommand(l.commands[taken].command)
	}
	if l.submitted == nil {
		l.submitted = map[ledger.Index][]submission{}
	}
	l.submitted[index], l.commands = l.commands[:taken], slices.Clone(l.commands[taken:])
	return entry
}

// applyCommands applies what the save in progress commits.
func (g *Group) applyCommands() {
	g.mu.Lock()
	entries := g.ledger.From(g.commit + 1)
	g.mu.Unlock()
	for _, entry := range entries {
		if entry.Index > g.save.commit {
			break
		}
		var round []submission
		g.mu.Lock()
		if l := g.leading; l != nil {
			round = l.submitted[entry.Index]
			delete(l.submitted, entry.Index)
			l.unapplied -= len(round)
		}
		g.mu.Unlock()
		g.apply(entry, round)
	}
}

// apply gives an entry's commands to the machine, and their results to the
// submissions, if they were made here.
func (g *Group) apply(entry ledger.Entry, round []submission) {
	for command := range entry.Commands() {
		result := g.machine.Apply(command)
		if g.appliedBytes += len(command); len(round) > 0 {
			round[0].done(result, nil)
			round = round[1:]
		}
	}
}

// snapshotMachine lets the machine's state stand for the entries applied to it.
// It needs saving.
func (g *Group) snapshotMachine() error {
	g.mu.Lock()
	// The engine still has to read the changes of members that it has not applied.
	due := g.appliedBytes >= max(snapshotBytes, len(g.ledger.Base().State))
	for _, entry := range g.ledger.From(g.applied + 1) {
		due = due && entry.Kind != ledger.Membership
	}
	g.mu.Unlock()
	if !due {
		return nil
	}
	state := g.machine.Snapshot()
	var changes store.Changes
	g.mu.Lock()
	g.ledger.Trim(g.commit, 0, state)
	base := g.ledger.Base()
	changes.SetState(g.spec.Group, g.storedState())
	g.mu.Unlock()
	changes.SetBase(g.spec.Group, base, true)
	g.appliedBytes = 0
	return g.host.store.Write(&changes)
}

// dropCommands ends the submissions of a leadership that is over.
func (l *leadership) dropCommands() {
	for _, waiting := range l.commands {
		waiting.done(nil, replication.ErrNotLeader)
	}
	for _, round := range l.submitted {
		for _, waiting := range round {
			waiting.done(nil, replication.ErrLeaderChanged)
		}
	}
}
