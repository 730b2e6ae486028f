package consumer

import "hash/fnv"

// sight is what ACLs leave of a pattern's matches, for the members with one principal and host.
type sight struct {
	principal, host string
	// visible, and its hash, are right for the catalog in.
	in      *Catalog
	visible map[string]bool
	hash    uint64
}

// matches returns the topics that the subscription has by its pattern, which must be resolved.
func (s *subscription) matches(catalog *Catalog) map[string]bool {
	if s.pattern == nil {
		return nil
	}
	v := s.sight
	if v == nil {
		return s.pattern.matches
	}
	if v.in != catalog {
		v.in, v.visible, v.hash = catalog, map[string]bool{}, 0
		for name := range s.pattern.matches {
			if catalog.describes == nil || catalog.describes(v.principal, v.host, name) {
				pair := fnv.New64a()
				_, _ = pair.Write([]byte(v.principal + "\x00" + v.host + "\x00" + name))
				v.visible[name], v.hash = true, v.hash+pair.Sum64()
			}
		}
	}
	return v.visible
}
