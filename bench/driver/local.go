package driver

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/machine"
	"github.com/millrace/millrace/bench/schedule"
)

// maxConnecting is how many clients connect at once, to spare a broker's accept queue.
const maxConnecting = 32

// Local is a Factory whose clients run in this process.
type Local struct {
	Driver Driver
	Host   string // for Process.Host
	// Share is this process's part of the run, or nil for all of it.
	Share *Share
}

// Share is one process's part of a run's clients. The members of a subscribed
// group all go to one process, because they share an audit.
type Share struct{ Producers, Consumers Part }

// Part is every Of-th of something, from Index on. The zero Part is none of it.
type Part struct{ Index, Of int }

func (p Part) has(n int) bool { return p.Of > 0 && n%p.Of == p.Index }

type localProducer struct {
	Producer
	id  int
	out *Outbox
}

type localConsumer struct {
	Consumer
	in *Inbox
}

type localClients struct {
	run       Run
	host      string
	plan      schedule.Schedule
	producers []localProducer
	consumers []localConsumer
	tracks    [][]*track // by group and lane; nil where no consumer here reads

	sendCtx, readCtx         context.Context
	stopSending, stopReading context.CancelFunc
	running                  sync.WaitGroup
	sending                  atomic.Int64
	failure                  atomic.Pointer[string]
}

// Open implements Factory.
func (l Local) Open(ctx context.Context, run Run) (Clients, error) {
	config, err := run.Workload.Client()
	if err != nil {
		return nil, err
	}
	c := &localClients{host: l.Host}
	run.Client, run.Schedule, run.Abort = &config, &c.plan, c.abort
	if !run.ReadOnly {
		run.Records = run.Workload.Records()
		debug.FreeOSMemory() // What an earlier run left must not count as this one's.
	}
	c.run = run
	c.sendCtx, c.stopSending = context.WithCancel(context.Background())
	c.readCtx, c.stopReading = context.WithCancel(context.Background())

	share := Share{Part{0, 1}, Part{0, 1}}
	if l.Share != nil {
		share = *l.Share
	}
	c.enrol(share)
	if err := c.connect(ctx, l.Driver); err != nil {
		_, _ = c.Close(ctx) // It never fails.
		return nil, err
	}
	return c, nil
}

// enrol opens the accounts of the clients in a share.
func (c *localClients) enrol(share Share) {
	run := c.run
	for id := range run.Workload.Producers {
		if !run.ReadOnly && share.Producers.has(id) {
			c.producers = append(c.producers, localProducer{id: id, out: NewOutbox(run, id)})
		}
	}
	for group := range run.Groups {
		tracks := make([]*track, run.Lanes())
		c.tracks = append(c.tracks, tracks)
		for member := range run.Members {
			turn := group*run.Members + member
			if run.Subscribe {
				turn = group
			}
			if !share.Consumers.has(turn) {
				continue
			}
			// Between them, the members of a subscribed group make every lane's track.
			for _, lane := range run.LanesOf(member) {
				tracks[lane] = &track{checker: audit.NewChecker(lane, run.Workload.Producers)}
			}
			c.consumers = append(c.consumers, localConsumer{in: newInbox(run, group, member, tracks)})
		}
	}
}

func (c *localClients) connect(ctx context.Context, driver Driver) error {
	connecting, ctx := errgroup.WithContext(ctx)
	connecting.SetLimit(maxConnecting)
	for i := range c.producers {
		connecting.Go(func() error {
			p := &c.producers[i]
			made, err := driver.NewProducer(ctx, c.run, p.id, p.out)
			if err != nil {
				return fmt.Errorf("create a producer: %w", err)
			}
			p.Producer = made
			return nil
		})
	}
	for i := range c.consumers {
		connecting.Go(func() error {
			in := c.consumers[i].in
			made, err := driver.NewConsumer(ctx, c.run, in.totals.Group, in.totals.Member, in)
			if err != nil {
				return fmt.Errorf("create a consumer: %w", err)
			}
			c.consumers[i].Consumer = made
			return nil
		})
	}
	return connecting.Wait()
}

