package claims

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/bench/plots"
	"github.com/millrace/millrace/bench/stats"
	"github.com/millrace/millrace/experiments/queues/recorded"
)

func (s otherQueuesSet) text() []string {
	const enqueue, consume = recorded.EnqueueRate, recorded.ConsumeRate
	var sentences []string
	// say leaves out a sentence if any of its words is empty.
	say := func(format string, words ...string) {
		for _, word := range words {
			format = strings.Replace(format, "%s", word, 1)
		}
		if !slices.Contains(words, "") {
			sentences = append(sentences, format)
		}
	}
	redis := func(size int) string {
		return otherQueuesTimes(s.ratio(recorded.Redis, recorded.RabbitMQ, enqueue, size))
	}
	say("One sender filled one queue, then one receiver emptied it.")
	say("Against RabbitMQ, which alone flushes first, Redis enqueued at %s at 1 KB and %s at 100 KB.", redis(1_000), redis(100_000))
	say("Among the claim's five, ZeroMQ, sent through a proxy that holds its backlog, trailed %s.", s.ahead(recorded.ZeroMQ, enqueue, otherQueuesRivals))
	say("Kafka enqueued at %s ActiveMQ's rate and consumed at %s.", s.span(recorded.Kafka, recorded.ActiveMQ, enqueue), s.span(recorded.Kafka, recorded.ActiveMQ, consume))
	// The rule may set one heap against the other, so the text gives each against its like.
	memory := func(activeMQ, kafka string) string {
		return otherQueuesTimes(s.ratio(activeMQ, kafka, recorded.PeakMemory, recorded.MemorySize))
	}
	say("ActiveMQ used %s Kafka's CPU, and with the larger heaps %s its memory.", s.span(recorded.ActiveMQ, recorded.Kafka, recorded.ServerCPU), memory(recorded.ActiveMQ, recorded.Kafka))
	say("With the smaller heaps that was %s.", memory(recorded.WithSmallHeap(recorded.ActiveMQ), recorded.WithSmallHeap(recorded.Kafka)))
	say("Millrace enqueued at %s Kafka's rate.", s.span(recorded.Millrace, recorded.Kafka, enqueue))
	say("Millrace trailed %s in enqueueing, and %s in consuming.", s.ahead(recorded.Millrace, enqueue, otherQueuesSystems[1:]), s.ahead(recorded.Millrace, consume, otherQueuesSystems[1:]))
	var absent []string
	for _, system := range otherQueuesSystems {
		if !slices.ContainsFunc(s.Runs, func(run observation.Run) bool { return run.System == system }) {
			absent = append(absent, otherQueuesNames[system])
		}
	}
	say("Not run: %s.", strings.Join(absent, ", "))
	return []string{strings.Join(sentences, " ") + failuresNote(s.Set, "")}
}

// ahead names the rivals that are measurably faster than a system, and where. It is empty if none could be judged.
func (s otherQueuesSet) ahead(system, rate string, rivals []string) string {
	var winners []string
	none := ""
	for _, rival := range rivals {
		if s.exceeds(rival, system, rate, recorded.Sizes()...) != otherQueuesUnjudged {
			none = "none measurably"
		}
		if sizes := otherQueuesSizes(func(size int) bool { return s.exceeds(rival, system, rate, size) == otherQueuesHolds }); sizes != "" {
			winners = append(winners, fmt.Sprintf("%s (%s)", otherQueuesNames[rival], sizes))
		}
	}
	return cmp.Or(strings.Join(winners, " and "), none)
}

// otherQueuesSizes lists the sizes that pass a test, and is empty if none does.
func otherQueuesSizes(passes func(size int) bool) string {
	var cases []string
	for _, size := range recorded.Sizes() {
		if passes(size) {
			cases = append(cases, recorded.Case(size))
		}
	}
	if len(cases) == len(recorded.Sizes()) {
		return "every size"
	}
	return strings.Join(cases, ", ")
}

// otherQueuesTimes is empty for a ratio that was not measured.
func otherQueuesTimes(ratio *stats.Ratio) string {
	if ratio == nil {
		return ""
	}
	return Times(ratio)
}

// span writes the least and the greatest ratio over the sizes, and where that is within noise. It is empty if there is none.
func (s otherQueuesSet) span(over, under, quantity string) string {
	var values []float64
	for _, size := range recorded.Sizes() {
		if ratio := s.ratio(over, under, quantity, size); ratio != nil {
			values = append(values, ratio.Value)
		}
	}
	if len(values) == 0 {
		return ""
	}
	span := fmt.Sprintf("%s–%s×", Number(slices.Min(values)), Number(slices.Max(values)))
	if noisy := otherQueuesSizes(func(size int) bool { return s.exceeds(over, under, quantity, size) == otherQueuesInNoise }); noisy != "" {
		span += " (within noise at " + noisy + ")"
	}
	return span
}

func (s otherQueuesSet) figure() (figure Figure, drawn bool) {
	var levels []string
	for _, size := range recorded.Sizes() {
		levels = append(levels, recorded.Case(size))
	}
	var lines []plots.SweepLine
	for _, system := range otherQueuesSystems {
		line := plots.SweepLine{Name: otherQueuesNames[system], Values: make([]float64, len(levels))}
		for level, size := range recorded.Sizes() {
			if median := s.at(system, size).Median(recorded.EnqueueRate); median != nil {
				line.Values[level] = median.Median
			}
		}
		if slices.Max(line.Values) > 0 {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return Figure{}, false
	}
	return Figure{
		Name: "other-queues",
		Caption: "Median enqueue rate of one sender into one queue, in bursts of up to 1 s or 500 MB. The systems promise different durability. " +
			"Kafka and Millrace handle whole batches, and their receivers acknowledge nothing; the other servers track each message.",
		Plot: plots.Sweep("Enqueue rate by message size", nil, "Message size", levels, "Messages/s", Number, lines...).Logarithmic(),
	}, true
}

func (s otherQueuesSet) table() Table {
	table := Table{
		Caption: fmt.Sprintf("What each queue's acknowledgement means, how many waiting messages outlived kill -9, and its server's peak memory at 1 KB. "+
			"A JVM's is given for heaps of %d GiB and %d MiB, and none between was tried. The verdict uses the starred one: the smaller, unless that cost over 5%% of its rate.",
			recorded.Heap>>30, recorded.SmallHeap>>20),
		Header: []string{"System", "Acknowledged when", "Kept", "Memory, MB"},
	}
	for _, id := range otherQueuesSystems {
		index := slices.IndexFunc(s.Systems, func(system observation.System) bool { return system.ID == id })
		if index < 0 {
			continue
		}
		kept, killed := "–", s.Of(id, recorded.Killed)
		if count, measured := killed.Sum(recorded.Kept); measured {
			sent, _ := killed.Sum(recorded.Sent)
			kept = Count(count) + " of " + Count(sent)
		}
		table.Rows = append(table.Rows, []string{otherQueuesNames[id], s.Systems[index].Durability, kept, s.peaks(id)})
	}
	return table
}

// peaks writes a system's memory, for a JVM with each heap.
func (s otherQueuesSet) peaks(system string) string {
	peak := func(system string) string {
		if median := s.at(system, recorded.MemorySize).Median(recorded.PeakMemory); median != nil {
			return Number(median.Median)
		}
		return "–"
	}
	if system != recorded.Kafka && system != recorded.ActiveMQ {
		return peak(system)
	}
	format := "%s* / %s"
	if _, small := s.lean(system); small {
		format = "%s / %s*"
	}
	return fmt.Sprintf(format, peak(system), peak(recorded.WithSmallHeap(system)))
}
