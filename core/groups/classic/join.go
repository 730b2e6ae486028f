package classic

import (
	"bytes"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/groups/records"
)

// maxMetadataBytes bounds what a group's members bring, since all of it goes
// into one Raft entry and one response.
const maxMetadataBytes = 32 << 20

// Join is a JoinGroup request. Its Member's ID is empty for a newcomer.
type Join struct {
	records.Member
	ProtocolType string
	// NeedsID sends a newcomer back with an id first, so that a client that
	// gives up and retries leaves no ghost in the group.
	NeedsID bool
	// MaySkipAssignment says that the client can be told that it leads, and yet
	// need not assign.
	MaySkipAssignment bool
}

// JoinResult answers a Join. With an error, only Member is set.
type JoinResult struct {
	Err                                    error
	Generation                             int32
	ProtocolType, Protocol, Leader, Member string
	// Members is for the leader alone.
	Members        []records.Member
	SkipAssignment bool
}

// Join calls reply once, now or from a later call to the group.
func (g *Group) Join(join Join, reply func(JoinResult), now time.Time) {
	_, promised := g.promised[join.ID]
	var returning *member
	if join.ID == "" && join.Instance != nil {
		returning = g.static(*join.Instance)
	}
	refuse := func(cause error) { reply(JoinResult{Err: cause, Member: join.ID}) }
	switch newcomer := join.ID == "" && returning == nil; {
	case newcomer && len(g.members)+len(g.promised) >= g.environment.MaxSize, g.tooLargeWith(join, returning):
		refuse(kerr.GroupMaxSizeReached)
	case !g.supports(join):
		refuse(kerr.InconsistentGroupProtocol)
	case returning != nil:
		g.replace(returning, join, reply, now)
	case newcomer && join.Instance == nil && join.NeedsID:
		join.ID = g.newID(join)
		g.promised[join.ID] = now.Add(time.Duration(join.SessionMillis) * time.Millisecond)
		refuse(kerr.MemberIDRequired)
	case newcomer || promised && join.Instance == nil:
		if delete(g.promised, join.ID); newcomer {
			join.ID = g.newID(join)
		}
		g.protocolType, g.arrived = join.ProtocolType, true
		g.await(g.add(join.Member), join, reply, now)
	default:
		m, err := g.identify(Identity{join.ID, join.Instance})
		if err != nil {
			refuse(err)
		} else if unchanged := sameProtocols(m.Protocols, join.Protocols); unchanged && (g.state == Completing || g.state == Stable && m.ID != g.leader) {
			// It missed its answer. A leader that joins a stable group wants to assign anew.
			reply(g.joined(m))
		} else {
			g.await(m, join, reply, now)
		}
	}
}

func (g *Group) newID(join Join) string {
	const longestPrefix = 255
	prefix := join.ClientID
	if join.Instance != nil {
		prefix = *join.Instance
	}
	return string(bytes.ToValidUTF8([]byte(prefix[:min(len(prefix), longestPrefix)]), nil)) + "-" + g.environment.NewID()
}

func (g *Group) tooLargeWith(join Join, returning *member) bool {
	size := func(protocols []records.Protocol) (bytes int) {
		for _, p := range protocols {
			bytes += len(p.Name) + len(p.Metadata)
		}
		return bytes
	}
	total := size(join.Protocols)
	for _, m := range g.members {
		if m.ID != join.ID && m != returning {
			total += size(m.Protocols)
		}
	}
	return total > maxMetadataBytes
}

func sameProtocols(a, b []records.Protocol) bool {
	return slices.EqualFunc(a, b, func(x, y records.Protocol) bool { return x.Name == y.Name && bytes.Equal(x.Metadata, y.Metadata) })
}

// shared returns the names of the protocols that every member offers.
func (g *Group) shared() map[string]bool {
	offers, shared := map[string]int{}, map[string]bool{}
	for i, m := range g.members {
		for _, p := range m.Protocols {
			if offers[p.Name] == i {
				offers[p.Name]++
			}
		}
	}
	for name, count := range offers {
		shared[name] = count == len(g.members)
	}
	return shared
}

func (g *Group) supports(join Join) bool {
	if len(g.members) == 0 {
		return join.ProtocolType != "" && len(join.Protocols) > 0
	}
	shared := g.shared()
	return join.ProtocolType == g.protocolType && slices.ContainsFunc(join.Protocols, func(p records.Protocol) bool { return shared[p.Name] })
}

// choose lets each member vote for its first protocol that all share.
func (g *Group) choose() (chosen string) {
	shared, votes := g.shared(), map[string]int{}
	for _, m := range g.members {
		if i := slices.IndexFunc(m.Protocols, func(p records.Protocol) bool { return shared[p.Name] }); i >= 0 {
			name := m.Protocols[i].Name
			if votes[name]++; votes[name] > votes[chosen] {
				chosen = name
			}
		}
	}
	return chosen
}

