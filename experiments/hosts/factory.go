package hosts

import (
	"context"
	"time"

	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/bench/schedule"
	"github.com/millrace/millrace/experiments/agent"
)

// minLead is the time that agents get to hear of a start, beside a few round trips.
const minLead = 200 * time.Millisecond

// origin is where the coordinator's monotonic clock reads zero.
var origin = time.Now()

// factory is a driver.Factory and a runner.Annotator.
type factory struct {
	fleet *Fleet
	// These are the clients and the brokers of the last run.
	timed []*share
	nodes []*node
}

// share is one host's clients in one run, as driver.Clients.
type share struct {
	host
	part                 driver.Share
	producers, consumers int

	// The clock is measured on an idle network: before Start, and after Close has stopped the clients.
	before, after *offset
	late          time.Duration
}

// divide deals a run's clients out to the load hosts, and leaves out those that get none.
func (f *Fleet) divide(run driver.Run) (shares []*share) {
	producers, readers, perReader := run.Workload.Producers, len(run.Groups)*run.Members, 1
	if run.ReadOnly {
		producers = 0
	}
	if run.Subscribe && readers > 0 {
		readers, perReader = len(run.Groups), run.Members // A group shares its audit, and stays together.
	}
	var producing, consuming []*share
	for _, h := range f.hosts {
		s := &share{host: h}
		produces, consumes := h.produces() && len(producing) < producers, h.consumes() && len(consuming) < readers
		if produces {
			producing = append(producing, s)
		}
		if consumes {
			consuming = append(consuming, s)
		}
		if produces || consumes {
			shares = append(shares, s)
		}
	}
	count := func(total int, part driver.Part) int { return (total + part.Of - 1 - part.Index) / part.Of }
	for i, s := range producing {
		s.part.Producers = driver.Part{Index: i, Of: len(producing)}
		s.producers = count(producers, s.part.Producers)
	}
	for i, s := range consuming {
		s.part.Consumers = driver.Part{Index: i, Of: len(consuming)}
		s.consumers = count(readers, s.part.Consumers) * perReader
	}
	return shares
}

func (f *factory) Open(ctx context.Context, run driver.Run) (driver.Clients, error) {
	secrets, err := run.Workload.Secrets()
	if err != nil {
		return nil, err
	}
	shares := f.fleet.divide(run)
	all := make([]driver.Clients, len(shares))
	err = together(shares, func(i int, s *share) error {
		all[i] = s
		_, err := agent.OpenLoad.Do(ctx, s.Client, agent.LoadOrder{Run: run, Secrets: secrets, Share: s.part})
		return err
	})
	if !run.ReadOnly {
		f.timed, f.nodes = shares, f.fleet.nodesAt(run.Bootstrap[0])
	}
	opened := &clientsOnHosts{Clients: driver.Join(all...), shares: shares}
	if err == nil {
		err = opened.measureClocks(ctx, func(s *share) **offset { return &s.before })
	}
	if err != nil {
		_, _ = opened.Clients.Close(context.WithoutCancel(ctx)) // The first failure is the cause.
		return nil, err
	}
	return opened, nil
}

// clientsOnHosts adds the measuring of clocks to the joined shares.
type clientsOnHosts struct {
	driver.Clients
	shares []*share
}

// measureClocks takes the hosts in turn, so that they do not delay each other's answers.
func (c *clientsOnHosts) measureClocks(ctx context.Context, into func(*share) **offset) error {
	for _, s := range c.shares {
		measured, err := measureOffset(ctx,
			func() time.Duration { return time.Since(origin) },
			func(ctx context.Context) (time.Duration, error) {
				return agent.ReadClock.Do(ctx, s.Client, agent.None{})
			})
		if err != nil {
			return err
		}
		*into(s) = &measured
	}
	return nil
}

func (c *clientsOnHosts) Close(ctx context.Context) (driver.Totals, error) {
	totals, err := c.Clients.Close(ctx)
	if err != nil {
		return totals, err
	}
	return totals, c.measureClocks(ctx, func(s *share) **offset { return &s.after })
}

func (s *share) Fill(ctx context.Context, records int64) error {
	_, err := agent.FillLoad.Do(ctx, s.Client, records)
	return err
}

func (s *share) Lead() time.Duration { return minLead + 4*(s.before.high-s.before.low) }

func (s *share) Start(ctx context.Context, plan schedule.Schedule, produce bool) (err error) {
	at := plan.Start.Sub(origin) + s.before.middle()
	s.late, err = agent.StartLoad.Do(ctx, s.Client, agent.LoadStart{Plan: plan, At: at, Produce: produce})
	return err
}

func (s *share) Sample(ctx context.Context) (driver.Sample, error) {
	sample, err := agent.SampleLoad.Do(ctx, s.Client, agent.None{})
	for i := range sample.Processes {
		sample.Processes[i].Host = s.Name
	}
	sample.Failure = s.Reported(sample.Failure)
	return sample, err
}

func (s *share) Positions(ctx context.Context) ([]int64, error) {
	return agent.LoadPositions.Do(ctx, s.Client, agent.None{})
}

func (s *share) StopSending(ctx context.Context) error {
	_, err := agent.StopSending.Do(ctx, s.Client, agent.None{})
	return err
}

func (s *share) Close(ctx context.Context) (driver.Totals, error) {
	totals, err := agent.CloseLoad.Do(ctx, s.Client, agent.None{})
	if err != nil {
		return driver.Totals{}, err // Part of an audit would be taken for loss.
	}
	totals.Failure = s.Reported(totals.Failure)
	return totals, nil
}
