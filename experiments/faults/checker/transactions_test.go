package checker

import (
	"slices"
	"testing"
	"time"

	"github.com/millrace/millrace/experiments/faults/history"
)

var (
	left      = history.Place{Topic: history.TransactionTopic}
	right     = history.Place{Topic: history.TransactionTopic, Partition: 1}
	compacted = history.Place{Topic: history.CompactedTopic}
)

// ledgerStory is a made-up history of one transactional id, on one broker. A write is
// named by a letter, and each is followed by an offset for a marker.
type ledgerStory struct {
	history.History
	now    time.Duration
	next   map[history.Place]history.Offset
	writes map[rune]history.Write
}

func (s *ledgerStory) tick() time.Duration {
	s.now += time.Millisecond
	return s.now
}

func (s *ledgerStory) write(place history.Place, name rune) history.Write {
	s.writes[name] = history.Write{Place: place, Name: string(name), Acknowledged: true, Offset: s.next[place]}
	s.next[place] += 2
	return s.writes[name]
}

// keyed writes to the one key of the compacted topic. A capital letter is a tombstone.
func (s *ledgerStory) keyed(name rune) history.Write {
	write := s.write(compacted, name)
	write.Key, write.Tombstone = "key", name < 'a'
	s.writes[name] = write
	return write
}

func (s *ledgerStory) update(names string) {
	for _, name := range names {
		s.Updates = append(s.Updates, s.keyed(name))
	}
}

// transact writes the first letter to left, the second to right, and the rest to compacted.
func (s *ledgerStory) transact(names string, ending history.Ending, outcome history.Outcome) *history.Transaction {
	t := history.Transaction{
		ID: "id", Number: int64(len(s.Transactions) + 1), Ending: ending, Outcome: outcome, Began: s.tick(), Ended: s.tick(), Completed: s.tick(),
		Writes: []history.Write{s.write(left, rune(names[0])), s.write(right, rune(names[1]))},
	}
	for _, name := range names[2:] {
		t.Writes = append(t.Writes, s.keyed(name))
	}
	s.Transactions = append(s.Transactions, t)
	return &s.Transactions[len(s.Transactions)-1]
}

func (s *ledgerStory) seen(place history.Place, names string) (records []history.Seen) {
	for _, name := range names {
		if write := s.writes[name]; write.Place == place {
			records = append(records, history.Seen{Offset: write.Offset, Name: write.Name, Key: write.Key, Tombstone: write.Tombstone})
		}
	}
	return records
}

func (s *ledgerStory) read(names string) {
	for _, place := range s.CommittedPlaces() {
		s.Reads = append(s.Reads, history.Read{Place: place, Reader: "reader", At: s.tick(), Records: s.seen(place, names)})
	}
}

// scan adds the final reads of a broker that has the named writes.
func (s *ledgerStory) scan(broker history.Broker, names string) []history.Scan {
	for _, place := range s.CommittedPlaces() {
		s.Scans = append(s.Scans, history.Scan{Place: place, Broker: broker, Stable: s.next[place], End: s.next[place], At: s.tick(), Records: s.seen(place, names)})
	}
	return s.Scans[len(s.Scans)-len(s.CommittedPlaces()):]
}

func (s *ledgerStory) fetch(offset history.Offset) *history.StableFetch {
	s.StableFetches = append(s.StableFetches, history.StableFetch{ID: "id", After: int64(len(s.Transactions)), Offset: offset, At: s.tick(), Final: true})
	return &s.StableFetches[len(s.StableFetches)-1]
}

type ledgerCase struct {
	name string
	want []Kind
	// final is what the final read of broker 0 has, unless the story has its own.
	final string
	tell  func(s *ledgerStory)
}

