package consumer

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/records"
)

// The situations of the static member "a", which had both partitions from epoch 2.
const (
	gone     = iota // It has left.
	alone           // Nothing has happened.
	behind          // "b" has joined, and it has not heard.
	revoking        // It has been told to give up partition 1.
	advanced        // It has, and is in epoch 3.
	paused          // It has left, meaning to return.
	situations
)

func in(t *testing.T, situation int) (*world, *client) {
	w, a := newWorld(t), newStatic("a")
	switch w.beat(a); situation {
	case gone, paused:
		h := a.heartbeat()
		h.Epoch = map[int]int32{gone: Leaving, paused: Pausing}[situation]
		_, err := w.send(h)
		w.want("leaving", err, nil)
	case behind:
		w.beat(newClient("b"))
	case revoking:
		w.beat(newClient("b"), a)
	case advanced:
		w.beat(newClient("b"))
		w.settle(a)
	}
	return w, a
}

func TestEveryRequestInEverySituation(t *testing.T) {
	beat := func(change func(*Heartbeat)) func(*world, *client) error {
		return func(w *world, a *client) error {
			h := a.heartbeat()
			if change(&h); h.Epoch == Joining {
				h.Owned = []records.Partition{}
			}
			_, err := w.send(h)
			return err
		}
	}
	commit := func(c Commit, index int32) func(*world, *client) error {
		return func(w *world, _ *client) error {
			c.Offsets = []records.Offset{{Key: records.Key{Topic: "t", Partition: index}, TopicID: w.catalog.byName["t"].ID}}
			return w.CheckCommit(c)
		}
	}
	type row = [situations]error
	all := func(first, rest error) row { return row{first, rest, rest, rest, rest, rest} }
	a, unknown, fenced, stale := classic.Identity{Member: "a"}, kerr.UnknownMemberID, kerr.FencedMemberEpoch, kerr.StaleMemberEpoch
	unreleased, illegal := kerr.UnreleasedInstanceID, kerr.IllegalGeneration
	for name, c := range map[string]struct {
		request func(*world, *client) error
		want    row
	}{
		"a heartbeat":                       {beat(func(*Heartbeat) {}), row{unknown, nil, nil, nil, nil, fenced}},
		"one from a later epoch":            {beat(func(h *Heartbeat) { h.Epoch++ }), all(unknown, fenced)},
		"one that missed an answer":         {beat(func(h *Heartbeat) { h.Epoch-- }), row{unknown, fenced, fenced, fenced, nil, fenced}},
		"one that does not say what it has": {beat(func(h *Heartbeat) { h.Epoch, h.Owned = h.Epoch-1, nil }), all(unknown, fenced)},
		"one that has what is not its own":  {beat(func(h *Heartbeat) { h.Epoch, h.Owned = h.Epoch-1, append(h.Owned, records.Partition{}) }), all(unknown, fenced)},
		"one under another id":              {beat(func(h *Heartbeat) { h.Member = "c" }), all(unknown, kerr.FencedInstanceID)},
		"joining again":                     {beat(func(h *Heartbeat) { h.Epoch = Joining }), all(nil, nil)},
		"joining under another id":          {beat(func(h *Heartbeat) { h.Epoch, h.Member = Joining, "c" }), row{nil, unreleased, unreleased, unreleased, unreleased, nil}},
		"joining under another member's id": {beat(func(h *Heartbeat) { h.Epoch, h.Member = Joining, "b" }), row{nil, unreleased, kerr.FencedInstanceID, kerr.FencedInstanceID, kerr.FencedInstanceID, nil}},
		"leaving":                           {beat(func(h *Heartbeat) { h.Epoch = Leaving }), all(unknown, nil)},
		"pausing":                           {beat(func(h *Heartbeat) { h.Epoch = Pausing }), all(unknown, nil)},
		"a bad pattern":                     {beat(func(h *Heartbeat) { h.Epoch, h.Pattern = Joining, new("(") }), all(kerr.InvalidRegularExpression, kerr.InvalidRegularExpression)},
		"a commit of what it keeps":         {commit(Commit{Identity: a, Epoch: 2, KnowsEpochs: true}, 0), row{unknown, nil, nil, nil, nil, stale}},
		"a commit of what it loses":         {commit(Commit{Identity: a, Epoch: 2, KnowsEpochs: true}, 1), row{unknown, nil, nil, nil, stale, stale}},
		"the same in a transaction":         {commit(Commit{Identity: a, Epoch: 2, Transactional: true}, 1), row{unknown, nil, nil, nil, illegal, illegal}},
		"a commit from before it had it":    {commit(Commit{Identity: a, Epoch: 1, KnowsEpochs: true}, 0), all(unknown, stale)},
		"a commit from a later epoch":       {commit(Commit{Identity: a, Epoch: 4, KnowsEpochs: true}, 0), all(unknown, stale)},
		"a commit in an old version":        {commit(Commit{Identity: a, Epoch: 2}, 0), all(unknown, kerr.UnsupportedVersion)},
		"an outsider's commit":              {commit(Commit{Epoch: -1}, 0), all(nil, unknown)},
		"an old producer's commit":          {commit(Commit{Epoch: -1, Transactional: true}, 0), all(nil, nil)},
		"a fetch in epoch 2":                {func(w *world, _ *client) error { return w.CheckFetch(&a.Member, 2) }, row{unknown, nil, nil, nil, stale, stale}},
		"an outsider's fetch":               {func(w *world, _ *client) error { return w.CheckFetch(nil, -1) }, all(nil, nil)},
		"a classic heartbeat":               {func(w *world, _ *client) error { return w.ClassicHeartbeat(a, 2, w.now) }, all(unknown, unknown)},
		"an operator's removal":             {func(w *world, c *client) error { return w.Leave([]classic.Identity{{Instance: c.Instance}}, w.now)[0] }, all(unknown, nil)},
	} {
		for situation := range situations {
			for _, failOver := range []bool{false, true} {
				w, a := in(t, situation)
				if failOver {
					w.failOver()
				}
				before := fmt.Sprint(w.Describe())
				err := c.request(w, a)
				if w.want(fmt.Sprintf("%s in situation %d", name, situation), err, c.want[situation]); err != nil && before != fmt.Sprint(w.Describe()) {
					t.Errorf("%s in situation %d was refused, and changed the group", name, situation)
				}
			}
		}
	}
}

