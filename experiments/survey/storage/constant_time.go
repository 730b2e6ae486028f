package storage

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/experiments/survey"
)

var constantTimeSurvey = survey.Survey{
	Name:     "constant-time",
	Question: "Do an append, and a read at any offset, take longer as a log grows?",
	Method: []string{
		logMethod,
		"Each broker holds a small, a medium and a large log at once, of 40 MB, 500 MB and 5 GB to begin with. Every operation goes to " +
			"each of them in a shuffled order, on one connection and one at a time, so drift in time cannot pass for growth. " +
			"A round appends 160 batches to each log, and fetches one batch at each of 200 random offsets. " +
			"Filling the logs, 30,000 fetches and a round that is not recorded warm the JVM. The case audit reads every log whole at the end.",
		"An offset is fetched cold, with all the log's segments dropped just before, and then again, warm. The indexes stay cached. " +
			"Another offset is fetched with the indexes dropped too. Kafka maps its indexes into memory, and mapped pages cannot be " +
			"dropped, so that figure is not comparable between the brokers. As a control, the survey itself reads 16 KiB at a random " +
			"place of the cold segments: growth in that time is the disk's, and not a broker's.",
		coldMethod,
	},
	Quantities: slices.Concat([]observation.Quantity{
		{Name: "stored", Unit: "MB", Meaning: "the log's values at the end of the round"},
		{Name: "append", Unit: "µs", Meaning: "from sending a batch to its acknowledgement; as a value, the round's median"},
		{Name: "append_rate", Unit: "MB/s", Meaning: "values appended over the sum of those times, so with one batch in flight"},
		{Name: "cold", Unit: "µs", Meaning: "a fetch of one batch, with the segments out of the page cache"},
		{Name: "warm", Unit: "µs", Meaning: "the same fetch again"},
		{Name: "cold_index", Unit: "µs", Meaning: "a cold fetch, with the indexes dropped too as far as they are not mapped"},
		{Name: "disk", Unit: "µs", Meaning: "a read of 16 KiB from the cold segments, without the broker"},
		{Name: "cold_missed", Unit: "ratio", Meaning: "the share of cold fetches during which the broker read from the disk"},
		{Name: "warm_missed", Unit: "ratio", Meaning: "the same for warm ones"},
		{Name: "cold_index_missed", Unit: "ratio", Meaning: "the same with the indexes dropped"},
	}, readQuantities, auditQuantities),
	Full:    survey.Cost{Time: 3 * time.Minute, DiskBytes: 12e9},
	Quick:   survey.Cost{Time: 15 * time.Second, DiskBytes: 500e6},
	Measure: onLinux(measureConstantTime),
}

var sizeNames = []string{"small", "medium", "large"}

func measureConstantTime(ctx context.Context, lab *survey.Lab) (err error) {
	brokers, err := startBrokers(ctx, lab)
	defer func() { err = errors.Join(err, stopBrokers(brokers)) }()
	if err != nil {
		return err
	}
	logs := map[*broker][]*log{}
	for _, b := range brokers {
		for _, size := range survey.Pick(lab, []int64{40e6, 500e6, 5e9}, []int64{1e6, 10e6, 100e6}) {
			l, err := b.filledLog(ctx, lab.Seed, size)
			if err != nil {
				return err
			}
			logs[b] = append(logs[b], l)
		}
		if err := logs[b][0].warmUp(ctx, lab); err != nil {
			return err
		}
	}
	plan := probePlan{appends: survey.Pick(lab, 160, 10), fetches: survey.Pick(lab, 200, 10), random: rand.New(rand.NewPCG(lab.Seed, 0))}
	for round := 0; round <= survey.Pick(lab, 8, 3) && ctx.Err() == nil; round++ {
		for _, b := range survey.InTurn(round, brokers) {
			probes, err := plan.run(ctx, logs[b])
			if round == 0 && err == nil {
				continue
			}
			for i, p := range probes {
				lab.Record(observation.Run{System: b.system(), Case: sizeNames[i], Round: round, Values: p.values, Latencies: p.times}, err)
			}
		}
	}
	for _, b := range brokers {
		run := observation.Run{System: b.system(), Case: "audit", Round: 1, Values: values{}}
		lab.Record(run, errors.Join(readAll(ctx, run.Values, logs[b]...), b.Stop()))
	}
	return nil
}

