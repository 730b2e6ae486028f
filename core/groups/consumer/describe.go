package consumer

import (
	"maps"

	"github.com/millrace/millrace/core/groups/records"
)

// Description is a group as it is now.
type Description struct {
	records.Epochs
	State    State
	Assignor string
	Members  []DescribedMember
}

// DescribedMember is one member of a Description.
type DescribedMember struct {
	ID string
	records.Profile
	Epoch   int32
	Classic bool
	// Assigned includes what it has yet to revoke.
	Assigned, Target []Share
}

// Describe returns the group as it is now. The caller must not change the slices within it.
func (g *Group) Describe() Description {
	catalog, _ := g.environment.Catalog()
	described := Description{Epochs: g.epochs, State: g.State(), Assignor: g.assignor()}
	for _, m := range g.sortedMembers() {
		has := maps.Collect(maps.All(m.Assigned))
		maps.Copy(has, m.Revoking)
		described.Members = append(described.Members, DescribedMember{m.id, *m.Profile, m.Epoch, m.isClassic(), catalog.named(sorted(has)), catalog.named(m.Target)})
	}
	return described
}
