package consumer

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/records"
)

// A member that speaks the classic protocol takes the same steps as any other. Its
// generation is its epoch, its join says what it owns, its sync fetches what is
// assigned to it, and its heartbeat tells it to join when it has a step to take.
// It never waits for the others, and never leads.

// Join answers JoinGroup.
func (g *Group) Join(join classic.Join, now time.Time) classic.JoinResult {
	m, err := g.join(&join, now)
	if err != nil {
		return classic.JoinResult{Err: err, Member: join.ID}
	}
	return classic.JoinResult{Generation: m.Epoch, ProtocolType: ProtocolType, Protocol: m.Protocols[0].Name, Member: m.id}
}

func (g *Group) join(join *classic.Join, now time.Time) (m *member, err error) {
	catalog, _ := g.catalog(now)
	if catalog == nil {
		return nil, kerr.CoordinatorNotAvailable
	}
	if join.ProtocolType != ProtocolType || !g.sharesProtocol(join.Protocols) {
		return nil, kerr.InconsistentGroupProtocol
	}
	if join.ID == "" && join.Instance == nil && join.NeedsID {
		join.ID = g.environment.NewID()
		return nil, kerr.MemberIDRequired
	}
	profile, owned, err := readMember(join.Member, join.Protocols[0].Name, catalog)
	if err != nil {
		return nil, err
	}
	who := classic.Identity{Member: join.ID, Instance: join.Instance}
	if who.Member == "" {
		who.Member = g.environment.NewID()
	} else if _, err := g.identify(who); err != nil && (who.Instance != nil || unfit(&who.Member)) {
		return nil, err
	}
	seat, err := g.seatOf(who)
	if err != nil {
		return nil, err
	}
	swapped := seat != nil && !seat.isClassic()
	if m, err = g.admit(seat, who.Member, profile); err != nil {
		return nil, err
	}
	g.swapped = swapped
	g.retarget(now)
	g.reconcile(m, m.Epoch, owned)
	g.renew(m, now)
	m.deadline = time.Time{}
	m.hurry(now)
	return m, nil
}

// sharesProtocol tells whether every classic member offers one of some protocols.
// They must, for the group to be able to go back.
func (g *Group) sharesProtocol(offered []records.Protocol) bool {
	offers, members := map[string]int{}, 0
	for _, m := range g.members {
		for _, p := range m.Protocols {
			if offers[p.Name] == members {
				offers[p.Name]++
			}
		}
		if m.isClassic() {
			members++
		}
	}
	return slices.ContainsFunc(offered, func(p records.Protocol) bool { return p.Name != "" && offers[p.Name] == members })
}

func (g *Group) identifyClassic(who classic.Identity, generation int32) (*member, error) {
	m, err := g.identify(who)
	switch {
	case err != nil:
		return nil, err
	case !m.isClassic():
		return nil, kerr.UnknownMemberID
	case generation != m.Epoch:
		return nil, kerr.IllegalGeneration
	}
	return m, nil
}

// Sync answers SyncGroup.
func (g *Group) Sync(sync classic.Sync, now time.Time) classic.SyncResult {
	m, err := g.identifyClassic(sync.Identity, sync.Generation)
	if err != nil {
		return classic.SyncResult{Err: err}
	}
	catalog, _ := g.catalog(now)
	// If it joined before the group moved up, it was told the one that the members chose.
	protocol := *cmp.Or(sync.Protocol, &m.Protocols[0].Name)
	switch offered := slices.ContainsFunc(m.Protocols, func(p records.Protocol) bool { return p.Name == protocol }); {
	case sync.ProtocolType != nil && *sync.ProtocolType != ProtocolType, !offered:
		return classic.SyncResult{Err: kerr.InconsistentGroupProtocol}
	case catalog == nil:
		return classic.SyncResult{Err: kerr.CoordinatorNotAvailable}
	case m.Epoch < g.epochs.Assigned && len(m.Revoking) == 0:
		m.hurry(now)
		return classic.SyncResult{Err: kerr.RebalanceInProgress}
	default:
		g.renew(m, now)
		m.deadline = time.Time{}
		return classic.SyncResult{ProtocolType: ProtocolType, Protocol: protocol, Assignment: writeAssignment(m, catalog)}
	}
}

// ClassicHeartbeat answers Heartbeat.
func (g *Group) ClassicHeartbeat(who classic.Identity, generation int32, now time.Time) error {
	m, err := g.identifyClassic(who, generation)
	if err != nil {
		return err
	}
	g.renew(m, now)
	if g.retarget(now); g.canMove(m) {
		m.hurry(now)
		return kerr.RebalanceInProgress
	}
	return nil
}