// probePlan is one round on one broker.
type probePlan struct {
	appends, fetches int
	random           *rand.Rand
}

// probe is one log's part of a round.
type probe struct {
	*log
	segments, everything files
	appending            time.Duration
	values               values
	times                map[string]*latency.Histogram
}

func (p *probe) record(name string, took time.Duration) {
	if p.times[name] == nil {
		p.times[name] = latency.New()
	}
	p.times[name].Record(took)
}

// run returns a probe for each log, also with an error.
func (plan probePlan) run(ctx context.Context, logs []*log) (probes []*probe, err error) {
	for _, l := range logs {
		probes = append(probes, &probe{log: l, values: values{}, times: map[string]*latency.Histogram{}})
	}
	c, err := logs[0].broker.dial(ctx)
	if err != nil {
		return probes, err
	}
	defer func() {
		c.close()
		for _, p := range probes {
			slices.Concat(p.segments, p.everything).close()
		}
	}()
	for _, stage := range []struct {
		times int
		do    func(*probe) error
	}{
		{plan.appends, func(p *probe) error { return p.append(c) }},
		{1, (*probe).openFiles},
		{plan.fetches, func(p *probe) error { return p.fetchColdAndWarm(c, plan.random.Int64N(p.records)) }},
		{plan.fetches, func(p *probe) error { return p.readDisk(plan.random.Float64()) }},
		{plan.fetches, func(p *probe) error {
			return errors.Join(p.everything.forget(), p.fetch(c, "cold_index", plan.random.Int64N(p.records)))
		}},
	} {
		for range stage.times {
			for _, i := range plan.random.Perm(len(probes)) {
				if err := stage.do(probes[i]); err != nil {
					return probes, err
				}
			}
		}
	}
	for _, p := range probes {
		for name := range p.values {
			p.values[name] /= float64(plan.fetches) // So far they are counts of misses.
		}
		for name, times := range p.times {
			p.values[name] = float64(times.Percentile(50))
		}
		p.values["stored"] = float64(p.bytes()) / 1e6
		p.values["append_rate"] = float64(plan.appends*batchBytes) / 1e6 / p.appending.Seconds()
	}
	return probes, nil
}

func (p *probe) append(c *connection) error {
	took, err := p.appendOne(c)
	p.record("append", took)
	p.appending += took
	return err
}

// openFiles also reads the indexes, which the last round dropped, back into the page cache.
func (p *probe) openFiles() (err error) {
	if p.segments, err = p.open(segmentSuffix); err != nil {
		return err
	}
	if p.everything, err = p.open(anySuffix); err != nil {
		return err
	}
	return slices.DeleteFunc(slices.Clone(p.everything), func(file *os.File) bool { return strings.HasSuffix(file.Name(), segmentSuffix) }).load()
}

func (p *probe) fetchColdAndWarm(c *connection, offset int64) error {
	return errors.Join(p.segments.forget(), p.fetch(c, "cold", offset), p.fetch(c, "warm", offset))
}

// fetch times one fetch, and counts it if it missed the page cache.
func (p *probe) fetch(c *connection, name string, offset int64) error {
	before, err := p.broker.diskReads()
	if err != nil {
		return err
	}
	took, err := p.fetchOne(c, offset)
	if err != nil {
		return err
	}
	p.record(name, took)
	after, err := p.broker.diskReads()
	p.values[name+"_missed"] += float64(min(after-before, 1))
	return err
}

// readDisk times a cold read at a share of the way through the log.
func (p *probe) readDisk(share float64) error {
	position, into := int64(share*float64(p.bytes())), make([]byte, oneBatchBytes)
	for _, segment := range p.segments {
		info, err := segment.Stat()
		if err != nil {
			return err
		}
		if position >= info.Size() {
			position -= info.Size()
			continue
		}
		if err := forget(segment); err != nil {
			return err
		}
		began := time.Now()
		_, err = segment.ReadAt(into, max(position-oneBatchBytes, 0))
		p.record("disk", time.Since(began))
		return err
	}
	return errors.New("the log's segments are smaller than the values in them")
}
