package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// stampedLines are records a to e in partition 0, at 1 to 5 seconds after 1970.
const stampedLines = `{"value":"a","timestamp":1000,"partition":0}
{"value":"b","timestamp":2000,"partition":0}
{"value":"c","timestamp":3000,"partition":0}
{"value":"d","timestamp":4000,"partition":0}
{"value":"e","timestamp":5000,"partition":0}`

// committed returns a group's offset in its first partition, or -1.
func (s shell) committed(group string) int64 {
	s.Helper()
	if p := answerOf[groupDescription](s, "group describe", group).Partitions; len(p) > 0 && p[0].Committed != nil {
		return *p[0].Committed
	}
	return -1
}

func TestGroupOffsetsAreReset(t *testing.T) {
	s := newShell(t, "num.partitions=2", "log.retention.ms=-1")
	s.produce(stampedLines, "t --json")
	s.fails("does not exist", "group describe g")
	s.fails("no offsets", "group reset g --to earliest")
	s.fails("no offsets", "group reset g --topic t --shift 1")
	s.fails("no partition 2", "group reset g --topic t -p 2 --to 0")
	for _, step := range []struct {
		words string
		want  int64
	}{
		{"--topic t --to 2", 2}, {"--to latest --dry-run", 2}, {"--shift -1", 1}, {"--topic t -p 1 --to latest", 1},
		{"--to latest", 5}, {"--to earliest", 0}, {"--to 99", 5}, {"--to 1970-01-01T00:00:02.5Z", 2}, {"--to -1h", 5},
		{"--shift -9223372036854775808", 0}, {"--to @4000", 3}, {"--shift 9223372036854775807", 5}, {"--shift -4", 1},
	} {
		s.ok("group reset g " + step.words)
		described := answerOf[groupDescription](s, "group describe g")
		if *described.Partitions[0].Committed != step.want || *described.Lag != 5-step.want {
			t.Errorf("after %s, want offset %d in:\n%s", step.words, step.want, described.text())
		}
	}
	s.fails("no partition reaches", "topic trim t --before 1740819600000")
	s.ok("topic trim t --before 3")
	if lag := *answerOf[groupDescription](s, "group describe g").Lag; lag != 2 {
		t.Errorf("the lag is %d, with 2 records left", lag)
	}
	s.prints("d\ne\n", "consume t -g g -e")
	s.prints("Deleted group g.\n", "group delete g")
	s.fails("does not exist", "group delete g")
	s.prints("{\n  \"groups\": []\n}\n", "group list --json")
}

func TestAnActiveGroupIsShownSafelyAndLeftAlone(t *testing.T) {
	s := newShell(t)
	const group = "g\x1b[2J\n\u009b\u202e"
	s.produce("a\n", "t")
	s.ok("group reset --topic t --to 0", group)
	member := s.start(nil, nil, "consume t -X auto.commit.interval.ms=100 -X client.id=\x1b]0;x\a -g", group)
	s.until("the member commits", func() bool { return s.committed(group) == 1 })
	s.fails("is active", "group reset --to 0", group)
	s.fails("is active", "group reset --to 0 --dry-run", group)
	s.fails("is active", "group delete", group)
	if d := answerOf[groupDescription](s, "group describe", group); d.Name != group || d.State != "Stable" || d.Members[0].Partitions != 1 || d.Partitions[0].Member != d.Members[0].ID {
		t.Errorf("got %+v", d)
	}
	texts := []string{s.ok("group list"), s.ok("group describe", group)}
	s.interrupt(member)
	s.ends(member, 0)
	for _, text := range append(texts, s.ok("group delete", group)) {
		if strings.ContainsAny(text, "\x1b\a\u009b\u202e") || !strings.Contains(text, fmt.Sprintf("%q", group)) {
			t.Errorf("got %q", text)
		}
	}
}

func TestAGroupOfTheConsumerProtocolIsShownAndReset(t *testing.T) {
	s := newShell(t, "num.partitions=2", "log.retention.ms=-1")
	s.produce(stampedLines, "t --json")
	s.ok("group reset g --topic t -p 0 --to 2")
	member, err := kgo.NewClient(kgo.SeedBrokers(s.broker.Addr()), kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t", "absent"), kgo.ServerSideBalancer(), kgo.DisableAutoCommit())
	if err != nil {
		t.Fatal(err)
	}
	defer member.Close()
	var d groupDescription
	s.until("the member has joined", func() bool { d = answerOf[groupDescription](s, "group describe g"); return len(d.Members) > 0 })
	if m := d.Members[0]; fmt.Sprint(d.Protocol, d.State, d.Assignor, *d.Lag, m.Protocol, m.Partitions, len(d.Partitions)) != "consumerStableuniform3consumer2 2" || d.Partitions[1].Member != m.ID {
		t.Errorf("got\n%s", d.text())
	}
	if listed := answerOf[groupList](s, "group list").Groups; len(listed) != 1 || listed[0] != d.groupSummary {
		t.Errorf("the list is %+v", listed)
	}
	s.fails("is active", "group reset g --to 0 --dry-run")
	s.fails("is active", "group delete g")
	member.Close()
	if s.ok("group reset g --shift 1"); s.committed("g") != 3 {
		t.Errorf("the offset is %d, and should be 3", s.committed("g"))
	}
	s.prints("Deleted group g.\n", "group delete g")
}
