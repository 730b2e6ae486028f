package assign

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/ident"
)

// maxSteps bounds the search for a better balance, since a coordinator waits for
// it. Only thousands of members with differing subscriptions can use it up. Their
// assignment is then complete, and the next one goes on from it.
const maxSteps = 50_000_000

// holder is a member while it is being assigned to.
type holder struct {
	*Member
	load  int
	seats []*seat
	// final is set once no move could improve on its load.
	final bool
	// The last search that reached it, and the seats between which a partition would move to it.
	search   int
	from, to *seat
}

// seat is what one holder has of one pool. The last of its partitions moves first.
type seat struct {
	holder     *holder
	table      *table
	partitions []records.Partition
}

// table is the seats of one pool.
type table struct {
	seats  []*seat
	search int
}

// Uniform evens out the members' numbers of partitions as far as their
// subscriptions allow. Partitions stay where they were unless that needs them to
// move, and among members with one subscription the fewest possible do.
func Uniform(cohorts []Cohort) {
	all := pools(cohorts)
	// Those with the least choice go first.
	slices.SortStableFunc(all, func(a, b *pool) int { return len(a.subscribers) - len(b.subscribers) })
	holders, tables := seatAll(all)
	taken := keep(holders, all, tables)
	for i, p := range all {
		deal(p, tables[i], taken)
	}
	balance(holders)
	for _, h := range holders {
		for _, s := range h.seats {
			h.Gets = append(h.Gets, s.partitions...)
		}
	}
	sortResults(cohorts)
}

func seatAll(all []*pool) (holders []*holder, tables []*table) {
	holderOf := map[*Member]*holder{}
	for _, p := range all {
		t := &table{}
		for _, m := range p.subscribers {
			h := holderOf[m]
			if h == nil {
				h = &holder{Member: m}
				holderOf[m], holders = h, append(holders, h)
			}
			s := &seat{holder: h, table: t}
			h.seats, t.seats = append(h.seats, s), append(t.seats, s)
		}
		tables = append(tables, t)
	}
	return holders, tables
}

func (s *seat) add(p records.Partition) {
	s.partitions = append(s.partitions, p)
	s.holder.load++
}

// keep leaves members what they had, if it exists and they still subscribe to it.
func keep(holders []*holder, all []*pool, tables []*table) (taken map[records.Partition]bool) {
	sizes, tableOf := map[ident.UUID]int32{}, map[ident.UUID]*table{}
	for i, p := range all {
		for _, topic := range p.topics {
			sizes[topic.ID], tableOf[topic.ID] = topic.Partitions, tables[i]
		}
	}
	// In this order, a member that gives some up gives up a part of each topic.
	depth := func(p records.Partition) float64 { return (float64(p.Index) + 0.5) / float64(sizes[p.Topic]) }
	taken = map[records.Partition]bool{}
	seatAt := map[*table]*seat{}
	for _, h := range holders {
		clear(seatAt)
		for _, s := range h.seats {
			seatAt[s.table] = s
		}
		for _, p := range h.Had {
			if s := seatAt[tableOf[p.Topic]]; s != nil && p.Index >= 0 && p.Index < sizes[p.Topic] && !taken[p] {
				taken[p] = true
				s.add(p)
			}
		}
		for _, s := range h.seats {
			slices.SortStableFunc(s.partitions, func(a, b records.Partition) int { return cmp.Compare(depth(a), depth(b)) })
		}
	}
	return taken
}

// deal gives each partition that nobody has to the subscriber with the least.
func deal(p *pool, t *table, taken map[records.Partition]bool) {
	queue := slices.Clone(t.seats)
	slices.SortStableFunc(queue, func(a, b *seat) int { return a.holder.load - b.holder.load })
	next, level := 0, queue[0].holder.load
	for _, topic := range p.topics {
		for index := range topic.Partitions {
			if partition := (records.Partition{Topic: topic.ID, Index: index}); !taken[partition] {
				if next == len(queue) || queue[next].holder.load > level {
					next, level = 0, level+1
				}
				queue[next].add(partition)
				next++
			}
		}
	}
}

// balance takes from the fullest member, one partition at a time. When no chain
// of moves leads from a member to one with two fewer, the loads are as even as can be.
func balance(holders []*holder) {
	for search, steps := 1, 0; len(holders) > 0 && steps < maxSteps; search++ {
		byLoad := func(a, b *holder) int { return a.load - b.load }
		fullest, least := slices.MaxFunc(holders, byLoad), slices.MinFunc(holders, byLoad).load
		if fullest.load-least < 2 {
			return
		}
		steps += len(holders)
		taker, reached := findTaker(fullest, least, search, &steps)
		for h := taker; h != nil && h != fullest; h = h.from.holder {
			last := len(h.from.partitions) - 1
			h.to.add(h.from.partitions[last])
			h.from.partitions = h.from.partitions[:last]
			h.from.holder.load--
		}
		if taker == nil {
			for _, h := range reached {
				h.final = true
			}
			holders = slices.DeleteFunc(slices.Clone(holders), func(h *holder) bool { return h.final })
		}
	}
}

// findTaker searches breadth first, so that a chain moves no more than it must.
// No holder has less than least.
func findTaker(giver *holder, least, search int, steps *int) (taker *holder, reached []*holder) {
	giver.search, reached = search, []*holder{giver}
	for i := 0; i < len(reached) && taker == nil; i++ {
		for _, from := range reached[i].seats {
			if *steps++; len(from.partitions) == 0 || from.table.search == search {
				continue
			}
			from.table.search = search
			for _, to := range from.table.seats {
				h := to.holder
				if *steps++; h.search == search || h.final {
					continue
				}
				h.search, h.from, h.to, reached = search, from, to, append(reached, h)
				if h.load == least {
					return h, reached
				}
				if h.load <= giver.load-2 && (taker == nil || h.load < taker.load) {
					taker = h
				}
			}
		}
	}
	return taker, reached
}
