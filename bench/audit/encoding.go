package audit

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Ledgers and checkers travel as JSON from the hosts where clients run.

// spansForm is a set of spans, each as its first and its end.
type spansForm [][2]int64

func (s spans) form() spansForm {
	var form spansForm
	for _, each := range s {
		form = append(form, [2]int64{each.first, each.end})
	}
	return form
}

func (f spansForm) spans(room *budget) spans {
	var set spans
	for _, each := range f {
		set = append(set, span{each[0], each[1]})
	}
	room.used += len(set)
	return set
}

type ledgerForm struct {
	Sent     []int64           `json:"sent"`
	Failed   map[int]spansForm `json:"failed,omitempty"`
	Failures int64             `json:"failures,omitempty"`
	Inexact  bool              `json:"inexact,omitempty"`

	Transactional bool  `json:"transactional,omitempty"`
	Aborted       int64 `json:"aborted,omitempty"`
}

// MarshalJSON encodes all that Tally needs.
func (l *Ledger) MarshalJSON() ([]byte, error) {
	form := ledgerForm{l.sent, map[int]spansForm{}, l.failures, l.room.exceeded, l.transactional, l.aborted}
	for partition, failed := range l.failed {
		if len(failed) > 0 {
			form.Failed[partition] = failed.form()
		}
	}
	return json.Marshal(form)
}

// UnmarshalJSON replaces l with what MarshalJSON encoded.
func (l *Ledger) UnmarshalJSON(encoded []byte) error {
	var form ledgerForm
	if err := json.Unmarshal(encoded, &form); err != nil {
		return err
	}
	*l = Ledger{sent: form.Sent, failed: make([]spans, len(form.Sent)), failures: form.Failures, room: budget{exceeded: form.Inexact}}
	l.transactional, l.aborted = form.Transactional, form.Aborted
	for partition, failed := range form.Failed {
		if partition < 0 || partition >= len(l.failed) {
			return fmt.Errorf("a ledger of %d partitions has failures in partition %d", len(l.failed), partition)
		}
		l.failed[partition] = failed.spans(&l.room)
	}
	return nil
}

type checkerForm struct {
	Partition   int32        `json:"partition"`
	Streams     []streamForm `json:"streams"`
	Position    int64        `json:"position"`
	Finished    bool         `json:"finished,omitempty"`
	Inexact     bool         `json:"inexact,omitempty"`
	Consumed    int64        `json:"consumed"`
	Duplicated  int64        `json:"duplicated,omitempty"`
	Reordered   int64        `json:"reordered,omitempty"`
	Corrupt     int64        `json:"corrupt,omitempty"`
	Expired     int64        `json:"expired,omitempty"`
	AbortedRead int64        `json:"aborted_read,omitempty"`
}

type streamForm struct {
	Next    int64     `json:"next,omitempty"`
	Missing spansForm `json:"missing,omitempty"`
	Skipped spansForm `json:"skipped,omitempty"`
	Expired int64     `json:"expired,omitempty"`
}

// MarshalJSON encodes the checker's whole state.
func (c *Checker) MarshalJSON() ([]byte, error) {
	form := checkerForm{c.partition, nil, c.position, c.finished, c.room.exceeded, c.consumed, c.duplicated, c.reordered, c.corrupt, c.expired, c.abortedRead}
	for _, s := range c.streams {
		form.Streams = append(form.Streams, streamForm{s.next, s.missing.form(), s.skipped.form(), s.expired})
	}
	return json.Marshal(form)
}

// UnmarshalJSON replaces c with what MarshalJSON encoded.
func (c *Checker) UnmarshalJSON(encoded []byte) error {
	var form checkerForm
	if err := json.Unmarshal(encoded, &form); err != nil {
		return err
	}
	*c = Checker{
		partition: form.Partition, position: form.Position, finished: form.Finished, room: budget{exceeded: form.Inexact},
		consumed: form.Consumed, duplicated: form.Duplicated, reordered: form.Reordered, corrupt: form.Corrupt, expired: form.Expired,
		abortedRead: form.AbortedRead,
	}
	for _, s := range form.Streams {
		c.streams = append(c.streams, stream{s.Next, s.Missing.spans(&c.room), s.Skipped.spans(&c.room), s.Expired})
	}
	return nil
}

// Fit reports whether ledgers and checkers that came from elsewhere are all of
// one run of that many partitions, as Tally needs. checkers may be empty.
func Fit(ledgers []*Ledger, checkers []*Checker, partitions int) error {
	for producer, ledger := range ledgers {
		if ledger == nil || len(ledger.sent) != partitions {
			return fmt.Errorf("producer %d has no ledger of %d partitions", producer, partitions)
		}
	}
	if len(checkers) != 0 && len(checkers) != partitions {
		return errors.New("a group did not check every partition")
	}
	for partition, checker := range checkers {
		if checker == nil || int(checker.partition) != partition || len(checker.streams) != len(ledgers) {
			return fmt.Errorf("partition %d has no checker for %d producers", partition, len(ledgers))
		}
	}
	return nil
}
