package nemesis

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Kind is a kind of fault.
type Kind string

// The kinds of fault. docs/faults.md describes them.
const (
	Kill            Kind = "kill"
	KillAll         Kind = "kill-all"
	Restart         Kind = "restart"
	Pause           Kind = "pause"
	Partition       Kind = "partition"
	OneWay          Kind = "one-way-partition"
	LostResponses   Kind = "lost-responses"
	PowerLoss       Kind = "power-loss"
	PowerLossAll    Kind = "power-loss-all"
	FullDisk        Kind = "full-disk"
	HungFlush       Kind = "hung-flush"
	FailedFlush     Kind = "failed-flush"
	FlippedBits     Kind = "flipped-bits"
	Wipe            Kind = "wipe"
	Reassign        Kind = "reassign"
	Join            Kind = "join"
	Remove          Kind = "remove"
	KillController  Kind = "kill-controller-mid-move"
	KillCoordinator Kind = "kill-coordinator"
)

// reach is what a fault needs to itself while it lasts.
type reach int

const (
	// wires is nothing: faults of the network overlap with any other.
	wires reach = iota
	oneBroker
	allBrokers
)

// rule is one row of the table of faults.
type rule struct {
	kind  Kind
	reach reach
	// damages is set if the broker's copy of flushed data may be gone afterwards.
	damages bool
	// dropsCache is set if data that is written and not flushed may be lost.
	dropsCache bool
	deal       func(*blow) (dealt bool)
}

var rules = []rule{
	{kind: Kill, reach: oneBroker, deal: (*blow).kill},
	{kind: KillAll, reach: allBrokers, deal: (*blow).kill},
	{kind: Restart, reach: oneBroker, deal: (*blow).restart},
	{kind: Pause, reach: oneBroker, deal: (*blow).pause},
	{kind: Partition, deal: (*blow).partition},
	{kind: OneWay, deal: (*blow).oneWay},
	{kind: LostResponses, deal: (*blow).loseResponses},
	{kind: PowerLoss, reach: oneBroker, dropsCache: true, deal: (*blow).cutPower},
	{kind: PowerLossAll, reach: allBrokers, dropsCache: true, deal: (*blow).cutPower},
	{kind: FullDisk, reach: oneBroker, deal: (*blow).fillDisk},
	{kind: HungFlush, reach: oneBroker, deal: (*blow).hangFlushes},
	{kind: FailedFlush, reach: oneBroker, damages: true, dropsCache: true, deal: (*blow).failFlushes},
	{kind: FlippedBits, reach: oneBroker, damages: true, dropsCache: true, deal: (*blow).flipBits},
	{kind: Wipe, reach: oneBroker, damages: true, dropsCache: true, deal: (*blow).wipe},
	{kind: Reassign, reach: allBrokers, deal: (*blow).reassign},
	{kind: Join, reach: allBrokers, deal: (*blow).join},
	{kind: Remove, reach: allBrokers, deal: (*blow).remove},
	{kind: KillController, reach: allBrokers, deal: (*blow).reassign},
	{kind: KillCoordinator, reach: allBrokers, deal: (*blow).killCoordinator},
}

func (k Kind) rule() rule {
	return rules[slices.IndexFunc(rules, func(r rule) bool { return r.kind == k })]
}

// Kinds lists every kind of fault.
func Kinds() []Kind {
	kinds := make([]Kind, len(rules))
	for i, r := range rules {
		kinds[i] = r.kind
	}
	return kinds
}

// Fault starts Delay into its round, and heals after Length.
type Fault struct {
	Kind          Kind
	Delay, Length time.Duration
	// Seed makes the fault's own choices.
	Seed uint64
}

// Round is faults that overlap, on different brokers. At most one damages a disk,
// and that one is first. One that needs all brokers has only the network's beside it.
type Round []Fault

// Plan is rounds in order. The next begins without waiting for full recovery.
type Plan []Round

func (p Plan) String() string {
	rounds := make([]string, len(p))
	for i, round := range p {
		kinds := make([]string, len(round))
		for j, fault := range round {
			kinds[j] = string(fault.Kind)
		}
		rounds[i] = strings.Join(kinds, "+")
	}
	return fmt.Sprint(rounds)
}

const (
	roundsPerPlan = 3
	// Faults last from less than a failover to more than a leader takes to step down.
	minLength, maxLength = 200 * time.Millisecond, 3500 * time.Millisecond
	maxDelay             = time.Second
)

// Covers tells whether a topic's promise holds through a kind of fault.
func Covers(kind Kind, writeCaching bool) bool { return !writeCaching || !kind.rule().dropsCache }

// NewPlan returns a plan that has a fault of the featured kind, and otherwise a
// mix of those that the topic's promise covers.
func NewPlan(rng *rand.Rand, featured Kind, writeCaching bool) Plan {
	plan, removals := make(Plan, roundsPerPlan), 0
	pick := func(fits func(rule) bool) Kind {
		for {
			// A second removal could leave a wiped broker no founder to ask.
			if r := rules[rng.IntN(len(rules))]; fits(r) && Covers(r.kind, writeCaching) && (r.kind != Remove || removals == 0) {
				return r.kind
			}
		}
	}
	for i := range plan {
		first := featured
		if i > 0 {
			first = pick(func(rule) bool { return true })
		}
		if first == Remove {
			removals++
		}
		plan[i] = Round{newFault(rng, first)}
		for range []int{0, 1, 1, 2}[rng.IntN(4)] {
			plan[i] = append(plan[i], newFault(rng, pick(func(r rule) bool {
				return r.reach == wires || r.reach == oneBroker && !r.damages && first.rule().reach != allBrokers
			})))
		}
	}
	rng.Shuffle(len(plan), func(i, j int) { plan[i], plan[j] = plan[j], plan[i] })
	return plan
}

func newFault(rng *rand.Rand, kind Kind) Fault {
	return Fault{Kind: kind, Delay: between(rng, 0, maxDelay), Length: between(rng, minLength, maxLength), Seed: rng.Uint64()}
}

func between(rng *rand.Rand, least, most time.Duration) time.Duration {
	return (least + time.Duration(rng.Int64N(int64(most-least)))).Round(time.Millisecond)
}
