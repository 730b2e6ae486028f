package checker

import (
	"time"

	"github.com/millrace/millrace/experiments/faults/history"
)

// checkTenures requires that no two members of a KIP-848 group own one partition.
// A member that was expelled does not know it, so a tenure is believed only up to
// the member's last accepted commit. No member joins twice under one id.
func checkTenures(h *history.History, report *Report) {
	belonged := map[string]time.Duration{}
	for _, commit := range h.Commits {
		if commit.Outcome == history.Accepted {
			belonged[commit.MemberID] = max(belonged[commit.MemberID], commit.Invoked)
		}
	}
	for i, a := range h.Tenures {
		for _, b := range h.Tenures[:i] {
			from, until := max(a.From, b.From), min(a.Until, b.Until, belonged[a.MemberID], belonged[b.MemberID])
			if a.Partition == b.Partition && a.MemberID != b.MemberID && from < until {
				report.addf(SharedPartition, "members %s and %s both owned partition %d from %v to %v", a.MemberID, b.MemberID, a.Partition, from, until)
			}
		}
	}
}