// Each story starts with a and b committed, in transaction 1.
func runLedgerCases(t *testing.T, cases []ledgerCase) {
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			s := &ledgerStory{
				History: history.History{TransactionPartitions: 2, CompactedPartitions: 1, ReplicationFactor: 1},
				next:    map[history.Place]history.Offset{}, writes: map[rune]history.Write{},
			}
			for _, place := range s.Places(history.TransactionTopic) {
				s.Replicas = append(s.Replicas, history.Replica{Place: place, Batches: []history.Batch{{Bytes: 100}}})
			}
			s.transact("ab", history.EndCommit, history.Accepted)
			if test.tell(s); test.final != "" {
				s.scan(0, test.final)
			}
			report := Check(&s.History)
			var found []Kind
			for _, anomaly := range report {
				found = append(found, anomaly.Kind)
			}
			if slices.Sort(found); !slices.Equal(found, test.want) {
				t.Errorf("found %v, want %v", report, test.want)
			}
		})
	}
}

const (
	commit, abort             = history.EndCommit, history.EndAbort
	accepted, fenced, unknown = history.Accepted, history.Fenced, history.Unknown
)

func TestCheckTransactions(t *testing.T) {
	type story = *ledgerStory
	abortedRead, torn := []Kind{AbortedRead}, []Kind{TornTransaction}
	runLedgerCases(t, []ledgerCase{
		{"nothing wrong", nil, "abef", func(s story) { s.transact("cd", abort, accepted); s.transact("ef", commit, accepted); s.read("abef") }},
		{"a reader may be ahead in one partition", nil, "abcd", func(s story) { s.transact("cd", commit, accepted); s.read("ac") }},

		{"aborted and read", abortedRead, "abcd", func(s story) { s.transact("cd", abort, accepted) }},
		{"aborted and read for a while", []Kind{AbortedRead, TornTransaction}, "ab", func(s story) { s.transact("cd", abort, accepted); s.read("abcd") }},
		{"an abort in doubt is read", abortedRead, "abcd", func(s story) { s.transact("cd", abort, unknown) }},
		{"timed out and read", abortedRead, "abcd", func(s story) { s.transact("cd", history.EndByTimeout, "") }},
		{"a refused commit is read", abortedRead, "abcd", func(s story) { s.transact("cd", commit, fenced) }},
		{"a straggler is read", abortedRead, "abcd", func(s story) { s.transact("cd", history.EndAsStraggler, "") }},
		{"an unacknowledged write is read", abortedRead, "abcd", func(s story) { s.transact("cd", abort, accepted).Writes[0].Acknowledged = false }},
		{"read before its commit", abortedRead, "abcd", func(s story) {
			s.transact("cd", commit, accepted).Ended = time.Second
			s.read("abc")
			s.now = time.Second
		}},
		{"a zombie commits", []Kind{AbortedRead, Unfenced}, "abcd", func(s story) { s.transact("cd", history.EndAsZombie, accepted) }},
		{"a zombie is told that it committed", []Kind{Unfenced}, "ab", func(s story) { s.transact("cd", history.EndAsZombie, accepted) }},

		{"a commit in doubt may count", nil, "abcd", func(s story) { s.transact("cd", commit, unknown) }},
		{"a commit in doubt may not count", nil, "ab", func(s story) { s.transact("cd", commit, unknown) }},
		{"half of a commit in doubt", torn, "abc", func(s story) { s.transact("cd", commit, unknown) }},
		{"a commit in doubt is read and then gone", torn, "ab", func(s story) { s.transact("cd", commit, unknown); s.read("abcd") }},
		{"replicas disagree on a commit in doubt", torn, "ab", func(s story) { s.transact("cd", commit, unknown); s.scan(1, "abcd") }},
		{"half of an abort", []Kind{AbortedRead, TornTransaction}, "abd", func(s story) { s.transact("cd", abort, accepted) }},

		{"committed and gone", []Kind{LostWrite}, "ab", func(s story) { s.transact("cd", commit, accepted) }},
		{"committed, and the log ends before it", []Kind{LostWrite}, "", func(s story) { s.scan(0, "ab"); s.transact("cd", commit, accepted) }},
		{"half of a commit", []Kind{LostWrite, TornTransaction}, "abc", func(s story) { s.transact("cd", commit, accepted) }},
		{"one reader is not given a commit", []Kind{LostWrite, TornTransaction}, "abcd", func(s story) { s.transact("cd", commit, accepted); s.read("cd") }},
		{"one replica lacks a commit", []Kind{LostWrite, TornTransaction}, "ab", func(s story) { s.scan(1, "") }},

		{"retention takes half", nil, "", func(s story) { s.RetentionBytes = 100; s.scan(0, "b")[0].Start = 2 }},
		{"retention does not excuse the rest", []Kind{LostWrite}, "", func(s story) { s.RetentionBytes = 100; s.scan(0, "")[0].Start = 2 }},
		{"a log starts late without retention", []Kind{LostWrite, TornTransaction}, "", func(s story) { s.scan(0, "b")[0].Start = 2 }},

		{"the last stable offset is stuck", []Kind{HangingTransaction}, "", func(s story) {
			s.transact("cd", history.EndByTimeout, "")
			s.transact("ef", commit, accepted)
			s.scan(0, "abf")[0].Stable = 2
		}},
		{"a replica is not read", []Kind{Unrecovered}, "ab", func(s story) { s.ReplicationFactor = 2 }},
		{"read twice", []Kind{Reordered}, "ab", func(s story) { s.read("a"); s.read("a") }},
		{"stored twice", []Kind{Duplicated}, "ab", func(s story) { s.read("a"); s.read("a"); s.Reads[3].Records[0].Offset++ }},
		{"never sent", []Kind{Phantom}, "ab", func(s story) { s.read("a"); s.Reads[0].Records[0].Name = "?" }},
		{"two writes at one offset", []Kind{Conflict}, "ab", func(s story) { s.transact("cd", abort, accepted).Writes[0].Offset = 0 }},
	})
}

