package main

import (
	"reflect"
	"strings"
	"testing"
)

func TestATopicFromCreationToDeletion(t *testing.T) {
	s := newShell(t)
	s.prints("Created topic t with 2 partitions of 1 replica.\n", "topic create t --partitions 2 --set retention.ms=99999999")
	s.fails("exists", "topic create t")
	s.prints("Topic t exists, with 2 partitions of 1 replica.\n", "topic create t --if-not-exists")
	s.fails(`did you mean "retention.ms"`, "topic create u --set retention.m=1")
	s.fails(`topic "u"`, "topic create u --replicas 2")

	s.ok("topic alter t --partitions 3 --set retention.bytes=5000000 --unset retention.ms")
	s.fails(`topic "t"`, "topic alter t --partitions 1 --set retention.bytes=1")
	s.fails("retention.bytes", "topic alter t --partitions 9 --set retention.bytes=many")
	s.prints("Topic  Partitions  Replicas\nt               3         1\n", "topic list")

	s.produce("a\nb\nc\n", "t -p 1")
	s.ok("topic trim t --before latest --dry-run")
	s.prints("Topic  Partition  From  To\nt              1     0   2\n", "topic trim t --before 2 -p 1")
	s.prints("c\n", "consume t -e")
	described := answerOf[topicDescription](s, "topic describe t")
	if p := described.Partitions[1]; *p.Start != 2 || *p.End != 3 || *p.Bytes == 0 || *p.Leader != 1 || len(p.InSync) != 1 {
		t.Errorf("partition 1 is wrong in:\n%s", described.text())
	}
	if want := []topicSetting{{"retention.bytes", "5000000", "topic"}}; !reflect.DeepEqual(described.Settings, want) {
		t.Errorf("the settings are %v, want %v", described.Settings, want)
	}
	if text := s.ok("topic describe t --all"); !strings.Contains(text, "604800000") {
		t.Errorf("no default in:\n%s", text)
	}

	status, stdout, stderr := runWords(t.Context(), "topic delete missing t", s.bootstrap)
	if status != exitFailure || stdout != "Deleted topic t.\n" || stderr != "millrace: topic \"missing\" does not exist\n" {
		t.Errorf("status %d, output %q, errors %q", status, stdout, stderr)
	}
	for _, words := range []string{"topic describe t", "topic alter t --partitions 5", "topic trim t --before 1", "consume t"} {
		s.fails(`topic "t" does not exist`, words)
	}
}
