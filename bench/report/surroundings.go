package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/bench/machine"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/summary"
	"github.com/millrace/millrace/bench/units"
)

// This file words the parts that only some runs have: a backlog, events, groups, ceilings and hosts.

// none stands in a table for what was not measured.
const none = "–"

// withRows leaves out the sections whose tables are empty.
func withRows(sections ...Section) []Section {
	return slices.DeleteFunc(sections, func(section Section) bool { return len(section.Table.Rows) == 0 })
}

func onlyDrains(r *result.Result) bool { return r.Drain != nil && !r.Drain.ProducersOn }

func backlog(drain *result.Drain) string {
	if drain == nil {
		return ""
	}
	producers := "stopped"
	if drain.ProducersOn {
		producers = "going on"
	}
	return fmt.Sprintf("%s records/s read (%.1f MB/s of payload): %s records in %.3g s, with the producers %s",
		units.Rate(drain.RecordsPerSecond), drain.PayloadMBPerSecond, units.Count(drain.BacklogRecords), drain.Seconds, producers)
}

func auditBasis(r *result.Result) string {
	switch {
	case r.AuditOf == result.OfFinalLog && len(r.Groups) > 0:
		return " (from a read of the log after the run)"
	case len(r.Groups) > 1:
		return " (the worst of the groups)"
	}
	return ""
}

func events(r *result.Result) string {
	var parts []string
	for _, event := range r.Events {
		parts = append(parts, fmt.Sprintf("%s at %.3g s (leader: broker %d)", event.Name, event.AtSeconds, event.Leader))
	}
	if gap := r.Produce.LongestGapMs; gap != nil && len(parts) > 0 {
		parts = append(parts, "longest wait for an acknowledgement "+units.Microseconds(*gap*1e3))
	}
	return strings.Join(parts, "; ")
}

func clientCost(client *result.Client) string {
	if client.CPU == nil || client.PeakRSSBytes == nil {
		return cpu(client.CPU)
	}
	return cpu(client.CPU) + ", peak memory " + summary.Memory.Format(float64(*client.PeakRSSBytes))
}

// groupTable is empty for one group whose reading is the run's own.
func groupTable(r *result.Result) Table {
	table := Table{Header: []string{"Group", "Audit", "Records/s", "Lag", "End-to-end p99", "Lost", "Duplicated", "Redelivered"}, TextColumns: 2}
	if len(r.Groups) == 1 && r.Groups[0].Audit == r.Audit && r.Groups[0].Redelivered == 0 {
		return table
	}
	for i, group := range r.Groups {
		lag, p99 := none, none
		if group.LagRecords != nil {
			lag = units.Count(*group.LagRecords)
		}
		if group.EndToEnd != nil {
			p99 = units.Microseconds(float64(group.EndToEnd.P99))
		}
		table.add(!group.Audit.Clean, strconv.Itoa(i+1), Verdict(group.Audit), units.Rate(group.RecordsPerSecond), lag, p99,
			units.Count(group.Audit.Lost), units.Count(group.Audit.Duplicated), units.Count(group.Redelivered))
	}
	return table
}

func withShare(name string, share *float64) string {
	if share == nil {
		return name
	}
	return fmt.Sprintf("%s, at %.0f%% of its ceiling", name, *share*100)
}

func bottleneck(limit *ceilings.Verdict) string {
	if limit == nil {
		return ""
	}
	return strings.TrimSpace(limit.Name + ". " + limit.Why)
}

func shareTable(limit *ceilings.Verdict) Table {
	table := Table{Header: []string{"Resource, share (used, of the ceiling)"}, TextColumns: 1}
	if limit != nil {
		for _, share := range limit.Shares {
			table.add(false, share.String())
		}
	}
	return table
}

func ceilingSection(measured *ceilings.Ceilings) Section {
	section := Section{Heading: "Ceilings, with no broker in the way", Table: Table{Header: []string{"", "Median", "Lowest", "Highest"}, TextColumns: 1}}
	if measured == nil {
		return section
	}
	for _, row := range measured.Rows() {
		section.Table.add(false, row.Name, row.Median, row.Lowest, row.Highest)
	}
	for _, host := range measured.Hosts {
		for _, note := range host.Notes {
			section.Notes = append(section.Notes, strings.TrimPrefix(host.Name+": "+note, ": "))
		}
	}
	return section
}

func hostSetting(hosts []result.Host) string {
	var sharing []string
	for _, host := range hosts {
		if len(host.SameMachineAs) > 0 {
			sharing = append(sharing, host.Name)
		}
	}
	text := "The run was spread over " + units.Plural(len(hosts), "host")
	if len(sharing) > 0 {
		return "Not separate machines: " + strings.Join(sharing, ", ") + " each shared a kernel and its cores with another host."
	}
	if !slices.ContainsFunc(hosts, func(host result.Host) bool { return len(host.Brokers) > 0 }) {
		return text + " of clients. The brokers' machines were not measured."
	}
	return text + ", and its figures hold for those machines and their network only."
}

func hostFacts(hosts []result.Host) (facts []Fact) {
	for _, host := range hosts {
		var roles []string
		if host.Producers+host.Consumers > 0 {
			roles = []string{units.Plural(host.Producers, "producer"), units.Plural(host.Consumers, "consumer")}
		}
		for _, id := range host.Brokers {
			roles = append(roles, fmt.Sprintf("broker %d", id))
		}
		facts = append(facts, Fact{host.Name, strings.TrimSuffix(describeMachine(host.Machine)+"; "+strings.Join(roles, ", "), "; ")})
	}
	return facts
}

func describeMachine(host machine.Machine) string {
	return strings.TrimPrefix(fmt.Sprintf("%s, %s, %.1f GiB, %s %s on %s",
		host.CPU, units.Plural(host.Cores, "core"), float64(host.MemoryBytes)/(1<<30), host.OS, host.Kernel, host.Arch), ", ")
}

func java(vm *result.Java) string {
	if vm == nil {
		return ""
	}
	return fmt.Sprintf("%s, a heap of %s; %s", vm.Version, summary.Memory.Format(float64(vm.HeapBytes)), strings.Join(vm.Flags, " "))
}