func TestAPartitionMovesOnlyOnceItIsGivenUp(t *testing.T) {
	w, a, b := newWorld(t), newClient("a"), newClient("b")
	w.beat(a, b, a, b, a, b)
	w.wantUse("Reconciling a@2:t[0 1] b@3", a, b)
	a.revoke()
	w.beat(a)
	w.wantUse("Reconciling a@3:t[0] b@3", a, b)
	w.beat(b)
	w.wantUse("Stable a@3:t[0] b@3:t[1]", a, b)
	if answer, err := w.Heartbeat(Heartbeat{Identity: a.Identity, Epoch: 3, RebalanceMillis: unchanged}, w.now); err != nil || answer.Assigned != nil || w.Changes() != nil {
		t.Errorf("a heartbeat at rest must say and store nothing, and got %+v, %v", answer, err)
	}
}

func TestTimeouts(t *testing.T) {
	w, a, b := newWorld(t), newClient("a"), newClient("b")
	w.settle(a, b)
	w.pass(session - time.Second)
	w.beat(a)
	w.pass(2 * time.Second)
	w.wantUse("Assigning")
	w.beat(a)
	w.wantUse("Stable a@4:t[0 1]", a)

	b = newClient("b")
	for range rebalance/(session/2) + 1 {
		w.beat(b, a) // It goes on with its heartbeats, and never revokes.
		w.pass(session / 2)
	}
	w.beat(b)
	w.wantUse("Stable b@6:t[0 1]", b)
	if w.pass(2 * session); !w.Idle() || int64(w.Emptied()) != w.now.UnixMilli() {
		t.Errorf("the group is %s, and emptied at %d", w.State(), w.Emptied())
	}
}

func TestAStaticMemberReturnsToItsPartitionsWithinItsSession(t *testing.T) {
	w, a := in(t, advanced)
	b, returned := newClient("b"), newStatic("z")
	w.beat(b)
	a.epoch = Pausing
	w.beat(a, b, returned)
	w.wantUse("Stable z@3:t[0] b@3:t[1]", returned, b)
	returned.epoch = Pausing
	w.beat(returned)
	for range 3 {
		w.pass(session / 2)
		w.beat(b)
	}
	w.wantUse("Stable b@4:t[0 1]", b)
}

func TestAssignmentsFollowTheTopics(t *testing.T) {
	w, a := newWorld(t), newClient("a")
	a.topics, a.pattern = []string{"t", "later"}, `in\d|t`
	for _, step := range []struct {
		topic      string
		partitions int32
		want       string
	}{
		{"other", 1, "a@2:t[0 1]"}, {"later", 1, "a@3:later[0]:t[0 1]"}, {"t", 3, "a@4:later[0]:t[0 1 2]"}, {"t", 0, "a@5:later[0]"},
		{"in1x", 1, "a@5:later[0]"}, {"xin1", 1, "a@5:later[0]"}, {"in1", 2, "a@6:in1[0 1]:later[0]"}, {"in1", 0, "a@7:later[0]"},
	} {
		w.setTopic(step.topic, step.partitions)
		w.settle(a)
		w.wantUse("Stable "+step.want, a)
		w.failOver()
	}
	w.setTopic("in2", 1)
	if uses := w.Subscribed(); !uses("in2") || !uses("t") || uses("other") {
		t.Errorf("subscribed to in2: %v, t: %v, other: %v", uses("in2"), uses("t"), uses("other"))
	}
}