func (c *localClients) abort(cause error) {
	c.failure.CompareAndSwap(nil, new(cause.Error()))
	c.stopSending()
}

func (c *localClients) failed() string {
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	return ""
}

// eachProducer runs work for every producer, each on its own goroutine.
func (c *localClients) eachProducer(work func(localProducer)) {
	c.sending.Add(int64(len(c.producers)))
	for _, producer := range c.producers {
		c.running.Go(func() {
			defer c.sending.Add(-1)
			work(producer)
		})
	}
}

func (c *localClients) Fill(_ context.Context, records int64) error {
	all := int64(c.run.Workload.Producers)
	c.eachProducer(func(p localProducer) { p.Fill(c.sendCtx, (records+all-1-int64(p.id))/all) })
	return nil
}

func (c *localClients) Lead() time.Duration { return 0 }

func (c *localClients) Start(_ context.Context, plan schedule.Schedule, produce bool) error {
	if !c.plan.Start.IsZero() || c.sending.Load() > 0 {
		return errors.New("the clients have started already")
	}
	c.plan = plan
	begun := make(chan struct{})
	for _, consumer := range c.consumers {
		c.running.Go(func() {
			<-begun
			consumer.Read(c.readCtx)
		})
	}
	if produce {
		c.eachProducer(func(p localProducer) {
			<-begun
			p.Send(c.sendCtx)
		})
	}
	c.running.Go(func() {
		defer close(begun)
		if err := c.plan.AwaitStart(c.readCtx); err != nil {
			c.abort(err)
		}
	})
	return nil
}

func (c *localClients) Sample(context.Context) (Sample, error) {
	// Sending is read first, so that if it is 0 the counts are final.
	sample := Sample{Sending: int(c.sending.Load()), Failure: c.failed()}
	for _, producer := range c.producers {
		succeeded, failed := producer.out.Outcomes()
		sample.Succeeded, sample.Failed = sample.Succeeded+succeeded, sample.Failed+failed
	}
	for _, consumer := range c.consumers {
		sample.Consumed += consumer.in.read.Load()
		sample.Redelivered += consumer.in.redelivered.Load()
	}
	process := Process{Host: c.host, Producers: len(c.producers), Consumers: len(c.consumers), CPU: machine.OwnCPU(), RSSBytes: ownRSS()}
	if busy, known := machine.BusyCPU(); known {
		process.Busy = &busy
	}
	sample.Processes = []Process{process}
	return sample, nil
}

func (c *localClients) Positions(context.Context) ([]int64, error) {
	positions := make([]int64, c.run.Lanes())
	for lane := range positions {
		positions[lane] = math.MaxInt64
		for _, tracks := range c.tracks {
			if track := tracks[lane]; track != nil {
				positions[lane] = min(positions[lane], track.position.Load())
			}
		}
	}
	return positions, nil
}

func (c *localClients) StopSending(context.Context) error {
	c.stopSending()
	return nil
}

func (c *localClients) Close(context.Context) (Totals, error) {
	c.stopSending()
	c.stopReading()
	var closing sync.WaitGroup
	for _, producer := range c.producers {
		if producer.Producer != nil {
			closing.Go(producer.Close)
		}
	}
	c.running.Wait()
	for _, consumer := range c.consumers {
		if consumer.Consumer != nil {
			closing.Go(consumer.Close)
		}
	}
	closing.Wait()

	totals := Totals{Failure: c.failed()}
	for _, producer := range c.producers {
		totals.Producers = append(totals.Producers, producer.out.Totals())
	}
	for _, consumer := range c.consumers {
		totals.Consumers = append(totals.Consumers, consumer.in.totals)
	}
	for group, tracks := range c.tracks {
		for lane, track := range tracks {
			if track != nil {
				totals.Lanes = append(totals.Lanes, LaneTotals{group, int32(lane), track.checker})
			}
		}
	}
	return totals, nil
}