func TestCheckOffsetsInTransactions(t *testing.T) {
	type story = *ledgerStory
	torn := []Kind{TornOffset}
	second := func(ending history.Ending, outcome history.Outcome, fetched history.Offset) func(story) {
		return func(s story) {
			s.Transactions[0].SendsOffset = true
			s.fetch(1)
			s.transact("cd", ending, outcome).SendsOffset = true
			s.fetch(fetched)
		}
	}
	runLedgerCases(t, []ledgerCase{
		{"committed", nil, "abcd", second(commit, accepted, 2)},
		{"aborted", nil, "ab", second(abort, accepted, 1)},
		{"records without their offset", torn, "abcd", second(commit, accepted, 1)},
		{"an offset without its records", torn, "ab", second(abort, accepted, 2)},
		{"an abort takes the offset before it", torn, "ab", second(abort, accepted, history.NoOffset)},
		{"in doubt, and both count", nil, "abcd", second(commit, unknown, 2)},
		{"in doubt, and neither counts", nil, "ab", second(commit, unknown, 1)},
		{"in doubt, and only the records count", torn, "abcd", second(commit, unknown, 1)},
		{"in doubt, and only the offset counts", torn, "ab", second(commit, unknown, 2)},
		{"in doubt, and retention took the records", nil, "", func(s story) {
			second(commit, unknown, 2)(s)
			s.RetentionBytes = 100
			scans := s.scan(0, "")
			scans[0].Start, scans[1].Start = 4, 4
		}},
		{"never sent", []Kind{PhantomCommit}, "ab", func(s story) { s.fetch(1) }},
		{"it stays unstable", []Kind{HangingTransaction}, "ab", func(s story) { s.fetch(0).Unstable = true }},
		{"no final fetch", []Kind{Unrecovered}, "ab", func(s story) { s.Transactions[0].SendsOffset = true; s.fetch(1).Final = false }},
	})
}

