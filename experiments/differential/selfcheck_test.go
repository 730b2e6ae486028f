package differential

import (
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/api"
)

func TestEveryAdvertisedAPIHasAProbe(t *testing.T) {
	cases := slices.Concat(append(lanes(), brokerSettingCases())...)
	for _, advertised := range api.Advertised() {
		name := kmsg.NameForKey(advertised.ApiKey)
		if !slices.ContainsFunc(cases, func(s scenario) bool { return s.name == name && s.version == advertised.MaxVersion }) {
			t.Errorf("%s is advertised and has no probe", name)
		}
	}
}

func TestOnlyBrokersThatBehaveDifferentlyDiffer(t *testing.T) {
	one, same := startMillrace(t, commonSettings), startMillrace(t, commonSettings)
	other := startMillrace(t, with(maps.Clone(commonSettings), func(s map[string]string) { s["offset.metadata.max.bytes"] = "3" }))
	cases := slices.Concat(atVersions("sessions", sessions, 16), atVersions("two members", twoMembers, 9))

	var alike, unlike outcome
	if alike.run(t, one, same, cases); len(alike.asked) == 0 || len(alike.differences) > 0 {
		t.Errorf("of %d answers from two equal brokers, these differ: %v", len(alike.asked), alike.differences)
	}
	if missing := alike.uncovered(); slices.Contains(missing, "Fetch v16") || !slices.Contains(missing, "Fetch v15") {
		t.Errorf("only version 16 of Fetch was used, and these count as not covered: %v", missing)
	}
	unlike.run(t, one, other, cases)
	planted := Difference{"two members/a commit before rejoining", kmsg.OffsetCommit, 8, ".Topics[shared].Partitions[0].ErrorCode", "0", "OFFSET_METADATA_TOO_LARGE"}
	if !slices.Contains(unlike.differences, planted) {
		t.Errorf("the differences are %v, without %v", unlike.differences, planted)
	}
}

func TestCompareFindsEachKindOfDifference(t *testing.T) {
	transcript := func(change func(*kmsg.JoinGroupResponse)) []Step {
		const id = "client-01234567-0123-0123-0123-0123456789ab"
		response := with(&kmsg.JoinGroupResponse{MemberID: id, LeaderID: id, Protocol: new(""), Members: []kmsg.JoinGroupResponseMember{{MemberID: "m"}}}, change)
		return []Step{{Label: "join", Answer: (&Normaliser{Prefix: NameMark}).Answer(response)}}
	}
	const otherID = "client-ffffffff-0123-0123-0123-0123456789ab"
	plain := transcript(func(*kmsg.JoinGroupResponse) {})
	for name, test := range map[string]struct {
		other []Step
		want  []string
	}{
		"another random id":    {transcript(func(r *kmsg.JoinGroupResponse) { r.MemberID, r.LeaderID = otherID, otherID }), nil},
		"two ids for one":      {transcript(func(r *kmsg.JoinGroupResponse) { r.MemberID = otherID }), []string{".MemberID"}},
		"an error":             {transcript(func(r *kmsg.JoinGroupResponse) { r.ErrorCode = 25 }), []string{".ErrorCode"}},
		"null for empty":       {transcript(func(r *kmsg.JoinGroupResponse) { r.Protocol = nil }), []string{".Protocol"}},
		"a missing item":       {transcript(func(r *kmsg.JoinGroupResponse) { r.Members = nil }), []string{".Members[m]"}},
		"a repeated item":      {transcript(func(r *kmsg.JoinGroupResponse) { r.Members = append(r.Members, r.Members...) }), []string{".Members[m again]"}},
		"a closed connection":  {[]Step{{Label: "join", Answer: Answer{Value: Closed}}}, []string{""}},
		"a step on each alone": {[]Step{{Label: "other", Answer: plain[0].Answer}}, []string{"", ""}},
	} {
		var paths []string
		for _, d := range Compare(plain, test.other) {
			paths = append(paths, d.Path)
		}
		if !slices.Equal(paths, test.want) {
			t.Errorf("%s differs at %q, and should at %q", name, paths, test.want)
		}
	}
}

func TestExcusesAreNarrowAndMustBeUsed(t *testing.T) {
	table := []Deliberate{{Matchers: []Matcher{match(kmsg.Fetch, "wait", `ErrorCode`, "0", "1")}}}
	excused := Difference{"a/waiting", kmsg.Fetch, 4, ".ErrorCode", "0", "1"}
	if unexcused, unused := Excuse(table, []Difference{excused}); len(unexcused)+len(unused) > 0 {
		t.Errorf("%v is not excused, and %v not used", unexcused, unused)
	}
	for _, change := range []func(*Difference){
		func(d *Difference) { d.API = kmsg.Produce }, func(d *Difference) { d.Label = "a/reading" }, func(d *Difference) { d.Path = ".ErrorCodes" },
		func(d *Difference) { d.Kafka = "10" }, func(d *Difference) { d.Millrace = "10" },
	} {
		near := *with(new(excused), change)
		if unexcused, unused := Excuse(table, []Difference{near}); len(unexcused) != 1 || len(unused) != 1 {
			t.Errorf("%v is excused", near)
		}
	}
}
