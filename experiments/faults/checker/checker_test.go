package checker

import (
	"slices"
	"testing"
	"time"

	"github.com/millrace/millrace/experiments/faults/history"
)

var (
	idempotent = history.Producer{Name: "idempotent", AcksAll: true, Idempotent: true}
	plain      = history.Producer{Name: "plain", AcksAll: true}
	hasty      = history.Producer{Name: "hasty"}
)

// story is a made-up history of one partition on three brokers.
type story struct{ history.History }

// records numbers values from an offset.
func records(first history.Offset, values ...string) (numbered []history.Record) {
	for i, value := range values {
		numbered = append(numbered, history.Record{Offset: first + history.Offset(i), Value: value})
	}
	return numbered
}

// newStory has a and b acknowledged at offsets 0 and 1, and nothing wrong.
func newStory() *story {
	s := &story{history.History{Partitions: 1, ReplicationFactor: 3}}
	s.acknowledged(idempotent, "a", 0)
	s.acknowledged(idempotent, "b", 1)
	s.log(0, "a", "b")
	for broker := range history.Broker(3) {
		s.Replicas = append(s.Replicas, history.Replica{Place: history.Place{Topic: history.Topic}, Broker: broker, Batches: []history.Batch{{Bytes: 100, Digest: 1}, {Offset: 1, Bytes: 100, Digest: 2}}})
	}
	return s
}

// send adds a send that overlaps all the others in time.
func (s *story) send(producer history.Producer, value, failure string) *history.Send {
	s.Sends = append(s.Sends, history.Send{Producer: producer, Value: value, Error: failure, Completed: time.Second})
	return &s.Sends[len(s.Sends)-1]
}

func (s *story) acknowledged(producer history.Producer, value string, offset history.Offset) *history.Send {
	send := s.send(producer, value, "")
	send.Acknowledged, send.Offset = true, offset
	return send
}

func (s *story) poll(first history.Offset, values ...string) {
	s.Polls = append(s.Polls, history.Poll{Consumer: "consumer", Records: records(first, values...)})
}

func (s *story) log(start history.Offset, values ...string) {
	s.Logs = []history.Log{{Start: start, End: start + history.Offset(len(values)), Records: records(start, values...)}}
}

func TestCheck(t *testing.T) {
	for _, test := range []struct {
		name string
		want []Kind
		tell func(s *story)
	}{
		{"nothing wrong", nil, func(s *story) { s.poll(0, "a"); s.poll(1, "b") }},

		{"acknowledged and gone", []Kind{Lost}, func(s *story) { s.log(0, "a") }},
		{"acknowledged and overwritten", []Kind{Conflict, Lost}, func(s *story) { s.acknowledged(plain, "c", 1); s.log(0, "a", "c") }},
		{"consumed and gone", []Kind{Lost}, func(s *story) { s.send(plain, "c", "timeout"); s.poll(0, "a", "b", "c") }},
		{"start of the log gone", []Kind{Lost, Skipped}, func(s *story) { s.log(1, "b") }},
		{"acks=1 may be overwritten", nil, func(s *story) { s.acknowledged(hasty, "c", 1) }},
		{"a failed send may be stored or not", nil, func(s *story) {
			s.send(plain, "c", "timeout")
			s.send(plain, "d", "timeout")
			s.log(0, "a", "b", "d")
		}},

		{"stored twice", []Kind{Duplicated}, func(s *story) { s.log(0, "a", "b", "b") }},
		{"failed and stored twice", []Kind{Duplicated}, func(s *story) { s.send(plain, "c", "timeout"); s.log(0, "a", "b", "c", "c") }},
		{"acknowledged at another offset", []Kind{Duplicated}, func(s *story) { s.Sends[1].Offset = 2 }},
		{"acks=1 at another offset", []Kind{Duplicated}, func(s *story) { s.acknowledged(hasty, "c", 3); s.log(0, "a", "b", "c") }},

		{"a producer's records swapped", []Kind{Reordered}, func(s *story) { s.Sends[0].Offset, s.Sends[1].Offset = 1, 0; s.log(0, "b", "a") }},
		{"stored before an earlier acknowledgement", []Kind{Reordered}, func(s *story) {
			s.acknowledged(plain, "c", 3)
			late := s.acknowledged(hasty, "d", 2)
			late.Invoked, late.Completed = 2*time.Second, 3*time.Second
			s.log(0, "a", "b", "d", "c")
		}},
		{"an abandoned request may arrive late", nil, func(s *story) {
			s.send(plain, "c", "timeout")
			s.acknowledged(plain, "d", 2)
			s.log(0, "a", "b", "d", "c")
		}},
		{"a consumer goes back", []Kind{Reordered}, func(s *story) { s.poll(0, "a", "b"); s.poll(1, "b") }},
		{"a consumer skips", []Kind{Skipped}, func(s *story) { s.poll(1, "b") }},
		{"the log ends past its records", []Kind{Skipped}, func(s *story) { s.Logs[0].End++ }},

		{"never sent", []Kind{Phantom}, func(s *story) { s.log(0, "a", "b", "?") }},
		{"sent to another partition", []Kind{Phantom}, func(s *story) { s.send(plain, "c", "timeout").Partition = 1; s.log(0, "a", "b", "c") }},
		{"consumed, then replaced", []Kind{Conflict, Lost}, func(s *story) { s.acknowledged(hasty, "c", 1); s.poll(0, "a", "c") }},

		{"retention takes the start", nil, func(s *story) {
			s.RetentionBytes, s.Replicas[1].Batches = 100, s.Replicas[1].Batches[1:]
			s.log(1, "b")
			s.poll(1, "b")
		}},
		{"retention does not excuse the end", []Kind{Lost}, func(s *story) { s.RetentionBytes = 100; s.log(0, "a") }},
		{"retention takes too much", []Kind{Lost}, func(s *story) { s.RetentionBytes, s.Replicas[1].Batches = 1000, s.Replicas[1].Batches[1:] }},
		{"two values at an offset that retention took", []Kind{Conflict}, func(s *story) {
			s.RetentionBytes = 100
			s.acknowledged(plain, "c", 0)
			s.log(1, "b")
		}},

		{"a replica's bytes differ", []Kind{Diverged}, func(s *story) { s.Replicas[2].Batches[0].Digest++ }},
		{"a replica is short", []Kind{Diverged}, func(s *story) { s.Replicas[0].Batches = s.Replicas[0].Batches[:1] }},
		{"a replica is empty", []Kind{Diverged}, func(s *story) { s.Replicas[1].Batches = nil }},
		{"a replica is missing", []Kind{Diverged}, func(s *story) { s.Replicas = s.Replicas[:2] }},
		{"a replica lacks its start", []Kind{Lost}, func(s *story) { s.Replicas[1].Batches = s.Replicas[1].Batches[1:] }},

		{"a stall", []Kind{Unrecovered}, func(s *story) { s.Stalls = []history.Note{{Text: "no leader"}} }},
		{"no final read", []Kind{Unrecovered}, func(s *story) { s.Logs = nil }},
		{"never answered", []Kind{Unrecovered}, func(s *story) { s.send(idempotent, "c", "") }},
		{"an idempotent send fails", []Kind{Refused}, func(s *story) { s.send(idempotent, "c", "OUT_OF_ORDER_SEQUENCE_NUMBER") }},
		{"a panic", []Kind{Crashed}, func(s *story) { s.Crashes = []history.Note{{Text: "panic"}} }},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := newStory()
			test.tell(s)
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