func TestCheckCompaction(t *testing.T) {
	type story = *ledgerStory
	lost, revived := []Kind{LostValue}, []Kind{RevivedKey}
	runLedgerCases(t, []ledgerCase{
		{"not cleaned", nil, "abxYz", func(s story) { s.update("xYz") }},
		{"cleaned", nil, "abz", func(s story) { s.update("xYz"); s.read("xz") }},
		{"a tombstone is left", nil, "abY", func(s story) { s.update("xY") }},
		{"a tombstone has expired", nil, "ab", func(s story) { s.update("xY"); s.read("x") }},

		{"the last value is gone", lost, "ab", func(s story) { s.update("xy") }},
		{"an older value is left", lost, "abx", func(s story) { s.update("xy") }},
		{"an older tombstone is left", lost, "abX", func(s story) { s.update("Xy") }},
		{"a reader is not given the last value", lost, "abxy", func(s story) {
			s.update("xy")
			s.Updates[1].Key, s.writes['y'] = "other", history.Write{Place: compacted, Name: "y", Key: "other", Offset: 2}
			s.read("y")
		}},
		{"a deleted key is back", revived, "abx", func(s story) { s.update("xY") }},
		{"a deleted key is back on one replica", revived, "ab", func(s story) { s.update("xY"); s.scan(1, "abx") }},
		{"a value has become a tombstone", []Kind{LostValue, Phantom}, "", func(s story) { s.update("x"); s.scan(0, "abx")[2].Records[0].Tombstone = true }},

		{"a committed write replaces a value", nil, "abcdy", func(s story) { s.update("x"); s.transact("cdy", commit, accepted) }},
		{"a committed write is gone", lost, "abcdx", func(s story) { s.update("x"); s.transact("cdy", commit, accepted) }},
		{"an aborted write replaces a value", lost, "ab", func(s story) { s.update("x"); s.transact("cdy", abort, accepted) }},
		{"an aborted tombstone deletes a key", lost, "ab", func(s story) { s.update("x"); s.transact("cdY", abort, accepted) }},
		{"an aborted write outlives its marker", []Kind{AbortedRead, RevivedKey, TornTransaction}, "aby", func(s story) { s.update("X"); s.transact("cdy", abort, accepted) }},
		{"a tombstone in doubt counts with its transaction", revived, "abcdx", func(s story) { s.update("x"); s.transact("cdY", commit, unknown) }},
		{"a tombstone in doubt fails with its transaction", lost, "ab", func(s story) { s.update("x"); s.transact("cdY", commit, unknown) }},
		{"a tombstone stays in doubt", nil, "", func(s story) {
			s.update("x")
			s.transact("cdY", commit, unknown)
			s.RetentionBytes = 100
			for broker, names := range []string{"", "x"} {
				scans := s.scan(history.Broker(broker), names)
				scans[0].Start, scans[1].Start = 4, 4
			}
		}},
		{"never acknowledged", []Kind{Unrecovered}, "aby", func(s story) { s.update("xy"); s.Updates[1].Acknowledged = false }},
	})
}

func TestCheckTenures(t *testing.T) {
	for name, test := range map[string]struct {
		shared bool
		// The first member owns partition 0 from 1 to 5, and both commit at 9, unless the story says otherwise.
		second    history.Tenure
		lastHeard time.Duration
	}{
		"handed over":           {false, history.Tenure{From: 6, Until: 9}, 9},
		"another partition":     {false, history.Tenure{Partition: 1, From: 2, Until: 9}, 9},
		"given away too soon":   {true, history.Tenure{From: 4, Until: 9}, 9},
		"the first is expelled": {false, history.Tenure{From: 4, Until: 9}, 3},
	} {
		test.second.MemberID = "second"
		report := Check(&history.History{
			ConsumerProtocol: true, Tenures: []history.Tenure{{MemberID: "first", From: 1, Until: 5}, test.second},
			Commits: []history.Commit{
				{Claim: history.Claim{MemberID: "first"}, Outcome: accepted, Invoked: test.lastHeard},
				{Claim: history.Claim{MemberID: "first"}, Outcome: fenced, Invoked: 9},
				{Claim: history.Claim{MemberID: "second"}, Outcome: accepted, Invoked: 9},
			},
		})
		if report.Has(SharedPartition) != test.shared {
			t.Errorf("%s: found %v", name, report)
		}
	}
}
