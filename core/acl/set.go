package acl

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/refusal"
)

// Every broker holds all ACLs in memory, and in each snapshot of the metadata.
const (
	// MaxBindings bounds a cluster's ACLs.
	MaxBindings = 100_000
	// MaxBytes bounds their names, principals and hosts together.
	MaxBytes = 16 << 20
)

// Set is a cluster's ACLs. It is never changed, and nil is empty.
type Set struct {
	resources map[Resource]byPrincipal
	// prefixLengths has, for each kind, the lengths of its prefixed names in order.
	// A name is looked up once for each, however many ACLs there are.
	prefixLengths [lastKind + 1][]int
	count, bytes  int
}

type byPrincipal map[string][]entry

// entry is what an ACL has beside its resource and principal.
type entry struct {
	host       string
	addresses  netip.Prefix
	operation  Operation
	permission Permission
}

// Change deletes ACLs, and then creates some. Doing either twice is doing it once.
type Change struct {
	Delete []Binding `json:"delete,omitempty"`
	Create []Binding `json:"create,omitempty"`
}

// Len counts the ACLs.
func (s *Set) Len() int {
	if s == nil {
		return 0
	}
	return s.count
}

// After returns the set that follows a change.
func (s *Set) After(change Change) (*Set, error) {
	for _, b := range change.Create {
		if err := b.Check(); err != nil {
			return s, err
		}
	}
	next := s.changed(change)
	if next.count > MaxBindings || next.bytes > MaxBytes {
		return s, refusal.New(kerr.PolicyViolation, "the cluster would have %d ACLs with %d bytes of text, and the limits are %d and %d", next.count, next.bytes, MaxBindings, MaxBytes)
	}
	return next, nil
}

func (s *Set) changed(change Change) *Set {
	next := &Set{resources: map[Resource]byPrincipal{}}
	if s != nil && s.resources != nil {
		next.resources, next.count, next.bytes = maps.Clone(s.resources), s.count, s.bytes
	}
	type list struct {
		Resource
		principal string
	}
	ownResources, ownLists := map[Resource]byPrincipal{}, map[list]map[entry]bool{}
	put := func(b Binding, present bool) {
		key, e := list{b.Resource, b.Principal}, entry{host: b.Host, operation: b.Operation, permission: b.Permission}
		e.addresses, _ = addresses(b.Host)
		if ownLists[key] == nil {
			ownLists[key] = map[entry]bool{}
			for _, old := range next.resources[b.Resource][b.Principal] {
				ownLists[key][old] = true
			}
		}
		if entries := ownLists[key]; present && !entries[e] {
			entries[e], next.count, next.bytes = true, next.count+1, next.bytes+b.size()
		} else if !present && entries[e] {
			delete(entries, e)
			next.count, next.bytes = next.count-1, next.bytes-b.size()
		}
	}
	for _, b := range change.Delete {
		put(b, false)
	}
	for _, b := range change.Create {
		put(b, true)
	}
	for key, entries := range ownLists {
		if ownResources[key.Resource] == nil {
			ownResources[key.Resource] = byPrincipal{}
			maps.Copy(ownResources[key.Resource], next.resources[key.Resource])
		}
		if ownResources[key.Resource][key.principal] = slices.Collect(maps.Keys(entries)); len(entries) == 0 {
			delete(ownResources[key.Resource], key.principal)
		}
	}
	for resource, principals := range ownResources {
		if next.resources[resource] = principals; len(principals) == 0 {
			delete(next.resources, resource)
		}
	}
	next.indexPrefixes()
	return next
}

func (s *Set) indexPrefixes() {
	for r := range s.resources {
		if r.Pattern != Prefixed || r.Kind < 0 || r.Kind > lastKind {
			continue
		}
		if at, known := slices.BinarySearch(s.prefixLengths[r.Kind], len(r.Name)); !known {
			s.prefixLengths[r.Kind] = slices.Insert(s.prefixLengths[r.Kind], at, len(r.Name))
		}
	}
}

// Find lists the ACLs that a filter picks, with those of one resource together.
func (s *Set) Find(f Filter) (found []Binding) {
	if s == nil {
		return nil
	}
	candidates := s.resources
	// A deletion has a filter for each ACL, and must not walk all resources for each.
	if f.Name != nil && f.Kind != kmsg.ACLResourceTypeAny && (f.Pattern == Literal || f.Pattern == Prefixed) {
		only := Resource{f.Kind, f.Pattern, *f.Name}
		candidates = map[Resource]byPrincipal{only: s.resources[only]}
	}
	for resource, principals := range candidates {
		if !f.picksResource(resource) {
			continue
		}
		for principal, entries := range principals {
			for _, e := range entries {
				if picks(f.Principal, principal) && f.picksEntry(e) {
					found = append(found, Binding{resource, principal, e.host, e.operation, e.permission})
				}
			}
		}
	}
	slices.SortFunc(found, compare)
	return found
}
