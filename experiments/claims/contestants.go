package claims

import (
	"slices"

	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/units"
)

// contestant is one of the two brokers. Its id is that of a survey's system, and of an experiment's target.
type contestant struct{ id, name string }

// contestants are those that a judge has results for, in the order in which it names them.
type contestants []contestant

var (
	millrace, kafka = contestant{"millrace", "Millrace"}, contestant{"kafka", "Kafka"}
	both            = contestants{millrace, kafka}
)

func (b contestant) String() string { return b.name }

func (b contestant) runs(set *observation.Set, name string) observation.Runs {
	return set.Of(b.id, name)
}

// surveyed is a broker in one survey.
type surveyed struct {
	contestant
	set *observation.Set
}

func bothIn(set *observation.Set) []surveyed { return []surveyed{{millrace, set}, {kafka, set}} }

func (b surveyed) of(name string) observation.Runs { return b.runs(b.set, name) }

func (bs contestants) where(holds func(contestant) bool) contestants {
	return slices.DeleteFunc(slices.Clone(bs), func(b contestant) bool { return !holds(b) })
}

// each writes something of each broker, as in "3 on Millrace and 4 on Kafka".
func (bs contestants) each(describe func(contestant) string) string {
	var parts []string
	for _, b := range bs {
		parts = append(parts, describe(b)+" on "+b.name)
	}
	return units.List(parts)
}

// String names them, to follow "on".
func (bs contestants) String() string {
	switch len(bs) {
	case 0:
		return "no broker"
	case 1:
		return bs[0].name
	}
	return "both brokers"
}

// saying writes that something held on these brokers, or else the denial.
func (bs contestants) saying(held, denial string) string {
	if len(bs) == 0 {
		return denial
	}
	return held + " on " + bs.String()
}

// verdict is that of a claim whose parts each hold on some of the brokers.
func (bs contestants) verdict(parts ...contestants) Verdict {
	switch len(slices.Concat(parts...)) {
	case 0:
		return NotReproduced
	case len(parts) * len(bs):
		return Reproduced
	}
	return Conditional
}
