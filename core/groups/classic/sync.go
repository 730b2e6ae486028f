package classic

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Sync is a SyncGroup request.
type Sync struct {
	Identity
	Generation int32
	// ProtocolType and Protocol are checked if they are given.
	ProtocolType, Protocol *string
	// Assignments is by member id, and counts only from the leader.
	Assignments map[string][]byte
}

// SyncResult answers a Sync.
type SyncResult struct {
	Err                    error
	ProtocolType, Protocol string
	Assignment             []byte
}

// Sync calls reply once, now or from a later call to the group. No member gets
// its assignment before the generation is durable.
func (g *Group) Sync(sync Sync, reply func(SyncResult), now time.Time) {
	m, err := g.identifyIn(sync.Generation, sync.Identity)
	switch chosen := g.protocol != "" || g.state != Preparing; {
	case err != nil:
		reply(SyncResult{Err: err})
	case sync.ProtocolType != nil && *sync.ProtocolType != g.protocolType, sync.Protocol != nil && chosen && *sync.Protocol != g.protocol:
		reply(SyncResult{Err: kerr.InconsistentGroupProtocol})
	case g.state == Preparing:
		reply(SyncResult{Err: kerr.RebalanceInProgress})
	case g.state == Stable:
		m.syncing = reply
		g.synced(m, now)
	default:
		m.interrupt(kerr.RebalanceInProgress)
		if m.syncing, m.unsynced = reply, false; m.ID == g.leader && g.assigned != g.generation {
			g.assign(sync.Assignments)
		}
	}
}

func (g *Group) assign(assignments map[string][]byte) {
	generation := g.Describe()
	for i := range generation.Members {
		generation.Members[i].Assignment = assignments[generation.Members[i].ID]
	}
	// A leader that repeats its request must not store a second assignment.
	g.assigned = g.generation
	g.environment.Store(generation, func(err error, now time.Time) {
		switch {
		case g.state != Completing || g.generation != generation.Number:
		case err != nil:
			g.Abandon(err)
			g.prepare(now)
		default:
			g.enter(Stable, now)
			for _, m := range g.members {
				if m.Assignment = assignments[m.ID]; m.syncing != nil {
					g.synced(m, now)
				}
			}
		}
	})
}

func (g *Group) synced(m *member, now time.Time) {
	m.syncing(SyncResult{ProtocolType: g.protocolType, Protocol: g.protocol, Assignment: m.Assignment})
	m.syncing, m.unsynced = nil, false
	m.renew(now)
}
