package summary

import (
	"cmp"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/stats"
)

// Choice is settings that a team can choose, and what they promise.
type Choice struct {
	Target   string `json:"target"`
	Replicas int    `json:"replicas"`
	Acks     string `json:"acks"`
	// WriteCaching is "true" or "false", or empty for a broker without the setting.
	WriteCaching string `json:"write_caching,omitempty"`
	Promise      string `json:"promise"`
}

// Decision is what one choice costs and risks.
type Decision struct {
	Choice
	// Sync is the produce latency of the fewest sync producers that were run, by rising delay.
	Sync []SyncLatency `json:"sync_latency"`
	// Async is the throughput of the first flat-out async cell with no delay.
	Async     *stats.Median `json:"async_records_per_second"`
	AsyncCell string        `json:"async_cell,omitempty"`
	// Killed and CutOff are sums over every cell with that fault, whatever its delay.
	Killed *Loss `json:"leader_killed"`
	CutOff *Loss `json:"leader_cut_off"`
	// LeftOut is the runs behind Sync and Async that are not counted.
	LeftOut int `json:"runs_not_counted"`
}

// SyncLatency is percentiles of merged histograms at one delay between brokers.
type SyncLatency struct {
	DelayMs   float64 `json:"delay_ms"`
	Producers int     `json:"producers"`
	P50       float64 `json:"p50_us"`
	P99       float64 `json:"p99_us"`
	Cell      string  `json:"cell"`
}

// SyncAt returns the latency at a delay, or nil.
func (d *Decision) SyncAt(delayMs float64) *SyncLatency {
	if i := slices.IndexFunc(d.Sync, func(l SyncLatency) bool { return l.DelayMs == delayMs }); i >= 0 {
		return &d.Sync[i]
	}
	return nil
}

// Loss is the sum over both faults.
func (d *Decision) Loss() Loss { return *addLoss(addLoss(new(Loss), d.Killed), d.CutOff) }

// OnlyFault is a remark to follow Loss if just one of the two faults was tested, and else empty.
func (d *Decision) OnlyFault() string {
	switch killed, cutOff := d.Killed != nil && d.Killed.Runs > 0, d.CutOff != nil && d.CutOff.Runs > 0; {
	case killed && !cutOff:
		return " (killed only)"
	case cutOff && !killed:
		return " (cut off only)"
	}
	return ""
}

// addLoss adds more to sum, which it makes if need be. Either may be nil.
func addLoss(sum, more *Loss) *Loss {
	if more != nil {
		sum = cmp.Or(sum, new(Loss))
		sum.Add(*more)
	}
	return sum
}

func choiceOf(target string, r *result.Result) Choice {
	const name = "write.caching"
	caching := strings.ToLower(cmp.Or(r.Broker.TopicSettings[name], r.Workload.TopicSettings[name], r.Broker.Settings[name]))
	switch r.Broker.Kind {
	case result.KindMillrace:
		caching = cmp.Or(caching, "false")
	case result.KindKafka:
		caching = ""
	}
	return Choice{target, r.Workload.Replicas, r.Workload.Acks, caching, r.Durability}
}

func (s *Summary) decisions() []Decision {
	fewest := s.fewestSyncProducers()
	var decisions []Decision
	for _, cell := range s.Cells {
		for _, group := range cell.Groups {
			sample := group.Sample()
			if sample == nil {
				continue
			}
			choice := choiceOf(group.Target, sample)
			i := slices.IndexFunc(decisions, func(d Decision) bool { return d.Choice == choice })
			if i < 0 {
				i, decisions = len(decisions), append(decisions, Decision{Choice: choice, Sync: []SyncLatency{}})
			}
			decisions[i].take(cell, group, fewest)
		}
	}
	place := func(id string) int {
		return slices.IndexFunc(s.Manifest.Targets, func(t manifest.Target) bool { return t.ID == id })
	}
	// From the weakest promise to the strongest: "0" < "1" < "all", and cached before flushed.
	slices.SortStableFunc(decisions, func(a, b Decision) int {
		return cmp.Or(cmp.Compare(place(a.Target), place(b.Target)), cmp.Compare(a.Replicas, b.Replicas),
			cmp.Compare(a.Acks, b.Acks), cmp.Compare(b.WriteCaching, a.WriteCaching))
	})
	return decisions
}

func (s *Summary) fewestSyncProducers() (fewest int) {
	for _, cell := range s.Cells {
		for _, group := range cell.Groups {
			if r := group.Sample(); r != nil && group.Loss == nil && r.Workload.Producer == "sync" && (fewest == 0 || r.Workload.Producers < fewest) {
				fewest = r.Workload.Producers
			}
		}
	}
	return fewest
}

func (d *Decision) take(cell *Cell, group *Group, syncProducers int) {
	switch load := group.Sample().Workload; {
	case cell.Fault == manifest.Kill:
		d.Killed = addLoss(d.Killed, group.Loss)
	case cell.Fault == manifest.Isolate:
		d.CutOff = addLoss(d.CutOff, group.Loss)
	case group.Loss != nil:
	case load.Producer == "sync" && load.Producers == syncProducers && d.SyncAt(cell.DelayMs) == nil:
		d.LeftOut += len(group.Runs) - group.Counted
		// At acks=0 a flat-out sync producer waits for nothing, and its time is queueing.
		if group.Latency.Produce != nil && group.Latency.Regime != result.Saturated && load.Acks != "0" {
			d.Sync = append(d.Sync, SyncLatency{cell.DelayMs, load.Producers, group.Value(ProduceP50), group.Value(ProduceP99), cell.ID})
			slices.SortFunc(d.Sync, func(a, b SyncLatency) int { return cmp.Compare(a.DelayMs, b.DelayMs) })
		}
	case load.Producer == "async" && load.Rate == 0 && cell.DelayMs == 0 && d.AsyncCell == "":
		d.LeftOut += len(group.Runs) - group.Counted
		d.Async, d.AsyncCell = group.Figures[Throughput], cell.ID
	}
}
