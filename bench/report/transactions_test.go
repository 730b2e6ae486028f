package report

import (
	"strings"
	"testing"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/result"
)

func TestTextSaysWhatATransactionalRunCounts(t *testing.T) {
	measured := example()
	if text := Text(measured); strings.Contains(strings.ToLower(text), "transaction") || strings.Contains(text, "abort") {
		t.Errorf("a plain run speaks of transactions:\n%s", text)
	}
	measured.Produce.Basis, measured.Latency.ProduceUntil = result.Committed, result.UntilCommitted
	measured.Client.Properties = map[string]string{"isolation.level": "read_committed"}
	measured.Workload = result.Workload{Producers: 2, Transactions: &result.TransactionLoad{Records: 500, Seconds: 0.1, AbortShare: 0.05}}
	measured.Transactions = &result.Transactions{Version: 2, Committed: 95, Aborted: 5, CommittedInWindow: 39, CommitLatency: measured.Latency.Produce}
	measured.Audit = audit.Report{Aborted: 2500, AbortedRead: 7, Complete: true}
	text := Text(measured)
	for _, want := range []string{
		"in transactions of 500 records or 100ms (5% aborted)", "1,234 records/s committed", "95 committed and 5 aborted", "protocol version 2",
		"produce, until committed", "a commit alone", "Only committed records are counted", "every transaction that began before it",
		"FAULTS", "2,500 aborted, 7 aborted and read", "given 7 records of aborted transactions", "fewer than 20 transactions",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
	if strings.Contains(text, "found lost") {
		t.Errorf("aborted reads are reported as other faults:\n%s", text)
	}
}
