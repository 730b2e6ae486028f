package checker

import (
	"slices"
	"testing"
	"time"

	"github.com/millrace/millrace/experiments/faults/history"
)

// groupStory is a made-up history of one member, whose events follow one another.
type groupStory struct {
	history.History
	now        time.Duration
	generation history.Generation
}

func (s *groupStory) tick() time.Duration {
	s.now += time.Millisecond
	return s.now
}

func (s *groupStory) rebalance() {
	s.generation++
	s.Syncs = append(s.Syncs, history.Sync{Claim: history.Claim{Generation: s.generation}, At: s.tick()})
}

func (s *groupStory) commit(offset history.Offset, outcome history.Outcome) *history.Commit {
	s.Commits = append(s.Commits, history.Commit{Claim: history.Claim{Generation: s.generation}, Offset: offset, Outcome: outcome, Invoked: s.tick(), Completed: s.tick()})
	return &s.Commits[len(s.Commits)-1]
}

func (s *groupStory) fetch(broker history.Broker, offset history.Offset) *history.Fetch {
	s.Fetches = append(s.Fetches, history.Fetch{Broker: broker, Offset: offset, Invoked: s.tick(), Completed: s.tick()})
	return &s.Fetches[len(s.Fetches)-1]
}

// Each story starts with offsets 1 and 2 acknowledged by broker 0.
func TestCheckGroup(t *testing.T) {
	lost, stale, phantom := []Kind{LostCommit}, []Kind{StaleCommit}, []Kind{PhantomCommit}
	for _, test := range []struct {
		name string
		want []Kind
		tell func(s *groupStory)
	}{
		{"nothing wrong", nil, func(s *groupStory) { s.Members = 1; s.fetch(1, 2).Final = true }},
		{"no final fetch", []Kind{Unrecovered}, func(s *groupStory) { s.Members = 1; s.fetch(0, 2) }},

		{"an older commit", lost, func(s *groupStory) { s.fetch(0, 1) }},
		{"no commit", lost, func(s *groupStory) { s.fetch(0, history.NoOffset) }},
		{"an older commit at the end", lost, func(s *groupStory) { s.fetch(1, 1).Final = true }},
		{"a new coordinator lacks a commit", lost, func(s *groupStory) { s.fetch(1, 1); s.commit(3, accepted).Broker = 1 }},
		{"a deposed coordinator may lag", nil, func(s *groupStory) { s.fetch(1, 1); s.commit(3, unknown).Broker = 1 }},
		{"a deposed coordinator lags too long", lost, func(s *groupStory) { s.now += deposedTime; s.fetch(1, 1) }},
		{"a fetch may overlap a commit", nil, func(s *groupStory) { s.fetch(0, 1).Invoked = s.Commits[1].Invoked }},
		{"a failed commit may be stored or not", nil, func(s *groupStory) { s.commit(3, unknown); s.fetch(0, 2); s.fetch(0, 3) }},
		{"an abandoned commit may arrive late", nil, func(s *groupStory) { s.commit(3, unknown); s.commit(4, accepted); s.fetch(0, 3) }},
		{"an abandoned commit outlives its generation", lost, func(s *groupStory) {
			s.commit(3, unknown)
			s.rebalance()
			s.commit(4, accepted)
			s.fetch(0, 3)
		}},

		{"never sent", phantom, func(s *groupStory) { s.fetch(0, 9) }},
		{"not yet sent", phantom, func(s *groupStory) { s.fetch(0, 3); s.commit(3, accepted) }},
		{"sent for another partition", phantom, func(s *groupStory) { s.commit(3, accepted).Partition = 1; s.fetch(0, 3) }},

		{"a stale commit is refused", nil, func(s *groupStory) { s.commit(9, fenced).Stale = true; s.fetch(0, 2) }},
		{"a departed member commits", stale, func(s *groupStory) { s.commit(9, accepted).Stale = true }},
		{"an old generation commits", stale, func(s *groupStory) { s.rebalance(); s.commit(3, accepted).Generation-- }},
		{"a stale commit is fetched", stale, func(s *groupStory) { s.commit(9, unknown).Stale = true; s.fetch(0, 9) }},
		{"a fenced commit is fetched", stale, func(s *groupStory) { s.commit(3, fenced); s.fetch(0, 3) }},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := &groupStory{}
			s.rebalance()
			s.commit(1, accepted)
			s.commit(2, accepted)
			test.tell(s)
			report := Check(&s.History)
			if !slices.EqualFunc(report, test.want, func(a Anomaly, kind Kind) bool { return a.Kind == kind }) {
				t.Errorf("found %v, want %v", report, test.want)
			}
		})
	}
}
