package differential

import (
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Deliberate is one way in which Millrace is meant to differ from Kafka.
type Deliberate struct {
	// What and Why are sentences for the compatibility page.
	What, Why string
	Matchers  []Matcher
}

// Matcher picks out the differences of one API that a Deliberate causes.
type Matcher struct {
	API                          kmsg.Key
	label, path, kafka, millrace *regexp.Regexp
}

// match takes regular expressions. That for the label may match anywhere in it,
// that for the path must match its end, and those for the values the whole.
func match(api kmsg.Key, label, path, kafka, millrace string) Matcher {
	whole := func(pattern string) *regexp.Regexp { return regexp.MustCompile("^(?:" + pattern + ")$") }
	return Matcher{api, regexp.MustCompile(label), regexp.MustCompile("(?:" + path + ")$"), whole(kafka), whole(millrace)}
}

func (m Matcher) matches(d Difference) bool {
	return m.API == d.API && m.path.MatchString(d.Path) && m.label.MatchString(d.Label) && m.kafka.MatchString(d.Kafka) && m.millrace.MatchString(d.Millrace)
}

// Excuse returns the differences that the table does not account for, and the
// matchers in it that account for none.
func Excuse(table []Deliberate, differences []Difference) (unexcused []Difference, unused []string) {
	unexcused = slices.Clone(differences)
	for _, entry := range table {
		for _, m := range entry.Matchers {
			if !slices.ContainsFunc(differences, m.matches) {
				unused = append(unused, m.API.Name()+" "+m.label.String()+" "+m.path.String()+": "+entry.What)
			}
			unexcused = slices.DeleteFunc(unexcused, m.matches)
		}
	}
	return unexcused, unused
}
