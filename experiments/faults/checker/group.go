package checker

import (
	"slices"
	"time"

	"github.com/millrace/millrace/experiments/faults/history"
)

// deposedTime bounds how far a deposed coordinator's answers may lag: the longest
// pause, the 3 s that it then takes to step down, and a margin for a busy machine.
const deposedTime = 10 * time.Second

// checkGroup holds commits and fetched offsets against each other.
func checkGroup(h *history.History, report *Report) {
	commits := map[history.Partition][]history.Commit{}
	for _, commit := range h.Commits {
		commits[commit.Partition] = append(commits[commit.Partition], commit)
		if commit.Outcome == history.Accepted && stale(h, commit) {
			report.addf(StaleCommit, "broker %d acknowledged offset %d from %+v", commit.Broker, commit.Offset, commit.Claim)
		}
	}
	for _, fetch := range h.Fetches {
		checkFetch(h, fetch, commits[fetch.Partition], report)
	}
	for partition := range history.Partition(h.Members) {
		if !slices.ContainsFunc(h.Fetches, func(f history.Fetch) bool { return f.Final && f.Partition == partition }) {
			report.addf(Unrecovered, "the offset of partition %d was not fetched at the end", partition)
		}
	}
}

// stale tells whether a commit was sent when it could only be refused.
func stale(h *history.History, commit history.Commit) bool {
	return commit.Stale || slices.ContainsFunc(h.Syncs, func(sync history.Sync) bool {
		return sync.Generation > commit.Generation && sync.At < commit.Invoked
	})
}

// checkFetch takes the commits of the fetch's partition, in the order sent.
func checkFetch(h *history.History, fetch history.Fetch, commits []history.Commit, report *Report) {
	source := slices.IndexFunc(commits, func(c history.Commit) bool { return c.Offset == fetch.Offset && c.Invoked < fetch.Completed })
	switch {
	case fetch.Offset == history.NoOffset:
	case source < 0:
		report.addf(PhantomCommit, "offset %d was fetched for partition %d, and nobody had sent it", fetch.Offset, fetch.Partition)
		return
	case commits[source].Outcome == history.Fenced || stale(h, commits[source]):
		report.addf(StaleCommit, "offset %d was fetched, which came from %+v", fetch.Offset, commits[source].Claim)
		return
	}
	current := fetch.Final || confirmed(fetch, commits)
	for _, commit := range slices.Backward(commits[source+1:]) {
		owed := commit.Outcome == history.Accepted && !commit.Stale && commit.Completed < fetch.Invoked &&
			(current || commit.Broker == fetch.Broker || commit.Completed+deposedTime < fetch.Invoked)
		if owed && (source < 0 || !mayOvertake(h, commits[source], commit)) {
			report.addf(LostCommit, "offset %d of partition %d was acknowledged at %v, and broker %d gave %d at %v",
				commit.Offset, commit.Partition, commit.Completed, fetch.Broker, fetch.Offset, fetch.Completed)
			return
		}
	}
}

// confirmed tells whether the broker that answered a fetch acknowledged the very
// next commit, as a deposed coordinator never does.
func confirmed(fetch history.Fetch, commits []history.Commit) bool {
	next := slices.IndexFunc(commits, func(c history.Commit) bool { return !c.Stale && c.Invoked > fetch.Completed })
	return next >= 0 && commits[next].Outcome == history.Accepted && commits[next].Broker == fetch.Broker
}

// mayOvertake tells whether a commit may be stored after one that was sent later.
// The network can hold an abandoned request for as long as its generation lasts. Under
// KIP-848 that is as long as its member keeps the partition, whatever the later epochs.
func mayOvertake(h *history.History, earlier, later history.Commit) bool {
	return earlier.Outcome == history.Unknown && (h.ConsumerProtocol || earlier.Generation >= later.Generation)
}
