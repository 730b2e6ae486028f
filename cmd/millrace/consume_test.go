package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
)

func numberedLines(from, to int) string {
	var lines strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintf(&lines, "%099d\n", n)
	}
	return lines.String()
}

// follow starts a consumer, and returns the only other end of its output.
func (s shell) follow(words string) (*clientProcess, *os.File) {
	s.Helper()
	output, stdout := s.pipe()
	consumer := s.start(nil, stdout, "consume "+words)
	_ = stdout.Close()
	return consumer, output
}

func (s shell) reads(output io.Reader, want string) {
	s.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(output, got); err != nil || string(got) != want {
		s.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func TestConsumeStartsAndStopsWhereItIsTold(t *testing.T) {
	s := newShell(t, "num.partitions=2", "log.retention.ms=-1")
	s.produce(stampedLines, "t --json")
	for words, want := range map[string]string{
		"-e": "abcde", "-e --from 3": "de", "-e --from 99": "", "-e --from latest": "", "-e --from @2500": "cde", "-e --from -1h": "",
		"-n 2 --from 1": "bc", "-e -n 9 -X max.poll.records=2": "abcde", "-e -p 1": "", "-e -X auto.offset.reset=latest": "",
		"-e -g timed --from @4000": "de", "-e -X fetch.max.bytes=1": "abcde",
	} {
		if got := strings.ReplaceAll(s.ok("consume t "+words), "\n", ""); got != want {
			t.Errorf("%s: got %q, want %q", words, got, want)
		}
	}
	s.fails("no partition 2", "consume t -p 2")
	s.fails("auto.offset.reset is none", "consume t -g new -X auto.offset.reset=none")
	s.fails("INVALID_SESSION_TIMEOUT", "consume t -g new -X session.timeout.ms=200 -X heartbeat.interval.ms=50")
}

func TestAGroupResumesAfterWhatWasPrinted(t *testing.T) {
	s := newShell(t)
	s.produce("a\nb\nc\nd\n", "t")
	s.prints("a\n", "consume t -g g -n 1")
	s.prints("b\n", "consume t -g g -n 1 -X enable.auto.commit=false")
	s.prints("b\nc\n", "consume t -X group.id=g -n 2 -X partition.assignment.strategy=cooperative-sticky")
	s.ends(s.start(nil, nil, "consume t -g g -e --from earliest"), 0, "resumes at its own offsets")
	s.prints("", "consume t -g g -e")

	s.prints("", "consume t -g late -e --from latest")
	s.produce("e\n", "t")
	s.prints("e\n", "consume t -g late -e --from latest")
}

func TestAConsumerCommitsNoMoreThanItWrote(t *testing.T) {
	s := newShell(t)
	const total = 5000 // several times what a pipe holds
	s.produce(numberedLines(0, total), "t")

	closed, output := s.follow("t -g closed")
	s.reads(output, numberedLines(0, 1000))
	_ = output.Close()
	s.ends(closed, 0)
	if at := s.committed("closed"); at < 1000-writeChunk/100-1 || at > total/2 {
		t.Errorf("the reader left after 1,000 records, and %d are committed", at)
	}

	stalled, output := s.follow("t -g stalled")
	s.reads(output, numberedLines(0, 1000))
	s.interrupt(stalled)
	s.ends(stalled, 0)
	rest, _ := io.ReadAll(output)
	at := int(s.committed("stalled"))
	if written := 1000 + bytes.Count(rest, []byte("\n")); at > written || at < written-writeChunk/100-1 {
		t.Errorf("%d records were written, and %d are committed", written, at)
	}
	s.prints(numberedLines(at, total), "consume t -g stalled -e")
}

func TestAnIdleConsumerEnds(t *testing.T) {
	s := newShell(t)
	s.produce("a\n", "t")
	interrupted, output := s.follow("t -g g")
	s.reads(output, "a\n")
	s.interrupt(interrupted)
	if s.ends(interrupted, 0); s.committed("g") != 1 {
		t.Error("Ctrl-C did not commit")
	}

	unread, output := s.follow("t")
	s.reads(output, "a\n")
	_ = output.Close()
	s.ends(unread, 0)

	orphaned, output := s.follow("t")
	s.reads(output, "a\n")
	s.ok("topic delete t")
	s.ends(orphaned, exitFailure, `topic "t"`)
}

func TestAMemberThatCouldNotCommitSaysSo(t *testing.T) {
	s := newShell(t)
	s.produce("a\n", "t")
	member, output := s.follow("t -g g -X group.instance.id=same -X heartbeat.interval.ms=50 -X auto.commit.interval.ms=60000")
	s.reads(output, "a\n")
	s.prints("a\n", "consume t -g g -n 1 -X group.instance.id=same")
	s.ends(member, exitFailure, "FENCED_INSTANCE_ID", "some records again")
}

func TestToEndLeavesLaterRecordsForTheNextRun(t *testing.T) {
	s := newShell(t)
	s.produce(numberedLines(0, 5000), "t -X batch.size=20000")
	consumer, output := s.follow("t -g g -e -X max.partition.fetch.bytes=50000")
	s.reads(output, numberedLines(0, 1))
	s.produce("later\n", "t")
	if rest, _ := io.ReadAll(output); string(rest) != numberedLines(1, 5000) {
		t.Errorf("read %d bytes, ending in %q", len(rest), rest[max(len(rest)-9, 0):])
	}
	s.ends(consumer, 0)
	s.prints("later\n", "consume t -g g -e")
}

func TestMembersShareATopicWithoutRepeats(t *testing.T) {
	s := newShell(t, "num.partitions=2")
	for _, assignor := range []string{"range", "cooperative-sticky"} {
		words := fmt.Sprintf("%s -g %[1]s -X heartbeat.interval.ms=50 -X partition.assignment.strategy=%[1]s", assignor)
		s.produce("a\na\n", assignor+" -X partitioner=round-robin")
		first, firstOutput := s.follow(words)
		s.reads(firstOutput, "a\na\n")
		second, secondOutput := s.follow(words)
		s.until("each member has a partition", func() bool {
			members := answerOf[groupDescription](s, "group describe", assignor).Members
			return len(members) == 2 && members[0].Partitions == 1 && members[1].Partitions == 1
		})
		s.produce("b\nc\n", assignor+" -X partitioner=round-robin")
		one, _ := bufio.NewReader(firstOutput).ReadString('\n')
		other, _ := bufio.NewReader(secondOutput).ReadString('\n')
		if got := slices.Sorted(slices.Values([]string{one, other})); !slices.Equal(got, []string{"b\n", "c\n"}) {
			t.Errorf("%s: the members read %q", assignor, got)
		}
		for _, member := range []*clientProcess{first, second} {
			s.interrupt(member)
			s.ends(member, 0)
		}
		s.prints("", "consume -e "+words)
	}
}
