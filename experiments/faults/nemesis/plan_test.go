package nemesis

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// A plan that broke these rules would blame the broker for a loss that it never
// promised to survive, or have two faults act on one machine.
func TestPlansStayWithinThePromise(t *testing.T) {
	for seed := range uint64(2000) {
		featured := Kinds()[seed%uint64(len(rules))]
		caching := seed%5 == 0 && Covers(featured, true)
		plan := NewPlan(rand.New(rand.NewPCG(seed, 0)), featured, caching)
		if !slices.ContainsFunc(plan, func(round Round) bool { return round[0].Kind == featured }) {
			t.Fatalf("%v lacks %s", plan, featured)
		}
		for _, round := range plan {
			for i, fault := range round {
				r := fault.Kind.rule()
				clashes := i > 0 && (r.damages || r.reach == allBrokers || r.reach == oneBroker && round[0].Kind.rule().reach == allBrokers)
				if clashes || i >= 3 || caching && (r.damages || r.kind == PowerLoss || r.kind == PowerLossAll) {
					t.Fatalf("%v, with write.caching=%v, may not have %s", plan, caching, r.kind)
				}
			}
		}
	}
}
