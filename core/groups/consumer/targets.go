package consumer

import (
	"slices"
	"time"

	"github.com/millrace/millrace/core/groups/assign"
)

// catchUpTime is how long a new coordinator waits for its metadata to be as new
// as its predecessor's, so that it does not take a new topic for a deleted one.
// It cannot wait for good, since metadata that was founded again may be older.
const catchUpTime = 10 * time.Second

// outdate asks for a new assignment. One request raises the epoch once at most.
func (g *Group) outdate() {
	g.epochs.Epoch = max(g.epochs.Epoch, g.stored.Epoch+1, g.epochs.Assigned+1)
}

// catalog returns nil while the coordinator's metadata is behind.
func (g *Group) catalog(now time.Time) (*Catalog, uint64) {
	catalog, version := g.environment.Catalog()
	if version < g.epochs.Image && now.Sub(g.loaded) < catchUpTime {
		return nil, 0
	}
	return catalog, version
}

// retarget notices changes in the topics, and gives the members new targets if they need them.
func (g *Group) retarget(now time.Time) {
	catalog, version := g.catalog(now)
	if catalog == nil || !g.resolve(catalog) {
		return
	}
	if hash := g.hash(catalog); hash != g.epochs.Topics {
		g.epochs.Topics, g.epochs.Image = hash, version
		g.outdate()
	}
	if g.epochs.Assigned == g.epochs.Epoch || now.Sub(g.assignedAt) < g.environment.Timing().Assignment {
		return
	}
	var cohorts []assign.Cohort
	places, shares := map[*subscription]int{}, make(map[*member]*assign.Member, len(g.members))
	for _, m := range g.members {
		place, known := places[m.subscription]
		if !known {
			place, places[m.subscription] = len(cohorts), len(cohorts)
			cohorts = append(cohorts, assign.Cohort{Topics: m.subscription.topics(catalog)})
		}
		shares[m] = &assign.Member{ID: m.id, Instance: m.Instance, Had: m.Target}
		cohorts[place].Members = append(cohorts[place].Members, shares[m])
	}
	assign.ByName[g.assignor()](cohorts)
	for m, share := range shares {
		if !slices.Equal(share.Gets, m.Target) {
			next := *m.Progress
			next.Target = share.Gets
			g.setProgress(m, &next)
		}
	}
	g.epochs.Assigned, g.assignedAt = g.epochs.Epoch, now
}

// assignor returns the one that most members ask for. A tie goes to the first in the settings.
func (g *Group) assignor() string {
	votes := map[string]int{}
	for _, m := range g.members {
		votes[m.Assignor]++
	}
	return slices.MaxFunc(g.environment.Assignors, func(a, b string) int { return votes[a] - votes[b] })
}
