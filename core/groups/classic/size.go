package classic

import "github.com/millrace/millrace/core/groups/records"

// About what a member or a promised id, and one protocol, take in memory beside their texts.
const memberOverhead, protocolOverhead = 256, 48

func sizeOf(m *records.Member) int {
	size := memberOverhead + len(m.ID) + len(m.ClientID)
	if m.Instance != nil {
		size += len(*m.Instance)
	}
	for _, p := range m.Protocols {
		size += protocolOverhead + len(p.Name) + len(p.Metadata)
	}
	return size
}

// Size is about the memory that joining has given the group, stored or not.
func (g *Group) Size() int {
	size := len(g.protocolType)
	for id := range g.promised {
		size += memberOverhead + len(id)
	}
	for _, m := range g.members {
		size += sizeOf(&m.Member)
	}
	return size
}

// Growth is about the most that a join adds to Size. known tells whether it is a member's.
func (g *Group) Growth(join Join) (bytes int, known bool) {
	m := g.byID[join.ID]
	if join.ID == "" && join.Instance != nil {
		m = g.static(*join.Instance)
	}
	if m == nil {
		return sizeOf(&join.Member) + len(join.ProtocolType), false
	}
	return max(sizeOf(&join.Member)-sizeOf(&m.Member), 0), true
}
