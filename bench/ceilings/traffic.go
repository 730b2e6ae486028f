package ceilings

import "cmp"

// route is a direction between two hosts. Within one host it is loopback.
type route struct{ from, to string }

// traffic is where a run's record batches went, in bytes a second. It leaves
// out requests' headers, so it is a lower bound.
type traffic struct {
	sent       map[route]float64
	stored     map[string]float64 // by host, over every replica on it
	storedFrom map[route]float64  // the part of sent that was stored
}

// trafficOf follows each byte from a producer to a leader, from there to
// Replicas-1 followers, spread evenly over the other brokers, and to the
// consumers of every group. Clients are taken to deal evenly with all partitions.
func trafficOf(run Run) traffic {
	t := traffic{map[route]float64{}, map[string]float64{}, map[route]float64{}}
	store := func(from, to string, bytes float64) {
		t.sent[route{from, to}] += bytes
		t.storedFrom[route{from, to}] += bytes
		t.stored[to] += bytes
	}
	size := cmp.Or(run.BytesPerRecord, run.RecordSize)
	followers := float64(max(min(run.Replicas, len(run.Brokers))-1, 0))
	producing := portions(run.Clients, func(c Clients) int { return c.Producers })
	consuming := portions(run.Clients, func(c Clients) int { return c.Consumers })
	for i, led := range portions(run.Brokers, func(b Broker) int { return b.Leads }) {
		leader, written, read := run.Brokers[i].Host, led*run.Produced*size, led*run.Consumed*size
		for j, clients := range run.Clients {
			store(clients.Host, leader, written*producing[j])
			t.sent[route{leader, clients.Host}] += read * consuming[j]
		}
		for j, follower := range run.Brokers {
			if j != i {
				store(leader, follower.Host, written*followers/float64(len(run.Brokers)-1))
			}
		}
	}
	return t
}

// portions divides 1 among items by weight, or evenly if none has any.
func portions[Item any](items []Item, weight func(Item) int) []float64 {
	var total int
	for _, item := range items {
		total += weight(item)
	}
	parts := make([]float64, len(items))
	for i, item := range items {
		parts[i] = 1 / float64(len(items))
		if total > 0 {
			parts[i] = float64(weight(item)) / float64(total)
		}
	}
	return parts
}
