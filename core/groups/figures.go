package groups

import (
	"time"

	"github.com/millrace/millrace/core/groups/records"
)

// Figures is a shard as its coordinator's metrics show it.
type Figures struct {
	// Members are those of the stored generations and rosters.
	Groups, Members, Offsets int
	// Fullness is the part that is taken of the nearer of its limits: on groups, and on bytes.
	Fullness float64
}

// Figures returns the zero Figures unless this replica leads.
func (s *Shard) Figures() (figures Figures) {
	if s.coordinate(func(time.Time) error {
		figures.Groups = len(s.groups)
		return nil
	}) != nil {
		return figures
	}
	figures.Fullness = max(s.Store.Fullness(), float64(figures.Groups)/maxGroups)
	s.Store.Read(func(stored map[string]*records.Group) {
		for _, g := range stored {
			figures.Members, figures.Offsets = figures.Members+len(g.Generation.Members), figures.Offsets+len(g.Offsets)
			if g.Roster != nil {
				figures.Members += len(g.Roster.Members)
			}
		}
	})
	return figures
}
