package metrics

import (
	"strconv"

	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/replicas"
)

func (c *Collector) collectStorage(p page) {
	s := c.Shared
	p.counter("flushes_total", "Flushes of partition logs.", s.Flushes.Load())
	p.histogram("flush_duration_seconds", "Time that a flush of a partition's log took, with its wait for a turn.", &s.FlushTime)
	p.counter("journalled_flushes_total", "Flushes of partition logs that went through the shared journal.", c.Journal.Copied())
	p.counter("appended_batches_total", "Batches written, as leader or follower.", s.Batches.Load())
	p.counter("appended_records_total", "Records written, as leader or follower.", s.Records.Load())
	p.counter("appended_bytes_total", "Bytes of batches written, as leader or follower.", s.Bytes.Load())
	p.counter("cleaner_passes_total", "Passes of the log cleaner that came to their end.", s.Cleaner.Passes.Load())
	p.counter("cleaner_failures_total", "Passes of the log cleaner that failed, as for lack of space.", s.Cleaner.Failures.Load())
	p.counter("cleaner_freed_bytes_total", "Bytes by which compaction has shrunk partition logs.", s.Cleaner.Freed.Load())
	if free, total, err := c.Journal.Space(c.Replicas.DataDir); err == nil {
		p.gauge("disk_free_bytes", "Free space on the data folder's disk.", free)
		p.gauge("disk_size_bytes", "Size of the data folder's disk.", total)
	}
	p.gauge("disk_min_free_bytes", "The setting log.min.free.bytes.", c.Settings.MinFreeBytes)
	p.gauge("disk_full", "1 while records are refused for lack of space.", count(s.OutOfSpace()))
	p.gauge("descriptors_scarce", "1 while new clients and replicas are refused for lack of descriptors.", count(disk.DescriptorsScarce()))
	p.gauge("stalled_writes", "File operations that are waiting for space or a descriptor.", s.Reserve.Waiting())
	p.gauge("producer_ids", "Idempotent producers, each counted once for every replica that remembers it.", s.Producers.Load())
	p.gauge("producer_ids_limit", "The setting producer.id.max.count.", s.MaxProducers)
}

func (c *Collector) collectReplicas(p page, all []*replicas.Replica) {
	var unflushed, stored, leading, failed, underReplicated, underMinimum, maxLag, epochs int64
	for _, r := range all {
		if r.Partition != nil {
			_, bytes := r.Partition.Log().Flushed()
			unflushed, stored = unflushed+bytes, stored+r.Partition.Log().Size()
		}
		state := r.State()
		epochs += int64(state.Epoch)
		failed += count(state.Err != nil)
		leading += count(state.Leading)
		underReplicated += count(state.Leading && len(state.InSync) < len(r.Assignment().Replicas))
		underMinimum += count(state.Leading && r.Partition != nil && len(state.InSync) < r.Settings.MinInSyncReplicas)
		lags := map[ident.Broker]int64{} // A broker has two replicas while one replaces the other.
		for _, f := range state.Followers {
			lags[f.Replica.Broker()], maxLag = max(lags[f.Replica.Broker()], f.Lag), max(maxLag, f.Lag)
		}
		for broker, lag := range lags {
			p.gauge("follower_lag_records", "Records that a follower has yet to write, for each partition that this broker leads.", lag,
				"topic", r.Topic.Name, "partition", strconv.Itoa(int(r.Index)), "follower", strconv.Itoa(int(broker)))
		}
	}
	p.gauge("unflushed_bytes", "Bytes written to partition logs and not yet flushed.", unflushed)
	p.gauge("stored_bytes", "Bytes of batches in partition logs.", stored)
	p.gauge("replicas", "Partition replicas on this broker.", int64(len(all)))
	p.gauge("failed_replicas", "Replicas on this broker that have stopped.", failed)
	p.gauge("leaders", "Partitions that this broker leads.", leading)
	p.gauge("under_replicated_partitions", "Partitions that this broker leads with a replica out of sync.", underReplicated)
	p.gauge("under_min_isr_partitions", "Partitions that this broker leads with fewer than min.insync.replicas in sync.", underMinimum)
	p.gauge("max_follower_lag_records", "The largest of millrace_follower_lag_records.", maxLag)
	p.gauge("leader_epochs", "The sum of the leader epochs of this broker's replicas, which every election raises.", epochs)
	p.counter("elections_won_total", "Times that this broker has begun to lead a partition of records.", c.Shared.Elections.Load())
}

func (c *Collector) collectCluster(p page) {
	image, quorum := c.Cluster.Image(), c.Cluster.Quorum()
	var alive, partitions, leaderless int64
	for id := range image.Brokers {
		alive += count(c.Cluster.Alive(id))
	}
	for _, topic := range image.Topics {
		partitions += int64(len(topic.Partitions))
		for i := range topic.Partitions {
			leaderless += count(c.Cluster.Leaders.Of(topic.Partitions[i].Group).Leader == ident.NoBroker)
		}
	}
	p.gauge("controller", "1 if this broker is the controller.", count(quorum.Leader.Broker() == c.Cluster.Self()))
	p.gauge("controller_epoch", "The metadata group's term, which every election of a controller raises.", int64(quorum.Epoch))
	p.gauge("brokers", "Brokers that are registered.", int64(len(image.Brokers)))
	p.gauge("live_brokers", "Brokers that this one hears from, itself included.", alive)
	p.gauge("partitions", "Partitions in the cluster.", partitions)
	p.gauge("offline_partitions", "Partitions in the cluster for which this broker knows no leader.", leaderless)
	schemas := image.Schemas.Totals()
	p.gauge("schema_subjects", "Subjects in the schema registry.", int64(schemas.Subjects))
	p.gauge("schema_bytes", "Bytes in the schema registry.", int64(schemas.Bytes))
}

func (c *Collector) collectTopics(p page) {
	c.mu.Lock()
	defer c.mu.Unlock()
	seen, produced := map[*partition.Partition]partition.Produced{}, map[string]partition.Produced{}
	stored, unstable := map[string]int64{}, int64(0)
	for _, r := range c.Replicas.All() {
		if r.Partition == nil {
			continue
		}
		topic, figures, before := r.Topic.Name, r.Partition.Figures(), c.seenPartitions[r.Partition]
		total, begun := produced[topic]
		if !begun {
			total = c.producedByTopic[topic]
		}
		produced[topic] = partition.Produced{Records: total.Records + figures.Records - before.Records, Bytes: total.Bytes + figures.Bytes - before.Bytes}
		seen[r.Partition], stored[topic], unstable = figures.Produced, stored[topic]+r.Partition.Log().Size(), max(unstable, figures.Unstable)
	}
	c.seenPartitions, c.producedByTopic = seen, produced
	for topic, total := range produced {
		p.counter("topic_produced_records_total", "Records that this broker took as leader.", total.Records, "topic", topic)
		p.counter("topic_produced_bytes_total", "Bytes of batches that this broker took as leader.", total.Bytes, "topic", topic)
		p.gauge("topic_stored_bytes", "Bytes of batches in this broker's replicas of a topic.", stored[topic], "topic", topic)
	}
	p.gauge("max_unstable_records", "The most offsets that open transactions keep from read_committed consumers, in a partition that this broker leads.", unstable)
}
