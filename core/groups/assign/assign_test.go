package assign

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/ident"
)

func topicOf(number int, partitions int32) Topic {
	return Topic{fmt.Sprint("t", number), ident.UUID{byte(number), byte(number >> 8), 1}, partitions}
}

// group is a random group that changes a little between assignments.
type group struct {
	*rand.Rand
	sizes   []int32
	members []*Member
	// wants is each member's topics, as bits.
	wants map[*Member]uint
	alike bool
}

func newGroup(seed uint64, alike bool) *group {
	g := &group{Rand: rand.New(rand.NewPCG(seed, 0)), wants: map[*Member]uint{}, alike: alike}
	for range 1 + g.IntN(5) {
		g.sizes = append(g.sizes, 1+g.Int32N(12))
	}
	return g
}

func (g *group) change() {
	for range 1 + g.IntN(3) {
		switch choice := g.IntN(6); {
		case choice < 3 || len(g.members) == 0:
			m := &Member{ID: fmt.Sprint(g.Uint32())}
			if g.members, g.wants[m] = append(g.members, m), g.Uint(); g.IntN(4) == 0 {
				m.Instance = new(fmt.Sprint(g.Uint32()))
			}
		case choice == 3:
			gone := g.IntN(len(g.members))
			g.members = slices.Delete(g.members, gone, gone+1)
		case choice == 4:
			g.sizes[g.IntN(len(g.sizes))] = g.Int32N(13)
		default:
			g.wants[g.members[g.IntN(len(g.members))]] = g.Uint()
		}
	}
}

func (g *group) subscribes(m *Member, topic int) bool { return g.alike || g.wants[m]>>topic&1 == 1 }

// run gives each member a cohort of its own, in a random order.
func (g *group) run(assignor Assignor) {
	var cohorts []Cohort
	for _, i := range g.Perm(len(g.members)) {
		m, cohort := g.members[i], Cohort{Members: g.members[i : i+1]}
		for _, topic := range g.Perm(len(g.sizes)) {
			if g.subscribes(m, topic) && g.sizes[topic] > 0 {
				cohort.Topics = append(cohort.Topics, topicOf(topic, g.sizes[topic]))
			}
		}
		m.Had, m.Gets, cohorts = m.Gets, nil, append(cohorts, cohort)
	}
	assignor(cohorts)
}

// fault says what is wrong with any assignor's result.
func (g *group) fault() string {
	owners, total := map[records.Partition]int{}, 0
	for _, m := range g.members {
		for _, p := range m.Gets {
			if owners[p]++; owners[p] > 1 || !g.subscribes(m, int(p.Topic[0])) || p.Index >= g.sizes[p.Topic[0]] {
				return fmt.Sprintf("%s must not have %v", m.ID, p)
			}
		}
	}
	for topic, size := range g.sizes {
		if slices.ContainsFunc(g.members, func(m *Member) bool { return g.subscribes(m, topic) }) {
			total += int(size)
		}
	}
	if len(owners) != total {
		return fmt.Sprintf("%d of %d partitions have owners", len(owners), total)
	}
	return ""
}

// couldBeEvener looks for a chain of moves from any member to one with two fewer.
func (g *group) couldBeEvener() bool {
	for _, first := range g.members {
		for reached, i := []*Member{first}, 0; i < len(reached); i++ {
			if len(reached[i].Gets) <= len(first.Gets)-2 {
				return true
			}
			for _, p := range reached[i].Gets {
				for _, next := range g.members {
					if g.subscribes(next, int(p.Topic[0])) && !slices.Contains(reached, next) {
						reached = append(reached, next)
					}
				}
			}
		}
	}
	return false
}

// kept returns how many partitions stayed, and the most that could have among members that are alike.
func (g *group) kept() (kept, most int) {
	total := 0
	for _, m := range g.members {
		total += len(m.Gets)
	}
	quota, spare := total/len(g.members), total%len(g.members)
	for _, m := range g.members {
		had := slices.DeleteFunc(slices.Clone(m.Had), func(p records.Partition) bool { return p.Index >= g.sizes[p.Topic[0]] })
		if most += min(len(had), quota); len(had) > quota && spare > 0 {
			most, spare = most+1, spare-1
		}
		kept += len(slices.DeleteFunc(had, func(p records.Partition) bool { return !slices.Contains(m.Gets, p) }))
	}
	return kept, most
}

