package checker

import "github.com/millrace/millrace/experiments/faults/history"

// checkFinalReplicas passes over a run that never came to its final read, which
// is an anomaly already. Its replicas were stopped in the middle of writes.
func checkFinalReplicas(h *history.History, report *Report) {
	if len(h.Logs) > 0 {
		checkReplicas(h, report)
	}
}

// checkReplicas requires each partition to have its number of copies, and all of
// them the same bytes. Under retention they may start at different batches. Replicas
// of the compacted topic are cleaned apart, so they are compared by what they serve.
func checkReplicas(h *history.History, report *Report) {
	for _, place := range append(h.Places(history.Topic), h.Places(history.TransactionTopic)...) {
		var copies []history.Replica
		var brokers []history.Broker
		for _, replica := range h.Replicas {
			if replica.Place == place {
				copies, brokers = append(copies, replica), append(brokers, replica.Broker)
			}
		}
		if len(copies) != h.ReplicationFactor {
			report.addf(Diverged, "%v is stored on brokers %v, and should have %d replicas", place, brokers, h.ReplicationFactor)
		}
		for i, replica := range copies {
			checkStart(h, replica, report)
			if i > 0 {
				compare(copies[0], replica, report)
			}
		}
	}
}

// checkStart requires a replica to lack only what retention may take. That is
// counted with a tail that can still be truncated, so half the limit is enough.
func checkStart(h *history.History, replica history.Replica, report *Report) {
	bytes := 0
	for _, batch := range replica.Batches {
		bytes += batch.Bytes
	}
	switch {
	case bytes == 0:
		report.addf(Diverged, "broker %d has no batch of %v", replica.Broker, replica.Place)
	case replica.Batches[0].Offset == 0:
	case h.RetentionBytes == 0 || bytes < h.RetentionBytes/2:
		report.addf(Lost, "broker %d has only %d bytes of %v, from offset %d", replica.Broker, bytes, replica.Place, replica.Batches[0].Offset)
	}
}

func compare(a, b history.Replica, report *Report) {
	for back := 1; back <= min(len(a.Batches), len(b.Batches)); back++ {
		if ours, theirs := a.Batches[len(a.Batches)-back], b.Batches[len(b.Batches)-back]; ours != theirs {
			report.addf(Diverged, "batch %d from the end of %v is %+v on broker %d and %+v on broker %d", back, a.Place, ours, a.Broker, theirs, b.Broker)
			return
		}
	}
}

// ReplicasAgree tells whether Check would find nothing wrong with a history's replicas.
func ReplicasAgree(h *history.History) bool {
	var report Report
	checkReplicas(h, &report)
	return len(report) == 0
}
