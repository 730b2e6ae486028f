package storage

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/experiments/survey"
)

var zeroCopySurvey = survey.Survey{
	Name:     "zero-copy",
	Question: "What do the page cache and sendfile each save when a consumer reads a log?",
	Method: []string{
		logMethod,
		"Two processes of each broker hold a log of 1.5 GB each. One uses sendfile. The other reads 128 KiB at a time and writes that to " +
			"the socket: Millrace by socket.sendfile.enable=false, and Kafka, which has no such setting, by a preloaded library that " +
			"takes the place of the C library's sendfile. That needs a C compiler, and is skipped unless the library proves to be called. " +
			"The library reads again what a full socket did not take, and asked_share shows how much that was.",
		"In each round one consumer reads each log twice, in fetches of 1 MiB with the next already asked for: cold, and then from the " +
			"page cache. If the kernel had dropped over 1% of it meanwhile, that run is kept apart as lukewarm and made again, at most twice. " +
			"Filling the logs, 30,000 small fetches and a round that is not recorded warm the JVMs. Every round uses the same processes.",
		"Over loopback no network card takes the pages: with sendfile the consumer copies from the page cache, and without it from memory " +
			"that the broker has just touched. So the rate may be the consumer's limit, and the broker's CPU time says more about a real network.",
		coldMethod,
	},
	Quantities: slices.Concat(readQuantities, auditQuantities),
	Full:       survey.Cost{Time: 225 * time.Second, DiskBytes: 7e9},
	Quick:      survey.Cost{Time: 22 * time.Second, DiskBytes: 400e6},
	Measure:    onLinux(measureZeroCopy),
}

// sender is a log on a broker that sends in one way.
type sender struct {
	*log
	way string
}

func measureZeroCopy(ctx context.Context, lab *survey.Lab) (err error) {
	brokers, err := startBrokers(ctx, lab)
	defer func() { err = errors.Join(err, stopBrokers(brokers)) }()
	if err != nil {
		return err
	}
	var senders []sender
	add := func(b *broker, way string) error {
		l, err := b.filledLog(ctx, lab.Seed, survey.Pick[int64](lab, 1.5e9, 50e6))
		if err != nil {
			return err
		}
		senders = append(senders, sender{l, way})
		return l.warmUp(ctx, lab)
	}
	for _, b := range slices.Clone(brokers) {
		if err := add(b, "sendfile"); err != nil {
			return err
		}
		copying, err := startCopying(ctx, lab, b.Kind())
		if err != nil {
			lab.Skip(b.system()+" without sendfile", err.Error())
			continue
		}
		brokers = append(brokers, copying)
		if err := add(copying, "copy"); err != nil {
			return err
		}
	}
	for round := 0; round <= survey.Pick(lab, 6, 3) && ctx.Err() == nil; round++ {
		for _, s := range survey.InTurn(round, senders) {
			s.readColdAndWarm(ctx, lab, round)
			if err := s.chill(); err != nil {
				return err
			}
		}
	}
	return nil
}

// readColdAndWarm records nothing in round 0 but failures.
func (s sender) readColdAndWarm(ctx context.Context, lab *survey.Lab, round int) {
	const warmTries, mostMissed = 3, 0.01
	for try := 0; try <= warmTries; try++ {
		run := observation.Run{System: s.broker.system(), Round: round, Values: values{}}
		err := readAll(ctx, run.Values, s.log)
		cache := "warm"
		if try == 0 {
			cache = "cold"
		} else if run.Values["disk_share"] > mostMissed && try < warmTries {
			cache = "lukewarm"
		}
		if run.Case = s.way + "-" + cache; round > 0 || err != nil {
			lab.Record(run, err)
		}
		if cache == "warm" {
			return
		}
	}
}
