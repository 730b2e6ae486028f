package probe

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

const (
	anyLoopbackPort = "127.0.0.1:0"
	// maxTimings ends a sample of very quick operations early, to bound its memory.
	maxTimings = 1 << 17
)

// errEnough is how an operation declines to run, and ends its sample.
var errEnough = errors.New("the sample is complete")

// timeEach repeats an operation for a while, and at least once, and returns the
// microseconds that each took.
func timeEach(ctx context.Context, window time.Duration, operation func() error) (micros []float64, err error) {
	for began := time.Now(); len(micros) == 0 || time.Since(began) < window && len(micros) < maxTimings; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		before := time.Now()
		if err := operation(); errors.Is(err, errEnough) {
			break
		} else if err != nil {
			return nil, err
		}
		micros = append(micros, float64(time.Since(before))/float64(time.Microsecond))
	}
	return micros, nil
}

// noise returns bytes that no disk or tunnel can compress.
func noise(size int) []byte {
	block := make([]byte, size)
	fillWithNoise(block)
	return block
}

func fillWithNoise(block []byte) {
	_, _ = rand.NewChaCha8([32]byte{}).Read(block) // It never fails.
}
