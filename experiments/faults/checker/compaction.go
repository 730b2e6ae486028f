package checker

import (
	"maps"
	"slices"

	"github.com/millrace/millrace/experiments/faults/history"
)

// fate must follow judge.
func (e *entry) fate() fate {
	if e.in == nil {
		return committed
	}
	return e.in.fate
}

// checkCompaction holds CompactedTopic against a map from each key to its last
// committed write. It must follow judge.
func (l *ledger) checkCompaction(report *Report) {
	// An update without an offset is an anomaly already, and its key could have any value.
	unknown := map[string]bool{}
	for _, update := range l.Updates {
		if !update.Acknowledged {
			unknown[update.Key] = true
			report.addf(Unrecovered, "%q was never acknowledged in %v", update.Name, update.Place)
		}
	}
	for _, place := range l.CommittedPlaces() {
		if place.Topic != history.CompactedTopic {
			continue
		}
		// Each key's last committed write, and then those that may have replaced it.
		latest := map[string][]*entry{}
		for _, e := range l.acknowledged[place] {
			switch {
			case unknown[e.Key]:
			case e.fate() == committed:
				latest[e.Key] = []*entry{e}
			case e.fate() == undecided && latest[e.Key] != nil:
				latest[e.Key] = append(latest[e.Key], e)
			}
		}
		keys := slices.Sorted(maps.Keys(latest))
		for _, key := range keys {
			// A slow reader may miss a tombstone, and nobody a value that nothing replaced.
			if e := latest[key][0]; len(latest[key]) == 1 && !e.Tombstone && e.missedLive != "" {
				report.addf(LostValue, "%s went past %q at offset %d, the last value of key %s", e.missedLive, e.Name, e.Offset, key)
			}
		}
		for _, scan := range l.Scans {
			if scan.Place == place && scan.Stable == scan.End {
				checkTable(scan, keys, latest, report)
			}
		}
	}
}

// checkTable replays a scan into a map, as an application restores a table.
func checkTable(scan history.Scan, keys []string, latest map[string][]*entry, report *Report) {
	table := map[string]history.Seen{}
	for _, record := range scan.Records {
		if table[record.Key] = record; record.Tombstone {
			delete(table, record.Key)
		}
	}
	for _, key := range keys {
		got, present := table[key]
		switch want := latest[key][0]; {
		case slices.ContainsFunc(latest[key], func(e *entry) bool { return e.Tombstone && !present || present && e.Name == got.Name }):
		case want.Tombstone:
			report.addf(RevivedKey, "key %s was deleted at offset %d, and is %q from offset %d to %s", key, want.Offset, got.Name, got.Offset, scanner(scan))
		case present:
			report.addf(LostValue, "key %s should be %q from offset %d, and is %q from offset %d to %s", key, want.Name, want.Offset, got.Name, got.Offset, scanner(scan))
		default:
			report.addf(LostValue, "key %s should be %q from offset %d, and %s has no value for it", key, want.Name, want.Offset, scanner(scan))
		}
	}
}
