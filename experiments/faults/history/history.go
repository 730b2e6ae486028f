// Package history is the record of one fault run: what clients sent and saw,
// which faults were dealt, and the state in which the cluster ended. It is plain
// data with a JSON form, and judges nothing.
//
// It is internal to Millrace and not offered as API.
package history

import (
	"math"
	"time"
)

// Topic takes the records that are in no transaction and have no key.
const Topic = "faults"

// Broker is a node id.
type Broker int32

// Partition is an index into a topic, which is Topic where none is named.
type Partition int32

// Offset is a record's place in its partition.
type Offset int64

// Beyond is past the end of any log.
const Beyond Offset = math.MaxInt64

// Producer names a client, and says what it was promised.
type Producer struct {
	Name    string `json:"name"`
	AcksAll bool   `json:"acksAll"`
	// Idempotent producers retry without limit. The others never retry.
	Idempotent bool `json:"idempotent"`
}

// Send is one record given to a client. No two have the same value. All times
// in a history count from the start of the run.
type Send struct {
	Producer  Producer      `json:"producer"`
	Partition Partition     `json:"partition"`
	Value     string        `json:"value"`
	Invoked   time.Duration `json:"invoked"`
	// Completed is zero while the client has not reported.
	Completed time.Duration `json:"completed,omitempty"`
	// A record that is not acknowledged may or may not have been stored,
	// whatever its error. Offset is set only for one that is.
	Acknowledged bool   `json:"acknowledged,omitempty"`
	Offset       Offset `json:"offset,omitempty"`
	Error        string `json:"error,omitempty"`
}

// Record is a value as read at an offset.
type Record struct {
	Offset Offset `json:"offset"`
	Value  string `json:"value"`
}

// Poll is what one poll returned for one partition. A consumer starts at the
// beginning of the log and never seeks: one that starts again has a new name.
type Poll struct {
	Consumer  string        `json:"consumer"`
	Partition Partition     `json:"partition"`
	At        time.Duration `json:"at"`
	Records   []Record      `json:"records"`
}

// Log is a whole partition as a new consumer read it after the last fault.
// Retention may have moved Start past the first records while they were read.
type Log struct {
	Partition Partition `json:"partition"`
	Start     Offset    `json:"start"`
	End       Offset    `json:"end"`
	Records   []Record  `json:"records"`
}

// Replica is what one broker's segment files held of a partition at the end.
type Replica struct {
	Place
	Broker  Broker  `json:"broker"`
	Batches []Batch `json:"batches"`
}

// Batch stands for the bytes of one record batch, header included.
type Batch struct {
	Offset Offset `json:"offset"`
	Bytes  int    `json:"bytes"`
	Digest uint64 `json:"digest"`
}

// Note is a line in the run's timeline.
type Note struct {
	At   time.Duration `json:"at"`
	Text string        `json:"text"`
}

// History is one run. Sends are in the order of their invocation, and each
// consumer's polls in the order of their return.
type History struct {
	Partitions        int `json:"partitions"`
	ReplicationFactor int `json:"replicationFactor"`
	// Partitions is the size of Topic, and these two are those of the other topics.
	TransactionPartitions int `json:"transactionPartitions"`
	CompactedPartitions   int `json:"compactedPartitions"`
	// RetentionBytes is zero if Topic and TransactionTopic keep everything.
	RetentionBytes int `json:"retentionBytes,omitempty"`
	// Members is the size of Group. Member i commits for partition i.
	Members int `json:"members"`
	// ConsumerProtocol is set if Group speaks KIP-848. It then has Tenures, and no Syncs.
	ConsumerProtocol bool `json:"consumerProtocol,omitempty"`

	Timeline []Note `json:"timeline"`
	// Crashes are the times that a broker stopped, or would not start, with no
	// fault to account for it.
	Crashes []Note `json:"crashes,omitempty"`
	// Stalls are the things that a cluster free of faults did not do in time.
	Stalls []Note `json:"stalls,omitempty"`

	Sends    []Send    `json:"sends"`
	Polls    []Poll    `json:"polls"`
	Logs     []Log     `json:"logs"`
	Replicas []Replica `json:"replicas"`

	// Each partition's commits are in the order in which they were sent.
	Commits []Commit `json:"commits"`
	Fetches []Fetch  `json:"fetches"`
	Syncs   []Sync   `json:"syncs"`
	Tenures []Tenure `json:"tenures,omitempty"`

	// Each id's transactions are in the order in which they were run.
	Transactions []Transaction `json:"transactions"`
	// Updates are the writes to CompactedTopic outside transactions. Their producer retries without limit.
	Updates       []Write       `json:"updates"`
	Reads         []Read        `json:"reads"`
	Scans         []Scan        `json:"scans"`
	StableFetches []StableFetch `json:"stableFetches"`
}

// Places returns the partitions of a topic.
func (h *History) Places(topic string) (places []Place) {
	sizes := map[string]int{Topic: h.Partitions, TransactionTopic: h.TransactionPartitions, CompactedTopic: h.CompactedPartitions}
	for partition := range Partition(sizes[topic]) {
		places = append(places, Place{topic, partition})
	}
	return places
}

// CommittedPlaces returns the partitions that transactions write to.
func (h *History) CommittedPlaces() []Place {
	return append(h.Places(TransactionTopic), h.Places(CompactedTopic)...)
}
