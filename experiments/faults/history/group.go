package history

import "time"

// Group is the one consumer group of a run that has members.
const Group = "faults"

// NoOffset is what is fetched for a partition that has no commit.
const NoOffset Offset = -1

// Generation numbers a group's rebalances. Under KIP-848 it is a member's epoch.
type Generation int32

// Claim is who a commit says that it is from.
type Claim struct {
	MemberID   string     `json:"memberId"`
	Generation Generation `json:"generation"`
}

// Sync is a SyncGroup that succeeded.
type Sync struct {
	Claim
	At time.Duration `json:"at"`
}

// Tenure is a time in which a member of a KIP-848 group owned a partition: from after it
// was given it, until before it sent anything that gave it up.
type Tenure struct {
	MemberID  string        `json:"memberId"`
	Partition Partition     `json:"partition"`
	From      time.Duration `json:"from"`
	Until     time.Duration `json:"until"`
}

// Commit is one OffsetCommit request, which is never repeated. No two of a
// partition have the same offset.
type Commit struct {
	Claim
	Broker    Broker    `json:"broker"`
	Partition Partition `json:"partition"`
	Offset    Offset    `json:"offset"`
	// Stale is set if the claim was chosen to be refused.
	Stale     bool          `json:"stale,omitempty"`
	Invoked   time.Duration `json:"invoked"`
	Completed time.Duration `json:"completed"`
	Outcome   Outcome       `json:"outcome"`
	Error     string        `json:"error,omitempty"`
}

// Outcome is what a member learned of its commit, or a producer of its EndTxn.
type Outcome string

// The outcomes of a commit.
const (
	Accepted Outcome = "accepted"
	// Fenced is a refusal because of the generation, the member id or the producer's epoch.
	Fenced Outcome = "fenced"
	// Unknown is any other failure. The commit may yet be stored.
	Unknown Outcome = "unknown"
)

// Fetch is an OffsetFetch that succeeded.
type Fetch struct {
	Broker    Broker        `json:"broker"`
	Partition Partition     `json:"partition"`
	Offset    Offset        `json:"offset"`
	Invoked   time.Duration `json:"invoked"`
	Completed time.Duration `json:"completed"`
	// Final is set once the cluster has healed and the members have stopped.
	Final bool `json:"final,omitempty"`
}

// CountCommits returns how many commits were acknowledged, and how many of the
// deliberately stale ones were fenced.
func (h *History) CountCommits() (accepted, fenced int) {
	for _, commit := range h.Commits {
		switch {
		case commit.Outcome == Accepted:
			accepted++
		case commit.Outcome == Fenced && commit.Stale:
			fenced++
		}
	}
	return accepted, fenced
}
