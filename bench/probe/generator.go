package probe

import (
	"context"
	"fmt"
	"time"

	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/bench/nullsink"
	"github.com/millrace/millrace/bench/rawdriver"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/workload"
)

// longestWindow is the one after which a sample is not tried again.
const longestWindow = 2 * time.Second

// generatorSteps probe each driver at its defaults: one async producer, with large batches.
func (s *survey) generatorSteps() (steps []step) {
	sizes := []int{100, 1024}
	if s.Quick {
		sizes = sizes[:1]
	}
	for _, size := range sizes {
		for _, driver := range []string{workload.ClientDriver, workload.RawDriver} {
			load := workload.Default()
			load.Driver, load.RecordSize, load.Warmup, load.Duration = driver, size, s.window/2, s.window
			index := len(s.host.Generators)
			s.host.Generators = append(s.host.Generators, ceilings.Generator{Driver: driver, RecordSize: size})
			steps = append(steps, step{fmt.Sprintf("the %s driver at %d B", driver, size), func(ctx context.Context) error {
				rate, err := sampleGenerator(ctx, load)
				record(&s.host.Generators[index].Records, rate)
				return err
			}})
		}
	}
	return steps
}

// sampleGenerator returns the records a second that a null sink acknowledged.
func sampleGenerator(ctx context.Context, load workload.Workload) (float64, error) {
	chosen, err := runner.DriverFor(&load)
	if err != nil {
		return 0, err
	}
	sink, err := nullsink.Listen(anyLoopbackPort)
	if err != nil {
		return 0, err
	}
	defer sink.Close()
	// On a busy machine a short window can pass without an answer, which is an error.
	for ; ; load.Duration *= 4 {
		generated, err := rawdriver.MeasureDriver(ctx, chosen, sink.Address(), load)
		if err == nil || ctx.Err() != nil || load.Duration > longestWindow {
			return generated.RecordsPerSecond, err
		}
	}
}
