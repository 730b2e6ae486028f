package claims

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/experiments/queues/recorded"
)

// otherQueuesWorld is each system's rate at every size, its memory, and what ZeroMQ keeps. CPU is the inverse of the rate.
type otherQueuesWorld struct {
	rounds int
	rates  map[string][4]float64
	memory map[string]float64
	kept   float64
}

func otherQueuesAsClaimed() otherQueuesWorld {
	return otherQueuesWorld{
		rounds: 4,
		rates: map[string][4]float64{
			recorded.ZeroMQ: {900, 900, 900, 900}, recorded.Millrace: {500, 500, 500, 500}, recorded.Kafka: {400, 400, 400, 400},
			recorded.Redis: {200, 200, 100, 50}, recorded.RabbitMQ: {100, 100, 100, 100}, recorded.ActiveMQ: {20, 20, 20, 20}, recorded.NATS: {9, 9, 9, 9},
		},
		memory: map[string]float64{recorded.Kafka: 500, recorded.ActiveMQ: 900},
	}
}

func (w otherQueuesWorld) judge(t *testing.T) (Finding, error) {
	t.Helper()
	set := &observation.Set{SchemaVersion: observation.SchemaVersion, Name: recorded.Survey, Complete: true}
	for system, rates := range w.rates {
		set.Systems = append(set.Systems, observation.System{ID: system})
		set.Runs = append(set.Runs, observation.Run{System: system, Case: recorded.Killed, Round: 1, Values: map[string]float64{recorded.Sent: 10, recorded.Kept: w.kept}})
		for round := 1; round <= w.rounds; round++ {
			noise := 1 + float64((round+len(system))%2)/100
			for i, size := range recorded.Sizes() {
				rate := rates[i] * noise
				set.Runs = append(set.Runs, observation.Run{System: system, Case: recorded.Case(size), Round: round, Values: map[string]float64{
					recorded.EnqueueRate: rate, recorded.ConsumeRate: rate, recorded.ServerCPU: 1 / rate, recorded.PeakMemory: w.memory[system] * noise,
				}})
			}
		}
	}
	dir := t.TempDir()
	folder := filepath.Join(dir, recorded.Survey)
	if err := errors.Join(os.Mkdir(folder, 0o777), set.Write(folder)); err != nil {
		t.Fatal(err)
	}
	return otherQueuesClaim.Judge(Open(dir))
}

func TestOtherQueuesVerdictFollowsTheResults(t *testing.T) {
	small := recorded.WithSmallHeap(recorded.ActiveMQ)
	for name, test := range map[string]struct {
		change  func(*otherQueuesWorld)
		verdict Verdict
		says    string
	}{
		"as claimed":         {func(*otherQueuesWorld) {}, Reproduced, "Millrace trailed ZeroMQ (every size) in enqueueing"},
		"Redis always ahead": {func(w *otherQueuesWorld) { w.rates[recorded.Redis] = [4]float64{200, 200, 200, 200} }, Conditional, "Of its 6 parts, 5 held. It is false that Redis is slower above 10 KB."},
		"a tie":              {func(w *otherQueuesWorld) { w.rates[recorded.Redis] = [4]float64{200, 200, 100, 100} }, Conditional, "did not show that Redis is slower above 10 KB."},
		"ZeroMQ second":      {func(w *otherQueuesWorld) { w.rates[recorded.ZeroMQ] = [4]float64{300, 300, 300, 300} }, Conditional, "false that ZeroMQ is fastest."},
		"a small heap that suffices": {
			func(w *otherQueuesWorld) { w.rates[small], w.memory[small] = w.rates[recorded.ActiveMQ], 200 }, Conditional, "only in part that Kafka is lighter.",
		},
		"a small heap that slows": {func(w *otherQueuesWorld) { w.rates[small], w.memory[small] = [4]float64{9, 9, 9, 9}, 200 }, Reproduced, "Every part holds."},
		"no Kafka":                {func(w *otherQueuesWorld) { delete(w.rates, recorded.Kafka) }, Conditional, "Not run: Kafka."},
		"one round":               {func(w *otherQueuesWorld) { w.rounds = 1 }, NotMeasured, "1 held. The runs could not show that Redis is faster under 10 KB, Redis is slower above 10 KB, ZeroMQ is fastest, Kafka is faster and Kafka is lighter."},
		"all reversed": {func(w *otherQueuesWorld) {
			for system, rates := range w.rates {
				w.rates[system] = [4]float64{1 / rates[0], 1 / rates[1], 1 / rates[2], 1 / rates[3]}
			}
			w.memory[recorded.Kafka], w.kept = 2000, 10
		}, NotReproduced, "false that Redis is faster under 10 KB, Redis is slower above 10 KB, ZeroMQ is fastest, ZeroMQ keeps nothing, Kafka is faster and Kafka is lighter."},
	} {
		world := otherQueuesAsClaimed()
		test.change(&world)
		finding, err := world.judge(t)
		said := strings.Join(slices.Concat([]string{finding.Summary}, finding.Text), " ")
		if err != nil || finding.Verdict != test.verdict || !strings.Contains(said, test.says) {
			t.Errorf("%s: want %q and %q, got %q, %v: %s", name, test.verdict, test.says, finding.Verdict, err, said)
		}
	}
	if _, err := (otherQueuesWorld{}).judge(t); !errors.Is(err, ErrNotMeasured) {
		t.Errorf("with no runs: %v", err)
	}
}

func TestOtherQueuesShowsBothHeapsWhereTheRuleMixesThem(t *testing.T) {
	world, kafka, activeMQ := otherQueuesAsClaimed(), recorded.WithSmallHeap(recorded.Kafka), recorded.WithSmallHeap(recorded.ActiveMQ)
	world.rates[kafka], world.memory[kafka] = world.rates[recorded.Kafka], 400
	world.rates[activeMQ], world.memory[activeMQ] = [4]float64{9, 9, 9, 9}, 200
	finding, err := world.judge(t)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"with the larger heaps 1.8×", "With the smaller heaps that was 0.5×"} {
		if !strings.Contains(finding.Text[0], want) {
			t.Errorf("%q is not in: %s", want, finding.Text[0])
		}
	}
	for _, row := range finding.Tables[0].Rows {
		if small := strings.HasSuffix(row[3], "*"); small != (row[0] == "Kafka") || strings.Contains(row[3], "* / 20") != (row[0] == "ActiveMQ") {
			t.Errorf("the memory of %s is %q", row[0], row[3])
		}
	}
}
