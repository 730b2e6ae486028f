package driver

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/millrace/millrace/bench/schedule"
)

// Join returns the clients of several shares of one run as one. Each call goes
// to all of them at once. There must be at least one.
func Join(shares ...Clients) Clients { return joined(shares) }

type joined []Clients

// gather returns every share's answer, in order.
func gather[Answer any](shares joined, ask func(Clients) (Answer, error)) ([]Answer, error) {
	answers, failures := make([]Answer, len(shares)), make([]error, len(shares))
	var asking sync.WaitGroup
	for i, share := range shares {
		asking.Go(func() { answers[i], failures[i] = ask(share) })
	}
	asking.Wait()
	return answers, errors.Join(failures...)
}

func (j joined) tell(do func(Clients) error) error {
	_, err := gather(j, func(c Clients) (struct{}, error) { return struct{}{}, do(c) })
	return err
}

func (j joined) Fill(ctx context.Context, records int64) error {
	return j.tell(func(c Clients) error { return c.Fill(ctx, records) })
}

func (j joined) Lead() (longest time.Duration) {
	for _, share := range j {
		longest = max(longest, share.Lead())
	}
	return longest
}

func (j joined) Start(ctx context.Context, plan schedule.Schedule, produce bool) error {
	return j.tell(func(c Clients) error { return c.Start(ctx, plan, produce) })
}

func (j joined) Sample(ctx context.Context) (all Sample, err error) {
	samples, err := gather(j, func(c Clients) (Sample, error) { return c.Sample(ctx) })
	for _, sample := range samples {
		all.Add(sample)
	}
	return all, err
}

func (j joined) Positions(ctx context.Context) ([]int64, error) {
	each, err := gather(j, func(c Clients) ([]int64, error) { return c.Positions(ctx) })
	if err != nil {
		return nil, err
	}
	slowest := each[0]
	for _, positions := range each[1:] {
		if len(positions) != len(slowest) {
			return nil, fmt.Errorf("some clients know %d partitions, and others %d", len(positions), len(slowest))
		}
		for lane, position := range positions {
			slowest[lane] = min(slowest[lane], position)
		}
	}
	return slowest, nil
}

func (j joined) StopSending(ctx context.Context) error {
	return j.tell(func(c Clients) error { return c.StopSending(ctx) })
}

func (j joined) Close(ctx context.Context) (all Totals, err error) {
	each, err := gather(j, func(c Clients) (Totals, error) { return c.Close(ctx) })
	for _, totals := range each {
		all.Add(totals)
	}
	return all, err
}
