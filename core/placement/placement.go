// Package placement decides which brokers hold which replicas. It does no I/O,
// and the same input gives the same plan.
//
// It is internal to Millrace and not offered as API.
package placement

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/millrace/millrace/core/ident"
)

// Broker is a broker that may be given replicas.
type Broker struct {
	ID ident.Broker
	// Rack is empty for a broker that shares its fate with no other.
	Rack string
}

// Replicas is one partition's brokers. The first is the preferred leader.
type Replicas = []ident.Broker

// load counts what each broker holds.
type load struct {
	replicas, leaders map[ident.Broker]int
}

func loadOf(partitions []Replicas) load {
	l := load{map[ident.Broker]int{}, map[ident.Broker]int{}}
	for _, brokers := range partitions {
		l.add(brokers)
	}
	return l
}

func (l load) add(brokers Replicas) {
	l.leaders[brokers[0]]++
	for _, broker := range brokers {
		l.replicas[broker]++
	}
}

type planner struct {
	brokers []Broker
	racks   map[ident.Broker]string
}

func newPlanner(brokers []Broker) planner {
	p := planner{brokers: slices.Clone(brokers), racks: map[ident.Broker]string{}}
	slices.SortFunc(p.brokers, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
	for _, broker := range brokers {
		p.racks[broker.ID] = broker.Rack
	}
	return p
}

// sharing counts the others that are in a broker's rack.
func (p planner) sharing(broker ident.Broker, others Replicas) (n int) {
	for _, other := range others {
		if other != broker && p.racks[broker] != "" && p.racks[other] == p.racks[broker] {
			n++
		}
	}
	return n
}

// pick returns the broker, not among chosen, in the emptiest rack and then with
// the least weight. Ties go round from a starting place, so that the followers
// of one leader differ from partition to partition.
func (p planner) pick(chosen Replicas, start int, weight func(a, b ident.Broker) int) ident.Broker {
	best := ident.NoBroker
	for i := range p.brokers {
		candidate := p.brokers[(start+i)%len(p.brokers)].ID
		if !slices.Contains(chosen, candidate) &&
			(best == ident.NoBroker || cmp.Or(p.sharing(candidate, chosen)-p.sharing(best, chosen), weight(candidate, best)) < 0) {
			best = candidate
		}
	}
	return best
}

// Place lays out new partitions of a topic that has own already, in a cluster
// that has all. It evens out the topic first and then the cluster, and puts a
// partition's replicas in as many racks as it can.
func Place(brokers []Broker, all, own []Replicas, partitions, replicas int) ([]Replicas, error) {
	if replicas > len(brokers) {
		return nil, fmt.Errorf("%d replicas need as many brokers, and %d are available", replicas, len(brokers))
	}
	p, cluster, topic := newPlanner(brokers), loadOf(all), loadOf(own)
	placed := make([]Replicas, partitions)
	for i := range placed {
		chosen := Replicas{p.pick(nil, 0, func(a, b ident.Broker) int {
			return cmp.Or(topic.leaders[a]-topic.leaders[b], topic.replicas[a]-topic.replicas[b], cluster.leaders[a]-cluster.leaders[b])
		})}
		for len(chosen) < replicas {
			chosen = append(chosen, p.pick(chosen, i+i/len(brokers)+1, func(a, b ident.Broker) int {
				// A broker that has yet to lead in this round has that replica coming.
				return cmp.Or((topic.replicas[a]-topic.leaders[a])-(topic.replicas[b]-topic.leaders[b]), topic.replicas[a]-topic.replicas[b], cluster.replicas[a]-cluster.replicas[b])
			}))
		}
		cluster.add(chosen)
		topic.add(chosen)
		placed[i] = chosen
	}
	p.spread(placed, loadOf(slices.Concat(own, placed)))
	p.spreadLeaders(placed, loadOf(slices.Concat(own, placed)))
	return placed, nil
}

// Evacuate returns the partitions with every replica that is on none of the
// brokers moved to one of them, and nothing else moved.
func Evacuate(brokers []Broker, partitions []Replicas) ([]Replicas, error) {
	p, cluster := newPlanner(brokers), loadOf(partitions)
	planned := make([]Replicas, len(partitions))
	for i, old := range partitions {
		if len(old) > len(brokers) {
			return nil, fmt.Errorf("a partition has %d replicas, and only %d brokers would be left", len(old), len(brokers))
		}
		kept := slices.DeleteFunc(slices.Clone(old), func(broker ident.Broker) bool {
			_, stays := p.racks[broker]
			return !stays
		})
		for len(kept) < len(old) {
			broker := p.pick(kept, i, func(a, b ident.Broker) int { return cluster.replicas[a] - cluster.replicas[b] })
			cluster.replicas[broker]++
			kept = append(kept, broker)
		}
		planned[i] = kept
	}
	p.spreadLeaders(planned, loadOf(planned))
	return planned, nil
}

// Rebalance returns the partitions with replicas and preferred leaders spread as
// evenly over the brokers as racks allow, moving few.
func Rebalance(brokers []Broker, partitions []Replicas) ([]Replicas, error) {
	planned, err := Evacuate(brokers, partitions)
	if err != nil {
		return nil, err
	}
	p := newPlanner(brokers)
	p.spread(planned, loadOf(planned))
	p.spreadLeaders(planned, loadOf(planned))
	return planned, nil
}

// spread moves replicas while that gains a rack, or evens out two brokers and
// loses none. It takes one replica from a partition in each pass, so that a new
// broker gets a share of every topic.
func (p planner) spread(partitions []Replicas, l load) {
	stride := len(p.brokers)
	for moved := true; moved; {
		moved = false
		for first := range stride {
			for i := first; i < len(partitions); i += stride {
				moved = p.moveOne(partitions[i], l) || moved
			}
		}
	}
	p.level(partitions, l.replicas,
		func(brokers Replicas, from, to ident.Broker) bool {
			place := slices.Index(brokers, from)
			return place >= 0 && !slices.Contains(brokers, to) && p.sharing(to, slices.Delete(slices.Clone(brokers), place, place+1)) <= p.sharing(from, brokers)
		},
		func(brokers Replicas, from, to ident.Broker) { brokers[slices.Index(brokers, from)] = to },
	)
}

func (p planner) moveOne(brokers Replicas, l load) bool {
	bestPlace, bestTo, bestRacks, bestGap := -1, ident.NoBroker, 0, 1
	for place, from := range slices.Backward(brokers) {
		others := slices.Delete(slices.Clone(brokers), place, place+1)
		to := p.pick(others, 0, func(a, b ident.Broker) int { return l.replicas[a] - l.replicas[b] })
		racks, gap := p.sharing(from, others)-p.sharing(to, others), l.replicas[from]-l.replicas[to]
		if cmp.Or(racks-bestRacks, gap-bestGap) > 0 {
			bestPlace, bestTo, bestRacks, bestGap = place, to, racks, gap
		}
	}
	if bestPlace < 0 {
		return false
	}
	l.replicas[brokers[bestPlace]]--
	l.replicas[bestTo]++
	brokers[bestPlace] = bestTo
	return true
}

// spreadLeaders reorders replicas, which moves no data.
func (p planner) spreadLeaders(partitions []Replicas, l load) {
	p.level(partitions, l.leaders,
		func(brokers Replicas, from, to ident.Broker) bool {
			return brokers[0] == from && slices.Contains(brokers, to)
		},
		func(brokers Replicas, from, to ident.Broker) {
			brokers[slices.Index(brokers, to)], brokers[0] = from, to
		},
	)
}

// hop passes one unit of load from a broker, by changing a partition.
type hop struct {
	from      ident.Broker
	partition int
}

// level evens out counts by passing units along chains of partitions, for when
// the two ends of a chain cannot trade directly.
func (p planner) level(partitions []Replicas, counts map[ident.Broker]int, can func(Replicas, ident.Broker, ident.Broker) bool, pass func(Replicas, ident.Broker, ident.Broker)) {
	chain := func(start ident.Broker) bool {
		reached, used := map[ident.Broker]hop{start: {}}, map[int]bool{}
		for queue := []ident.Broker{start}; len(queue) > 0; queue = queue[1:] {
			for _, broker := range p.brokers {
				to := broker.ID
				for i := 0; i < len(partitions); i++ {
					if _, seen := reached[to]; seen {
						break
					}
					if !used[i] && can(partitions[i], queue[0], to) {
						reached[to], used[i], queue = hop{queue[0], i}, true, append(queue, to)
					}
				}
				if _, seen := reached[to]; seen && counts[start]-counts[to] > 1 {
					counts[start]--
					for counts[to]++; to != start; to = reached[to].from {
						pass(partitions[reached[to].partition], reached[to].from, to)
					}
					return true
				}
			}
		}
		return false
	}
	for passed := true; passed; {
		passed = false
		for _, broker := range p.brokers {
			passed = chain(broker.ID) || passed
		}
	}
}
