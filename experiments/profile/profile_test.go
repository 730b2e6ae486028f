package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestSamplesUnderLoadAreSortedByOwnerAndWork(t *testing.T) {
	const write = "github.com/millrace/millrace/core/segmentlog.(*Log).write multiraft.logStore.SaveRaftState"
	var script strings.Builder
	for i, s := range []struct{ who, stack string }{
		{"millrace 7", "runtime.main"},
		{"millrace 7", write},
		{"millrace 7", "core/batch.Accept"}, // Still settling.
		{"millrace 7", "clear_page filemap_alloc_folio_noprof unix.Pwritev " + write},
		{"millrace 7", "crc32.update core/batch.Accept"},
		{"millrace 8", "bench/rawdriver.seal"},
		{"millrace 8", "runtime.schedule"},
		{"swapper 0", "do_idle"},
		{"a b 9", "secret"},
		{"millrace 7", "runtime.memmove"},
		{"millrace 7", "unix.Pwritev " + write},
		{"millrace 8", "image/png.filter"},
	} {
		fmt.Fprintf(&script, "%s %f: \n\t ff %s\n\n", s.who, float64(i)*0.6, strings.ReplaceAll(s.stack, " ", "\n\t ff "))
	}
	stolen := stolenBetween([]reading{{0, 0, 0}, {2, 50, 400}, {5, 110, 1000}, {9, 900, 1800}}, 1.8, 6)
	got := table([]profile{newProfile("cell", underLoad(parse(script.String())), stolen)})
	for _, want := range []string{
		"**Brokers** | 50 |", "page cache | 12 |", "writing logs | 12 |", "checking batches | 12 |", "all else | 12 |", "scheduler | 0 |",
		"**Clients** | 25 |", "other programs** | 12 |", "**Idle** | 12 |", "hypervisor | 10 |",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no row has %q in\n%s", want, got)
		}
	}
}
