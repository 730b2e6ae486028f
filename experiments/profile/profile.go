package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// brokerWork sorts a broker's samples: each goes to the first kind with a frame that has one of its parts.
var brokerWork = []struct {
	name  string
	parts []string
}{
	{"new pages for the page cache", []string{"filemap_alloc_folio", "folio_alloc_noprof"}},
	{"the rest of writing logs", []string{"unix.Pwritev"}},
	{"flushing and evicting", []string{"unix.Fdatasync", "unix.Fadvise", "os.(*File).Sync"}},
	{"checking batches", []string{"core/batch."}},
	{"reading sockets", []string{"tcp_recvmsg", "unix.read", "poll.(*FD).Read", "epoll"}},
	{"writing sockets", []string{"sendfile", "unix.Writev", "poll.(*FD).Write", "setsockopt"}},
	{"reading logs", []string{"pread"}},
	{"allocating and collecting", []string{"runtime.mallocgc", "runtime.gcBgMarkWorker", "runtime.bgsweep", "runtime.bgscavenge"}},
	{"Go's scheduler", []string{"runtime.schedule", "runtime.sysmon", "runtime.wakep", "runtime.exitsyscall"}},
	{"partitions and replication", []string{"SaveRaftState", "multiraft.(*Group)", "multiraft/peer."}},
	{"dragonboat", []string{"dragonboat"}},
	{"requests, and all else", []string{""}},
}

// The rows beside the brokers'.
const brokers, clients, others, idle = "Brokers", "Clients", "Kernel threads and other programs", "Idle"

// profile counts one cell's samples by row, and by stack.
type profile struct {
	cell         string
	rows, stacks map[string]int
	samples      int
	stolen       float64
}

func newProfile(cell string, samples []sample, stolen float64) profile {
	owners := map[int]string{0: idle}
	for _, s := range samples {
		if s.within("multiraft.") {
			owners[s.process] = brokers
		} else if s.within("bench/rawdriver.", "bench/clientdriver.") {
			owners[s.process] = clients
		}
	}
	p := profile{cell: cell, rows: map[string]int{}, stacks: map[string]int{}, samples: len(samples), stolen: stolen}
	for _, s := range samples {
		owner, known := owners[s.process]
		if !known {
			owner = others
		}
		p.rows[owner]++
		if owner == brokers {
			p.rows[workOf(s)]++
		}
		if known {
			stack := append(slices.Clone(s.stack), owner)
			slices.Reverse(stack)
			p.stacks[strings.Join(stack, ";")]++
		}
	}
	return p
}

func workOf(s sample) (name string) {
	for _, work := range brokerWork {
		if name = work.name; s.within(work.parts...) {
			break
		}
	}
	return name
}

func (p profile) folded() string {
	const leastCount = 3
	var text strings.Builder
	for _, stack := range slices.Sorted(maps.Keys(p.stacks)) {
		if p.stacks[stack] >= leastCount {
			fmt.Fprintln(&text, stack, p.stacks[stack])
		}
	}
	return text.String()
}

func table(profiles []profile) string {
	var text strings.Builder
	row := func(label string, cell func(profile) string) {
		text.WriteString("| " + label + " |")
		for _, p := range profiles {
			text.WriteString(" " + cell(p) + " |")
		}
		text.WriteString("\n")
	}
	share := func(label, name string) {
		row(label, func(p profile) string { return fmt.Sprintf("%.0f", 100*float64(p.rows[name])/float64(p.samples)) })
	}
	row("", func(p profile) string { return p.cell })
	row("---", func(profile) string { return "--:" })
	share("**"+brokers+"**", brokers)
	for _, work := range brokerWork {
		share(work.name, work.name)
	}
	for _, name := range []string{clients, others, idle} {
		share("**"+name+"**", name)
	}
	row("Of all that, taken by the hypervisor", func(p profile) string { return fmt.Sprintf("%.0f", 100*p.stolen) })
	return text.String()
}
