package replication

import (
	"context"
	"fmt"
	"time"

	"github.com/millrace/millrace/bench/schedule"
)

const (
	// patience bounds each wait for a cluster. It outlasts several of Kafka's timeouts in a row.
	patience = time.Minute
	// pollInterval is the resolution of a time that is found by asking again.
	pollInterval = 20 * time.Millisecond
)

// await returns once check returns nil, or else with its last failure after patience.
func await(ctx context.Context, what string, check func(context.Context) error) error {
	if err := schedule.Poll(ctx, pollInterval, patience, check); err != nil {
		return fmt.Errorf("wait for %s: %w", what, err)
	}
	return nil
}

// inOrder does each step, until one fails.
func inOrder(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func microseconds(d time.Duration) float64 { return float64(d.Microseconds()) }
