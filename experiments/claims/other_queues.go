package claims

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/experiments/queues/recorded"
)

var otherQueuesClaim = Claim{
	ID:   "other-queues",
	Text: "Redis enqueues faster than RabbitMQ under 10 KB and slower above; ZeroMQ is fastest but keeps nothing; Kafka is lighter and faster than ActiveMQ.",
	Rule: "Six parts, in which a difference counts only if its 95% interval excludes 1. Redis enqueues faster than RabbitMQ at 100 B and 1 KB; and slower at 100 KB. " +
		"ZeroMQ enqueues faster than the other four at every size; and has no message left after a kill. " +
		"Kafka enqueues and consumes faster than ActiveMQ at every size; and uses less CPU a message at every size and less memory at 1 KB, " +
		"each with the smaller heap unless that costs over 5% of its rate. " +
		"Reproduced if all six hold, not reproduced if none holds even in part, and otherwise conditional.",
	Judge: otherQueuesJudge,
}

var otherQueuesNames = map[string]string{
	recorded.Millrace: "Millrace", recorded.Kafka: "Kafka", recorded.Redis: "Redis", recorded.RabbitMQ: "RabbitMQ",
	recorded.ActiveMQ: "ActiveMQ", recorded.NATS: "NATS", recorded.ZeroMQ: "ZeroMQ",
}

var otherQueuesSystems = []string{recorded.Millrace, recorded.Kafka, recorded.ZeroMQ, recorded.Redis, recorded.NATS, recorded.RabbitMQ, recorded.ActiveMQ}

// otherQueuesRivals are those that the claim sets against ZeroMQ.
var otherQueuesRivals = []string{recorded.Kafka, recorded.Redis, recorded.RabbitMQ, recorded.ActiveMQ}

// otherQueuesOutcome is what became of one comparison, or of a part that is made of several.
type otherQueuesOutcome string

const (
	otherQueuesHolds    otherQueuesOutcome = "Holds"
	otherQueuesInPart   otherQueuesOutcome = "It is true only in part"
	otherQueuesFails    otherQueuesOutcome = "It is false"
	otherQueuesInNoise  otherQueuesOutcome = "The runs did not show"
	otherQueuesUnjudged otherQueuesOutcome = "The runs could not show"
)

// otherQueuesAbove judges that a ratio is above 1.
func otherQueuesAbove(ratio *stats.Ratio) otherQueuesOutcome {
	switch {
	case ratio == nil || ratio.Low == nil:
		return otherQueuesUnjudged
	case !ratio.ExcludesOne():
		return otherQueuesInNoise
	case ratio.Value > 1:
		return otherQueuesHolds
	}
	return otherQueuesFails
}

// otherQueuesAll judges that each of some comparisons holds.
func otherQueuesAll(outcomes ...otherQueuesOutcome) otherQueuesOutcome {
	switch {
	case !slices.ContainsFunc(outcomes, func(o otherQueuesOutcome) bool { return o != otherQueuesHolds }):
		return otherQueuesHolds
	case slices.Contains(outcomes, otherQueuesHolds) || slices.Contains(outcomes, otherQueuesInPart):
		return otherQueuesInPart
	case slices.Contains(outcomes, otherQueuesFails):
		return otherQueuesFails
	case slices.Contains(outcomes, otherQueuesInNoise):
		return otherQueuesInNoise
	}
	return otherQueuesUnjudged
}

type otherQueuesSet struct{ *observation.Set }

func (s otherQueuesSet) at(system string, size int) observation.Runs {
	return s.Of(system, recorded.Case(size))
}

func (s otherQueuesSet) ratio(over, under, quantity string, size int) *stats.Ratio {
	return s.at(over, size).Over(s.at(under, size), quantity)
}

// exceeds judges that one system has more of a quantity than another, at each of the sizes.
func (s otherQueuesSet) exceeds(over, under, quantity string, sizes ...int) otherQueuesOutcome {
	var outcomes []otherQueuesOutcome
	for _, size := range sizes {
		outcomes = append(outcomes, otherQueuesAbove(s.ratio(over, under, quantity, size)))
	}
	return otherQueuesAll(outcomes...)
}

// zeroMQFastest is judged size by size: to beat only the slower rivals is not to be fastest in part.
func (s otherQueuesSet) zeroMQFastest(size int) otherQueuesOutcome {
	var outcomes []otherQueuesOutcome
	for _, rival := range otherQueuesRivals {
		outcomes = append(outcomes, s.exceeds(recorded.ZeroMQ, rival, recorded.EnqueueRate, size))
	}
	for _, worst := range []otherQueuesOutcome{otherQueuesFails, otherQueuesUnjudged, otherQueuesInNoise} {
		if slices.Contains(outcomes, worst) {
			return worst
		}
	}
	return otherQueuesHolds
}

