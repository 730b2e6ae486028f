package consumer

import (
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/refusal"
)

// Members change only through add, remove, setProfile and setProgress, which keep
// the group's indexes and its Changes in step.

func (g *Group) add(id string, profile *records.Profile, progress *records.Progress) *member {
	m := &member{id: id, Progress: &records.Progress{}}
	g.members[id] = m
	g.setProfile(m, profile)
	g.setProgress(m, progress)
	return m
}

func (g *Group) remove(m *member) {
	g.forgetProfile(m)
	g.countOwner(m.Progress, -1)
	delete(g.members, m.id)
	g.changed[m.id] = nil
}

func (g *Group) change(m *member) *records.Consumer {
	if g.changed[m.id] == nil {
		g.changed[m.id] = &records.Consumer{}
	}
	return g.changed[m.id]
}

func (g *Group) setProfile(m *member, profile *records.Profile) {
	// In this order, a pattern that stays is not matched against every topic again.
	subscription := g.subscribe(profile)
	if m.Profile != nil {
		g.forgetProfile(m)
	}
	m.Profile, m.subscription, g.change(m).Profile = profile, subscription, profile
	if g.profileBytes += profile.Size(m.id); profile.Instance != nil {
		g.byInstance[*profile.Instance] = m
	}
}

func (g *Group) forgetProfile(m *member) {
	g.unsubscribe(m.subscription)
	if g.profileBytes -= m.Size(m.id); m.Instance != nil {
		delete(g.byInstance, *m.Instance)
	}
}

func (g *Group) setProgress(m *member, progress *records.Progress) {
	g.countOwner(m.Progress, -1)
	g.countOwner(progress, 1)
	m.Progress, g.change(m).Progress = progress, progress
}

func (g *Group) countOwner(progress *records.Progress, by int) {
	for _, partitions := range [...]map[records.Partition]int32{progress.Assigned, progress.Revoking} {
		for p := range partitions {
			if g.owners[p] += by; g.owners[p] == 0 {
				delete(g.owners, p)
			}
		}
	}
}

// expel frees a member's partitions, for the next assignment to share out.
func (g *Group) expel(m *member, now time.Time) {
	g.remove(m)
	if g.outdate(); len(g.members) == 0 {
		g.epochs.Assigned, g.epochs.Emptied = g.epochs.Epoch, batch.Timestamp(now.UnixMilli())
	}
}

// seatOf finds the member, if any, whose place a joiner takes: its own earlier
// self, by its instance or else by its id.
func (g *Group) seatOf(who classic.Identity) (*member, error) {
	m := g.members[who.Member]
	if who.Instance == nil || g.byInstance[*who.Instance] == nil {
		return m, nil
	}
	if m != nil && m != g.byInstance[*who.Instance] {
		return nil, refusal.New(kerr.FencedInstanceID, "instance %q belongs to another member than %q", *who.Instance, who.Member)
	}
	return g.byInstance[*who.Instance], nil
}

// admit puts a member in a seat, or with nil in a new one, unless a limit forbids it.
func (g *Group) admit(seat *member, id string, profile *records.Profile) (*member, error) {
	if seat != nil && seat.id == id && reflect.DeepEqual(seat.Profile, profile) {
		return seat, nil
	}
	if err := g.checkRoom(seat, id, profile); err != nil {
		return nil, err
	}
	if seat == nil || seat.Pattern != profile.Pattern || !slices.Equal(seat.Topics, profile.Topics) {
		g.outdate()
	}
	switch {
	case seat == nil:
		return g.add(id, profile, &records.Progress{}), nil
	case seat.id == id:
		g.setProfile(seat, profile)
		return seat, nil
	}
	// A static member has restarted, and has nothing left to revoke.
	m := g.add(id, profile, &records.Progress{Assigned: ownedSince(seat.Assigned, 0), Target: seat.Target})
	g.remove(seat)
	g.byInstance[*profile.Instance] = m
	return m, nil
}

func ownedSince(partitions map[records.Partition]int32, epoch int32) map[records.Partition]int32 {
	since := make(map[records.Partition]int32, len(partitions))
	for p := range partitions {
		since[p] = epoch
	}
	return since
}

func (g *Group) checkRoom(seat *member, id string, profile *records.Profile) error {
	growth := profile.Size(id)
	if seat != nil {
		growth -= seat.Size(seat.id)
	}
	switch {
	case seat == nil && len(g.members) >= g.environment.MaxSize:
		return refusal.New(kerr.GroupMaxSizeReached, "the group has %d members, the most that group.consumer.max.size allows", len(g.members))
	case growth > 0 && g.profileBytes+growth > maxProfileBytes:
		return refusal.New(kerr.GroupMaxSizeReached, "the members' subscriptions would take more than %d bytes", maxProfileBytes)
	case growth > 0 && g.environment.Full():
		return refusal.New(kerr.GroupMaxSizeReached, "the coordinator's store of groups and offsets is full")
	}
	return g.checkPattern(profile.Pattern)
}

// Leave answers LeaveGroup, with each member's error. An operator names a static
// member, of either protocol, by its instance alone.
func (g *Group) Leave(leaving []classic.Identity, now time.Time) []error {
	errs := make([]error, len(leaving))
	for i, who := range leaving {
		if who.Member == "" && who.Instance != nil && g.byInstance[*who.Instance] != nil {
			who.Member = g.byInstance[*who.Instance].id
		}
		var m *member
		if m, errs[i] = g.identify(who); m != nil {
			g.expel(m, now)
		}
	}
	return errs
}
