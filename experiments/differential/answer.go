package differential

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Answer is a response, or a part of one, in a form that can be compared. It is
// either a Value or, if Parts is not nil, a struct or a list.
type Answer struct {
	Value string
	// Parts is by the step in a path: ".Field" or "[key]".
	Parts map[string]Answer
}

// The values that stand for no content.
const (
	Closed = "closed"
	Absent = "absent"
	Null   = "null"
)

func (a Answer) String() string {
	if a.Parts == nil {
		return a.Value
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(a.Parts)) {
		parts = append(parts, strings.TrimPrefix(name, ".")+":"+a.Parts[name].String())
	}
	return "{" + strings.Join(parts, " ") + "}"
}

// Failed tells whether the answer holds an error code, at any depth.
func (a Answer) Failed() bool {
	for name, part := range a.Parts {
		if name == ".ErrorCode" && part.Value != "0" || part.Failed() {
			return true
		}
	}
	return false
}

// Step is one request of a transcript, and what one broker answered.
type Step struct {
	// Label says what was asked. It is the same for both brokers, and unique in a transcript.
	Label   string
	API     kmsg.Key
	Version int16
	Answer  Answer
}

// Difference is one place where the answers to a step differ.
type Difference struct {
	Label           string
	API             kmsg.Key
	Version         int16
	Path            string
	Kafka, Millrace string
}

func (d Difference) String() string {
	return fmt.Sprintf("%s v%d, %s: at %q Kafka has %.300s and Millrace %.300s", d.API.Name(), d.Version, d.Label, d.Path, d.Kafka, d.Millrace)
}

// Compare returns every difference between two transcripts. A step or a part
// that only one side has is one difference, however much it holds.
func Compare(kafka, millrace []Step) (differences []Difference) {
	others := map[string]Step{}
	for _, step := range millrace {
		others[step.Label] = step
	}
	report := func(step Step) func(string, Answer, Answer) {
		return func(path string, k, m Answer) {
			differences = append(differences, Difference{step.Label, step.API, step.Version, path, k.String(), m.String()})
		}
	}
	for _, step := range kafka {
		walk("", step.Answer, others[step.Label].Answer.orAbsent(), report(step))
		delete(others, step.Label)
	}
	for _, label := range slices.Sorted(maps.Keys(others)) {
		report(others[label])("", Answer{Value: Absent}, others[label].Answer)
	}
	return differences
}

func (a Answer) orAbsent() Answer {
	if a.Parts == nil && a.Value == "" {
		a.Value = Absent
	}
	return a
}

func walk(path string, kafka, millrace Answer, report func(path string, kafka, millrace Answer)) {
	if kafka.Parts == nil || millrace.Parts == nil {
		if kafka.String() != millrace.String() {
			report(path, kafka, millrace)
		}
		return
	}
	both := maps.Clone(kafka.Parts)
	maps.Copy(both, millrace.Parts)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		walk(path+name, kafka.Parts[name].orAbsent(), millrace.Parts[name].orAbsent(), report)
	}
}
