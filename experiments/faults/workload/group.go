package workload

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/millrace/millrace/experiments/faults/history"
)

// startGroup runs the members until ctx ends. All but the first are restless.
func (w *Workload) startGroup(ctx context.Context) error {
	// Later versions batch groups and name topics by id, which changes the requests' shape.
	versions := kversion.V2_8_0()
	if w.config.ConsumerProtocol {
		versions.SetMaxKeyVersion(kmsg.ConsumerGroupHeartbeat.Int16(), 1)
		versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 9)
	}
	for partition := range history.Partition(Members) {
		client, err := w.newClient(kgo.MaxVersions(versions), kgo.RequestTimeoutOverhead(answerTime))
		if err != nil {
			return err
		}
		m := &member{
			coordinator: coordinator{client: client, recorder: w.config.Recorder, partition: partition},
			rng:         rand.New(rand.NewPCG(w.config.Seed, uint64(len(producers))+uint64(partition))),
			restless:    partition > 0 && !w.config.SteadyGroup,
		}
		if m.protocol = (classic{m}); w.config.ConsumerProtocol {
			m.protocol = &heartbeats{member: m, since: map[history.Partition]time.Duration{}}
		}
		w.members = append(w.members, m)
		w.consuming.Go(func() { m.run(ctx) })
	}
	return nil
}

// FetchOffsets records the final committed offsets. It must follow Finish.
func (w *Workload) FetchOffsets(ctx context.Context) error {
	for _, m := range w.members {
		m.forget()
		if err := m.find(ctx); err != nil {
			return err
		}
		if err := m.fetch(ctx, true); err != nil {
			return err
		}
	}
	return nil
}
