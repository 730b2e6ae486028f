package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/bench/payload"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/schedule"
	"github.com/millrace/millrace/bench/workload"
)

// maxLoadBytes has room for the largest payload file in base64, and for certificates and topic names.
const maxLoadBytes = payload.MaxFileBytes/3*4 + 32<<20

// The calls that run load are the methods of driver.Factory and driver.Clients.
// A session has one set of clients at a time.
var (
	OpenLoad = Call[LoadOrder, None]{"/load/open", maxLoadBytes}
	FillLoad = newCall[int64, None]("/load/fill")
	// StartLoad answers with how long the start was already past, or 0.
	StartLoad     = newCall[LoadStart, time.Duration]("/load/start")
	SampleLoad    = newCall[None, driver.Sample]("/load/sample")
	LoadPositions = newCall[None, []int64]("/load/positions")
	StopSending   = newCall[None, None]("/load/stop-sending")
	// CloseLoad answers with empty totals if no clients are open.
	CloseLoad = newCall[None, driver.Totals]("/load/close")
)

// LoadOrder is one host's share of a run. A payload file and certificates come as their contents.
type LoadOrder struct {
	Run     driver.Run         `json:"run"`
	Secrets []workload.Setting `json:"secrets"`
	Share   driver.Share       `json:"share"`
}

// LoadStart is a schedule that starts when the agent's clock reads At, whatever Plan.Start says.
type LoadStart struct {
	Plan    schedule.Schedule `json:"plan"`
	At      time.Duration     `json:"at"`
	Produce bool              `json:"produce"`
}

// load holds a session's clients.
type load struct {
	// mu is held for writing by the methods that driver.Clients takes one at a time.
	mu      sync.RWMutex
	clients driver.Clients // nil if none are open
}

var errNoLoad = errors.New("no load is open")

func (o LoadOrder) check() error {
	run, load := o.Run, o.Run.Workload
	if load == nil {
		return errors.New("the run has no workload")
	}
	load.Properties = append(load.Properties, o.Secrets...)
	// This comes first, because validating a workload reads the files that its properties name.
	if err := checkProperties(load.Properties); err != nil {
		return err
	}
	if err := load.Validate(); err != nil {
		return err
	}
	if len(run.Bootstrap) == 0 || len(run.Topics) != load.Topics || len(run.Groups) > max(load.Groups, 1) ||
		run.Members < 0 || run.Members > max(load.Consumers, 1) {
		return errors.New("the run's brokers, topics or consumers do not fit its workload")
	}
	return nil
}

func (s *session) openLoad(ctx context.Context, order LoadOrder) (None, error) {
	if err := order.check(); err != nil {
		return None{}, err
	}
	chosen, err := runner.DriverFor(order.Run.Workload)
	if err != nil {
		return None{}, err
	}
	s.load.mu.Lock()
	defer s.load.mu.Unlock()
	if s.load.clients != nil {
		return None{}, errors.New("the load of another run is still open")
	}
	clients, err := driver.Local{Driver: chosen, Share: &order.Share}.Open(ctx, order.Run)
	if err == nil {
		s.load.clients = clients
	}
	return None{}, err
}

// withClients calls do under one of load.mu's two locks.
func withClients[A any](l *load, lock sync.Locker, do func(driver.Clients) (A, error)) (answer A, err error) {
	lock.Lock()
	defer lock.Unlock()
	if l.clients == nil {
		return answer, errNoLoad
	}
	return do(l.clients)
}

func (s *session) fillLoad(ctx context.Context, records int64) (None, error) {
	return withClients(&s.load, &s.load.mu, func(c driver.Clients) (None, error) { return None{}, c.Fill(ctx, records) })
}

func (s *session) startLoad(ctx context.Context, start LoadStart) (time.Duration, error) {
	now := time.Now()
	plan, wait := start.Plan, start.At-s.clock(now)
	if plan.From < 0 || plan.To < plan.From || plan.Rate != 0 && (plan.Rate < workload.MinRate || plan.Rate > workload.MaxRate) {
		return 0, fmt.Errorf("no workload has a window from %v to %v at %v records a second", plan.From, plan.To, plan.Rate)
	}
	plan.Start = now.Add(wait)
	return withClients(&s.load, &s.load.mu, func(c driver.Clients) (time.Duration, error) {
		defer s.Log.Info("started load", "for", plan.To)
		return max(-wait, 0), c.Start(ctx, plan, start.Produce)
	})
}

func (s *session) sampleLoad(ctx context.Context, _ None) (driver.Sample, error) {
	return withClients(&s.load, s.load.mu.RLocker(), func(c driver.Clients) (driver.Sample, error) { return c.Sample(ctx) })
}

func (s *session) loadPositions(ctx context.Context, _ None) ([]int64, error) {
	return withClients(&s.load, s.load.mu.RLocker(), func(c driver.Clients) ([]int64, error) { return c.Positions(ctx) })
}

func (s *session) stopSending(ctx context.Context, _ None) (None, error) {
	return withClients(&s.load, &s.load.mu, func(c driver.Clients) (None, error) { return None{}, c.StopSending(ctx) })
}

func (s *session) closeLoad(ctx context.Context, _ None) (driver.Totals, error) {
	s.load.mu.Lock()
	defer s.load.mu.Unlock()
	clients := s.load.clients
	if s.load.clients = nil; clients == nil {
		return driver.Totals{}, nil
	}
	return clients.Close(context.WithoutCancel(ctx))
}
