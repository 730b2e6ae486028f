package consumer

import (
	"maps"
	"slices"

	"github.com/millrace/millrace/core/groups/records"
)

// atTarget relies on this: in the epoch of its target, a member has nothing outside it.
func (g *Group) atTarget(m *member) bool {
	return m.Epoch == g.epochs.Assigned && len(m.Revoking) == 0 && len(m.Assigned) == len(m.Target)
}

// since returns the epoch from which a partition has been the member's, if it is.
func (m *member) since(p records.Partition) (epoch int32, has bool) {
	if epoch, has = m.Assigned[p]; !has {
		epoch, has = m.Revoking[p]
	}
	return epoch, has
}

// mayUse tells whether a member that says it owns these, or with nil says nothing, could be using any of some partitions.
func mayUse(owned []records.Partition, some map[records.Partition]int32) bool {
	return len(some) > 0 && (owned == nil || slices.ContainsFunc(owned, func(p records.Partition) bool { _, is := some[p]; return is }))
}

// canMove tells whether reconcile would change anything for a member that has done what it was told.
func (g *Group) canMove(m *member) bool {
	if g.atTarget(m) {
		return false
	}
	return m.Epoch != g.epochs.Assigned || len(m.Revoking) > 0 || slices.ContainsFunc(m.Target, func(p records.Partition) bool { return g.owners[p] == 0 })
}

// reconcile takes a member, which knows an epoch and owns some partitions, one
// step towards its target. It tells whether what is assigned to it has changed.
func (g *Group) reconcile(m *member, known int32, owned []records.Partition) (moved bool) {
	if mayUse(owned, m.Revoking) || !g.canMove(m) {
		return false
	}
	next := &records.Progress{Epoch: m.Epoch, Previous: m.Previous, Assigned: map[records.Partition]int32{}, Target: m.Target}
	surplus := maps.Clone(m.Assigned)
	for _, p := range m.Target {
		if since, has := m.Assigned[p]; has {
			next.Assigned[p] = since
			delete(surplus, p)
		}
	}
	if moved = len(surplus) > 0; mayUse(owned, surplus) {
		next.Revoking = surplus
		g.setProgress(m, next)
		return true
	}
	if next.Epoch != g.epochs.Assigned {
		next.Epoch, next.Previous = g.epochs.Assigned, known
	}
	for _, p := range m.Target {
		_, has := next.Assigned[p]
		_, released := m.Revoking[p]
		if !has && (g.owners[p] == 0 || released && g.owners[p] == 1) {
			next.Assigned[p], moved = next.Epoch, true
		}
	}
	g.setProgress(m, next)
	return moved
}

// sorted never returns nil.
func sorted(partitions map[records.Partition]int32) []records.Partition {
	list := slices.AppendSeq(make([]records.Partition, 0, len(partitions)), maps.Keys(partitions))
	slices.SortFunc(list, records.Partition.Compare)
	return list
}
