package avro

import (
	"fmt"
	"slices"

	hamba "github.com/hamba/avro/v2"
)

// preferred orders the scalar branches that could take a bare value, so that it loses
// nothing. Those that are not listed come last.
var preferred = []hamba.Type{hamba.String, hamba.Enum, hamba.Int, hamba.Long, hamba.Fixed, hamba.Bytes, hamba.Double}

// branch chooses among a union's branches, and returns the value for it. It looks
// only one level down, so that nested unions cannot make it try every combination.
func (e *encoder) branch(n *node, v *value) (int, *value, error) {
	if v.kind == jsonObject && len(v.items) == 1 && e.defaults == nil {
		// A map's only key, or a record's only field, could have the branch's name by chance.
		inner := v.items[0]
		if at, named := n.index[inner.name]; named && inner.name != "null" && (inner.kind == jsonObject || !e.takes(n.branches[at], v)) {
			return at, inner, nil
		}
	}
	var candidates []int
	for at, branch := range n.branches {
		if err := e.spend(1); err != nil {
			return 0, nil, err
		} else if e.takes(branch, v) {
			candidates = append(candidates, at)
		}
	}
	if len(candidates) == 1 {
		return candidates[0], v, nil
	} else if e.defaults == nil {
		slices.SortStableFunc(candidates, func(a, b int) int { return rank(n.branches[a]) - rank(n.branches[b]) })
	}
	for _, at := range candidates {
		if err := e.spend(len(v.text) + len(v.items) + len(n.branches[at].fields)); err != nil {
			return 0, nil, err
		} else if e.fits(n.branches[at], v) {
			return at, v, nil
		}
	}
	if len(candidates) > 1 {
		return 0, nil, fmt.Errorf(`%s fits no branch of %s; name one, as in {%q: ...}, to be told why`, v, n, n.branches[candidates[0]].label)
	}
	return 0, nil, mismatch(n, v)
}

func rank(n *node) int {
	if at := slices.Index(preferred, n.kind); at >= 0 {
		return at
	} else if n.kind == hamba.Map {
		return len(preferred) + 1 // It would take any record's object.
	}
	return len(preferred)
}

// fits tells whether a scalar can be encoded, or an object has a record's fields.
func (e *encoder) fits(n *node, v *value) bool {
	if n.kind == hamba.Map {
		return true
	} else if n.kind != hamba.Record {
		return (&encoder{defaults: e.defaults}).scalar(n, v) == nil
	}
	given := make([]bool, len(n.fields))
	for _, member := range v.items {
		at, known := n.index[member.name]
		if !known {
			return false
		}
		given[at] = true
	}
	for i, f := range n.fields {
		if !given[i] && !f.hasDefault && f.written == nil {
			return false
		}
	}
	return true
}
