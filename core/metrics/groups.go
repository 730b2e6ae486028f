package metrics

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/groups"
	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/replicas"
	"github.com/millrace/millrace/core/transactions"
)

const (
	// maxLagSeries bounds the pairs of group and topic that are shown. Those with the most lag come first.
	maxLagSeries = 2000
	// spanTime is how long a scrape waits for other brokers to tell where their partitions end.
	spanTime = time.Second
)

func (c *Collector) collectTransactions(p page) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var sum transactions.Figures
	seen := map[*transactions.Coordinator]transactions.Figures{}
	for _, r := range c.Replicas.All() {
		if r.Coordinator == nil {
			continue
		}
		now, before := r.Coordinator.Figures(), c.seenCoordinators[r.Coordinator]
		seen[r.Coordinator] = now
		c.committed, c.aborted = c.committed+now.Committed-before.Committed, c.aborted+now.Aborted-before.Aborted
		sum.IDs, sum.Open, sum.Oldest, sum.Fullness = sum.IDs+now.IDs, sum.Open+now.Open, max(sum.Oldest, now.Oldest), max(sum.Fullness, now.Fullness)
	}
	c.seenCoordinators = seen
	const completed = "Transactions that this broker has completed as their coordinator."
	p.counter("transactions_total", completed, c.committed, "outcome", "commit")
	p.counter("transactions_total", completed, c.aborted, "outcome", "abort")
	p.gauge("transactional_ids", "Transactional ids that this broker coordinates.", int64(sum.IDs))
	p.gauge("open_transactions", "Transactions that are ongoing, or await their markers.", int64(sum.Open))
	p.fraction("oldest_transaction_age_seconds", "Age of the oldest open transaction, or 0.", sum.Oldest.Seconds())
	p.fraction("transaction_state_fill_ratio", "How much of its room for transactional ids the fullest coordination group that this broker leads has taken.", sum.Fullness)
}

func (c *Collector) collectGroups(p page, all []*replicas.Replica) {
	var sum groups.Figures
	var stores []*records.Store
	for _, r := range all {
		if r.Shard == nil {
			continue
		}
		if f := r.Shard.Figures(); f.Groups > 0 {
			sum = groups.Figures{Groups: sum.Groups + f.Groups, Members: sum.Members + f.Members, Offsets: sum.Offsets + f.Offsets, Fullness: max(sum.Fullness, f.Fullness)}
			stores = append(stores, &r.Shard.Store)
		}
	}
	p.gauge("groups", "Consumer groups that this broker coordinates.", int64(sum.Groups))
	p.gauge("group_members", "Members of those groups, as of their last rebalance.", int64(sum.Members))
	p.gauge("committed_offsets", "Offsets that those groups have committed.", int64(sum.Offsets))
	p.fraction("group_state_fill_ratio", "How much of its room for groups and offsets the fullest coordination group that this broker leads has taken.", sum.Fullness)
	c.collectLag(p, stores)
}

// consumed is a group and a topic that it has committed offsets for.
type consumed struct{ group, topic string }

// collectLag goes through the offsets twice, so as to hold no lock while it asks
// other brokers, and no copy of them.
func (c *Collector) collectLag(p page, stores []*records.Store) {
	image, wanted := c.Cluster.Image(), map[ident.Group]bool{}
	eachOffset(stores, image, func(_ consumed, partition ident.Group, _ batch.Offset) { wanted[partition] = true })
	ctx, cancel := context.WithTimeout(context.Background(), spanTime)
	defer cancel()
	spans := c.Replicas.Spans(ctx, slices.Collect(maps.Keys(wanted)))

	lags, unknown := map[consumed]int64{}, map[consumed]bool{}
	eachOffset(stores, image, func(key consumed, partition ident.Group, committed batch.Offset) {
		if span, known := spans[partition]; known {
			lags[key] += span.Lag(committed)
		} else {
			unknown[key] = true
		}
	})
	// A sum with a part missing would look like a consumer that has caught up.
	maps.DeleteFunc(lags, func(key consumed, _ int64) bool { return unknown[key] })
	shown := mostBehind(lags, maxLagSeries)
	for _, key := range shown {
		p.gauge("consumer_lag_records", "Offsets between a group's commits and the high watermarks, over a topic's partitions.", lags[key], "group", key.group, "topic", key.topic)
	}
	const omitted = "Pairs of group and topic that millrace_consumer_lag_records leaves out."
	p.gauge("consumer_lag_omitted", omitted, int64(len(unknown)), "reason", "no_leader")
	p.gauge("consumer_lag_omitted", omitted, int64(len(lags)-len(shown)), "reason", "too_many")
}

// eachOffset passes over the offsets of deleted topics, and the negative ones by which clients commit none.
func eachOffset(stores []*records.Store, image *metadata.Image, visit func(consumed, ident.Group, batch.Offset)) {
	for _, store := range stores {
		store.Read(func(stored map[string]*records.Group) {
			for id, g := range stored {
				label := labelValue(id)
				for key, offset := range g.Offsets {
					if assignment := image.TopicByID(offset.TopicID).Partition(key.Partition); assignment != nil && offset.Offset >= 0 {
						visit(consumed{label, key.Topic}, assignment.Group, offset.Offset)
					}
				}
			}
		})
	}
}

// mostBehind breaks ties by name, so that the same series are shown from one scrape to the next.
func mostBehind(lags map[consumed]int64, most int) []consumed {
	keys := slices.Collect(maps.Keys(lags))
	if len(keys) <= most {
		return keys
	}
	slices.SortFunc(keys, func(a, b consumed) int {
		return cmp.Or(cmp.Compare(lags[b], lags[a]), cmp.Compare(a.group, b.group), cmp.Compare(a.topic, b.topic))
	})
	return keys[:most]
}