func TestANewCoordinatorWaitsAWhileForItsMetadata(t *testing.T) {
	w, a := newWorld(t), newClient("a")
	a.topics = []string{"new"}
	old, version := w.catalog, w.version
	w.setTopic("new", 1)
	w.beat(a)
	w.catalog, w.version = old, version
	w.failOver()
	if w.settle(a); len(a.using) != 1 {
		t.Error("it took a topic that it had not heard of for a deleted one")
	}
	w.pass(catchUpTime)
	if w.settle(a); len(a.using) != 0 {
		t.Error("it waits for good")
	}
}

func TestAssignmentsKeepTheirDistanceAndFollowTheVote(t *testing.T) {
	w, a, b := newWorld(t), newClient("a"), newClient("b")
	w.timing.Assignment = time.Second
	w.settle(a, b)
	w.wantUse("Assigning a@2:t[0 1] b@2", a, b)
	w.pass(time.Second)
	w.settle(a, b)
	w.wantUse("Stable a@3:t[0] b@3:t[1]", a, b)
	b.assignor = "uniform"
	if w.beat(b); w.Describe().Assignor != "uniform" || w.State() != Assigning {
		t.Errorf("after a tie the group is %s, with %s", w.State(), w.Describe().Assignor)
	}
}

func TestACostlyPatternIsMatchedALittleAtATime(t *testing.T) {
	w, a := newWorld(t), newClient("a")
	for i := range 20 {
		w.setTopic(fmt.Sprint(strings.Repeat("x", 200), i), 1)
	}
	a.topics, a.pattern = nil, `x*(y{1000}|1\d)`
	w.beat(a)
	w.wantUse("Assigning a@1", a)
	for range 5 {
		w.Match()
	}
	if w.beat(a); len(a.using) != 10 {
		t.Errorf("it has %d partitions, and 10 topics match", len(a.using))
	}
}

func TestAPatternMatchesWholeNames(t *testing.T) {
	for pattern, want := range map[string]string{
		`a|ab`: "a ab", `a.b`: "a.b axb", `\Qa.b`: "a.b", `\Qa.\Eb|a`: "a a.b", `(?i)A.?B`: "ab a.b axb", `^a$`: "a", `\pL{2,249}`: "ab axb",
		strings.Repeat(`\S?`, 2000) + "b": "ab a.b axb",
	} {
		expression, _, err := compile(pattern)
		if err != nil {
			t.Fatal(err)
		}
		got := slices.DeleteFunc([]string{"a", "ab", "a.b", "axb"}, func(name string) bool { return !expression.MatchString(name) })
		if strings.Join(got, " ") != want {
			t.Errorf("%.20q matches %v, want %s", pattern, got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	w := newWorld(t)
	try := func(id string, change func(*client)) error {
		c := newClient(id)
		change(c)
		_, err := w.send(c.heartbeat())
		return err
	}
	for _, pattern := range []string{
		`(a)\1`, `a)|(b`, strings.Repeat("a", maxPatternBytes+1), strings.Repeat(`[a-z]{1000}`, 11), "\xff", `\pL{1000}`,
		"(?i)" + strings.Repeat(`[B-\x{1e942}]`, maxFolded+1), "(?s-m:(?si:" + strings.Repeat("[B-\U0001e942]", maxFolded+1) + "))",
	} {
		w.want(fmt.Sprintf("pattern %.20q", pattern), try("a", func(c *client) { c.pattern = pattern }), kerr.InvalidRegularExpression)
	}
	w.want("a quote that never ends", try("a", func(c *client) { c.pattern = `\Qt` }), nil)
	w.want("an id that is not UTF-8", try("\xff", func(*client) {}), kerr.InvalidRequest)
	w.want("a huge subscription", try("b", func(c *client) { c.topics = []string{strings.Repeat("\x00", maxProfileBytes/6)} }), kerr.GroupMaxSizeReached)
	w.full = true
	w.want("a newcomer to a full store", try("b", func(*client) {}), kerr.GroupMaxSizeReached)
	w.want("a member in a full store", try("a", func(*client) {}), nil)
	w.full, w.environment.MaxSize = false, maxPatterns+1
	for i := range maxPatterns {
		w.want("a pattern of its own", try(fmt.Sprint(i), func(c *client) { c.pattern = fmt.Sprint(i) }), nil)
	}
	w.want("one more pattern", try("a", func(c *client) { c.pattern = "more" }), kerr.InvalidRegularExpression)
	w.want("one more member", try("b", func(*client) {}), kerr.GroupMaxSizeReached)
}