func TestUniformIsCompleteEvenAndSticky(t *testing.T) {
	for seed := range uint64(200) {
		g := newGroup(seed, seed%2 == 0)
		for round := range 12 {
			g.change()
			if g.run(Uniform); g.fault() != "" || g.couldBeEvener() {
				t.Fatalf("seed %d, round %d: uneven: %v; %s", seed, round, g.couldBeEvener(), g.fault())
			}
			if g.alike && len(g.members) > 0 {
				if kept, most := g.kept(); kept != most {
					t.Fatalf("seed %d, round %d: %d partitions stayed, and %d could have", seed, round, kept, most)
				}
			}
			g.run(Uniform)
			if slices.ContainsFunc(g.members, func(m *Member) bool { return !slices.Equal(m.Had, m.Gets) }) {
				t.Fatalf("seed %d, round %d: partitions moved though nothing had changed", seed, round)
			}
		}
	}
}

func TestTheChecksCanFail(t *testing.T) {
	g := &group{Rand: rand.New(rand.NewPCG(0, 0)), sizes: []int32{1, 1, 1}, members: []*Member{{ID: "a"}, {ID: "b"}}, alike: true}
	if g.run(func([]Cohort) {}); g.fault() == "" {
		t.Error("no assignment passes for a complete one")
	}
	if g.run(Range); !g.couldBeEvener() {
		t.Error("three and none pass for even")
	}
	if g.members[1].Gets = g.members[0].Gets[:1]; g.fault() == "" {
		t.Error("a partition may have two owners")
	}
}

func TestResultsDoNotDependOnTheOrderOfTheInput(t *testing.T) {
	for name, assignor := range ByName {
		for seed := range uint64(50) {
			g := newGroup(seed, false)
			for range 6 {
				g.change()
				g.run(assignor)
				var first, second [][]records.Partition
				for _, m := range g.members {
					first, m.Gets = append(first, m.Gets), m.Had
				}
				g.run(assignor)
				for _, m := range g.members {
					second = append(second, m.Gets)
				}
				if !reflect.DeepEqual(first, second) || g.fault() != "" {
					t.Fatalf("%s, seed %d: %v and then %v; %s", name, seed, first, second, g.fault())
				}
			}
		}
	}
}

func indexes(m *Member) (byTopic [3][]int32) {
	for _, p := range m.Gets {
		byTopic[p.Topic[0]] = append(byTopic[p.Topic[0]], p.Index)
	}
	return byTopic
}

func TestRangeSplitsTopicsAlikeWithStaticMembersFirst(t *testing.T) {
	a, b, static := &Member{ID: "a"}, &Member{ID: "b"}, &Member{ID: "z", Instance: new("i")}
	both := []Topic{topicOf(0, 5), topicOf(1, 5)}
	Range([]Cohort{{both, []*Member{a}}, {append(both, topicOf(2, 1)), []*Member{b, static}}})
	if got := fmt.Sprint(indexes(static), indexes(a), indexes(b)); got != "[[0 1] [0 1] [0]] [[2 3] [2 3] []] [[4] [4] []]" {
		t.Error("got", got)
	}
}

func TestUniformGivesANewcomerAPartOfEachTopic(t *testing.T) {
	topics, old, fresh := []Topic{topicOf(0, 4), topicOf(1, 2), topicOf(2, 6)}, &Member{ID: "a"}, &Member{ID: "b"}
	Uniform([]Cohort{{topics, []*Member{old}}})
	old.Had, old.Gets = old.Gets, nil
	if Uniform([]Cohort{{topics, []*Member{old, fresh}}}); fmt.Sprint(indexes(fresh)) != "[[2 3] [1] [3 4 5]]" {
		t.Error("got", indexes(fresh))
	}
}

// BenchmarkUniform has a thousand members take over ten thousand partitions from one.
func BenchmarkUniform(b *testing.B) {
	for _, subscriptions := range []int{1, 1000} {
		b.Run(fmt.Sprint(subscriptions, " subscriptions"), func(b *testing.B) {
			random, first := rand.New(rand.NewPCG(1, 0)), &Member{}
			cohorts := make([]Cohort, subscriptions)
			for topic := range 200 {
				for i := range cohorts {
					if i == 0 || random.IntN(2) == 0 {
						cohorts[i].Topics = append(cohorts[i].Topics, topicOf(topic, 50))
					}
				}
			}
			cohorts[0].Members = []*Member{first}
			Uniform(cohorts)
			first.Had = first.Gets
			members := []*Member{first}
			for i := range 1000 {
				members = append(members, &Member{ID: fmt.Sprint(i)})
				cohorts[i%subscriptions].Members = append(cohorts[i%subscriptions].Members, members[i+1])
			}
			for b.Loop() {
				for _, m := range members {
					m.Gets = nil
				}
				Uniform(cohorts)
			}
			b.ReportMetric(float64(len(first.Gets)), "left")
		})
	}
}