func (m *member) update(join Join) {
	m.Protocols, m.SessionMillis, m.RebalanceMillis = join.Protocols, join.SessionMillis, join.RebalanceMillis
}

// await makes a member wait for the next generation.
func (g *Group) await(m *member, join Join, reply func(JoinResult), now time.Time) {
	m.interrupt(kerr.RebalanceInProgress)
	m.update(join)
	m.joining = reply
	g.afterChange(true, now)
}

// replace gives a static member that has restarted a new id, which fences the
// old. A stable group goes on without a rebalance, once that is stored.
func (g *Group) replace(m *member, join Join, reply func(JoinResult), now time.Time) {
	m.interrupt(kerr.FencedInstanceID)
	oldLeader, id := g.leader, g.newID(join)
	if delete(g.byID, m.ID); g.leader == m.ID {
		g.leader = id
	}
	m.ID, m.ClientID, m.ClientHost, g.byID[id] = id, join.ClientID, join.ClientHost, m
	m.update(join)
	if m.renew(now); g.state != Stable || g.choose() != g.protocol {
		g.await(m, join, reply, now)
		return
	}
	result := g.joined(m)
	if result.SkipAssignment = m.ID == g.leader && join.MaySkipAssignment; !join.MaySkipAssignment {
		// An older client would assign if it knew that it leads.
		result.Leader, result.Members = oldLeader, nil
	}
	g.environment.Store(g.Describe(), func(err error, _ time.Time) {
		if err != nil {
			result = JoinResult{Err: err}
		}
		reply(result)
	})
}

// prepare starts a rebalance, unless one is under way.
func (g *Group) prepare(now time.Time) {
	if g.state == Preparing {
		return
	}
	for _, m := range g.members {
		if m.syncing != nil {
			m.interrupt(kerr.RebalanceInProgress)
			m.renew(now)
		}
		if m.unsynced = false; g.state == Completing {
			m.Assignment = nil
		}
	}
	if g.gathering = (time.Time{}); g.state == Empty {
		g.gathering, g.arrived = now.Add(g.environment.InitialDelay), false
	}
	g.enter(Preparing, now)
	g.deadline = now.Add(g.rebalanceTimeout())
}

func (g *Group) rebalanceTimeout() time.Duration {
	longest := int32(0)
	for _, m := range g.members {
		longest = max(longest, m.RebalanceMillis)
	}
	return time.Duration(longest) * time.Millisecond
}

// tryCompleteJoin starts the next generation once every member has joined, or
// the time for that is up.
func (g *Group) tryCompleteJoin(now time.Time) {
	if g.state != Preparing {
		return
	}
	if !g.gathering.IsZero() && !now.Before(g.gathering) && g.arrived {
		g.gathering, g.arrived = now.Add(g.environment.InitialDelay), false
	}
	absent := func(m *member) bool { return m.joining == nil }
	// A new group waits for its delay alone, and not for ids that may never be used.
	expected := g.gathering.IsZero() && len(g.promised) > 0
	if now.Before(g.deadline) && (now.Before(g.gathering) || expected || slices.ContainsFunc(g.members, absent)) {
		return
	}
	// A static member keeps its place until its session ends.
	for _, m := range slices.Clone(g.members) {
		if absent(m) && m.Instance == nil {
			g.remove(m)
		}
	}
	if leader := g.byID[g.leader]; len(g.members) > 0 && (leader == nil || absent(leader)) {
		first := slices.IndexFunc(g.members, func(m *member) bool { return !absent(m) })
		if first < 0 {
			g.deadline = now.Add(g.rebalanceTimeout())
			return
		}
		g.leader = g.members[first].ID
	}
	g.nextGeneration(now)
}

func (g *Group) nextGeneration(now time.Time) {
	g.generation++
	if g.protocol = g.choose(); len(g.members) == 0 {
		g.leader = ""
		g.enter(Empty, now)
		// If this is lost, the next coordinator times the old members out.
		g.environment.Store(g.Describe(), func(error, time.Time) {})
		return
	}
	g.enter(Completing, now)
	g.deadline = now.Add(g.rebalanceTimeout())
	for _, m := range g.members {
		if m.joining != nil {
			m.joining(g.joined(m))
			m.joining, m.unsynced = nil, true
			m.renew(now)
		}
	}
}

func (g *Group) joined(m *member) JoinResult {
	result := JoinResult{Generation: g.generation, ProtocolType: g.protocolType, Protocol: g.protocol, Leader: g.leader, Member: m.ID}
	if m.ID == g.leader {
		for _, other := range g.members {
			result.Members = append(result.Members, other.Member)
		}
	}
	return result
}

// Metadata returns what a member brought for a protocol. It is never nil.
func Metadata(m records.Member, protocol string) []byte {
	for _, p := range m.Protocols {
		if p.Name == protocol && p.Metadata != nil {
			return p.Metadata
		}
	}
	return []byte{}
}