// lean returns the runs by which a system's memory is judged: those with a small heap, if that keeps its rates. A wide interval does not show that it does.
func (s otherQueuesSet) lean(system string) (runs observation.Runs, small bool) {
	const enough = 0.95
	second := recorded.WithSmallHeap(system)
	for _, rate := range []string{recorded.EnqueueRate, recorded.ConsumeRate} {
		if ratio := s.ratio(second, system, rate, recorded.MemorySize); ratio == nil || ratio.Value < enough {
			return s.at(system, recorded.MemorySize), false
		}
	}
	return s.at(second, recorded.MemorySize), true
}

// memory returns ActiveMQ's peak memory over Kafka's.
func (s otherQueuesSet) memory() *stats.Ratio {
	activeMQ, _ := s.lean(recorded.ActiveMQ)
	kafka, _ := s.lean(recorded.Kafka)
	return activeMQ.Over(kafka, recorded.PeakMemory)
}

type otherQueuesPart struct {
	name    string
	outcome otherQueuesOutcome
}

func (s otherQueuesSet) parts() []otherQueuesPart {
	sizes := recorded.Sizes()
	var fastest []otherQueuesOutcome
	for _, size := range sizes {
		fastest = append(fastest, s.zeroMQFastest(size))
	}
	keepsNothing := otherQueuesUnjudged
	if kept, measured := s.Of(recorded.ZeroMQ, recorded.Killed).Sum(recorded.Kept); kept > 0 {
		keepsNothing = otherQueuesFails
	} else if measured {
		keepsNothing = otherQueuesHolds
	}
	return []otherQueuesPart{
		{"Redis is faster under 10 KB", s.exceeds(recorded.Redis, recorded.RabbitMQ, recorded.EnqueueRate, 100, 1_000)},
		{"Redis is slower above 10 KB", s.exceeds(recorded.RabbitMQ, recorded.Redis, recorded.EnqueueRate, 100_000)},
		{"ZeroMQ is fastest", otherQueuesAll(fastest...)},
		{"ZeroMQ keeps nothing", keepsNothing},
		{"Kafka is faster", otherQueuesAll(
			s.exceeds(recorded.Kafka, recorded.ActiveMQ, recorded.EnqueueRate, sizes...),
			s.exceeds(recorded.Kafka, recorded.ActiveMQ, recorded.ConsumeRate, sizes...))},
		{"Kafka is lighter", otherQueuesAll(s.exceeds(recorded.ActiveMQ, recorded.Kafka, recorded.ServerCPU, sizes...), otherQueuesAbove(s.memory()))},
	}
}

func otherQueuesJudge(results *Results) (Finding, error) {
	set, err := results.Survey(recorded.Survey)
	if err != nil {
		return Finding{}, err
	}
	s := otherQueuesSet{set}
	figure, drawn := s.figure()
	if !drawn {
		return Finding{}, fmt.Errorf("the queues' rates were %w", ErrNotMeasured)
	}
	var outcomes []otherQueuesOutcome
	named := map[otherQueuesOutcome][]string{}
	for _, part := range s.parts() {
		outcomes, named[part.outcome] = append(outcomes, part.outcome), append(named[part.outcome], part.name)
	}
	var summary []string
	if len(named[otherQueuesHolds]) == len(outcomes) {
		summary = []string{"Every part holds."}
	} else if n := len(named[otherQueuesHolds]); n > 0 {
		summary = []string{fmt.Sprintf("Of its %d parts, %d held.", len(outcomes), n)}
	}
	for _, outcome := range []otherQueuesOutcome{otherQueuesInPart, otherQueuesFails, otherQueuesInNoise, otherQueuesUnjudged} {
		if names := named[outcome]; len(names) > 0 {
			summary = append(summary, fmt.Sprintf("%s that %s.", outcome, units.List(names)))
		}
	}
	finding := Finding{
		Verdict: NotReproduced, Summary: strings.Join(summary, " "), Text: s.text(),
		Evidence: []string{"results/" + recorded.Survey}, Tables: []Table{s.table()}, Figures: []Figure{figure},
	}
	switch all := otherQueuesAll(outcomes...); {
	case len(named[otherQueuesUnjudged]) > len(outcomes)/2:
		finding.Verdict = NotMeasured
	case all == otherQueuesHolds:
		finding.Verdict = Reproduced
	case all == otherQueuesInPart:
		finding.Verdict = Conditional
	}
	return finding, nil
}
