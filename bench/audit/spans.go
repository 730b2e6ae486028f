package audit

import (
	"slices"
	"sort"
)

// maxSpans is how many separate runs of missing or failed records one
// partition's checker, or one ledger, keeps, at 16 bytes each. Past it the
// audit is reported as inexact.
const maxSpans = 1 << 16

// span is the sequence numbers from first up to but not including end.
type span struct{ first, end int64 }

// spans is a set of sequence numbers: sorted spans that do not touch.
type spans []span

// budget counts the spans of several sets against maxSpans.
type budget struct {
	used     int
	exceeded bool
}

func (b *budget) take() bool {
	if b.used == maxSpans {
		b.exceeded = true
		return false
	}
	b.used++
	return true
}

// add inserts a span that overlaps nothing in s, if the budget allows.
func (s *spans) add(added span, room *budget) {
	set := *s
	i := sort.Search(len(set), func(i int) bool { return set[i].first >= added.end })
	joinsLeft, joinsRight := i > 0 && set[i-1].end == added.first, i < len(set) && set[i].first == added.end
	switch {
	case joinsLeft && joinsRight:
		set[i-1].end = set[i].end
		*s = slices.Delete(set, i, i+1)
		room.used--
	case joinsLeft:
		set[i-1].end = added.end
	case joinsRight:
		set[i].first = added.first
	case room.take():
		*s = slices.Insert(set, i, added)
	}
}

// remove takes n out of s, and reports whether it was there.
func (s *spans) remove(n int64, room *budget) bool {
	set := *s
	i := sort.Search(len(set), func(i int) bool { return set[i].end > n })
	if i == len(set) || set[i].first > n {
		return false
	}
	switch found := set[i]; {
	case found.end-found.first == 1:
		*s = slices.Delete(set, i, i+1)
		room.used--
	case n == found.first:
		set[i].first++
	case n == found.end-1:
		set[i].end--
	default:
		set[i].end = n
		s.add(span{n + 1, found.end}, room)
	}
	return true
}

// count returns how many members of s lie in within.
func (s spans) count(within span) int64 {
	var total int64
	i := sort.Search(len(s), func(i int) bool { return s[i].end > within.first })
	for ; i < len(s) && s[i].first < within.end; i++ {
		total += min(s[i].end, within.end) - max(s[i].first, within.first)
	}
	return total
}
