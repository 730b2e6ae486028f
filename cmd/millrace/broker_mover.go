package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/core/ident"
)

const (
	// brokerTimeoutMillis makes a broker give its own reason before writeTimeout passes.
	brokerTimeoutMillis = int32((writeTimeout - 2*time.Second) / time.Millisecond)
	// Progress is written when it changes, but no more often than the first and no less than the second.
	minProgressInterval, maxProgressInterval = time.Second, 10 * time.Second
)

// mover carries out a plan. The cluster holds all the state, so every step can be repeated.
type mover struct {
	admin    *adminClient
	plan     *movePlan
	progress io.Writer
}

func (m mover) run(ctx context.Context) error {
	for _, step := range []func(context.Context) error{m.start, m.await, m.elect, m.unregister} {
		if err := step(ctx); err != nil {
			if ctx.Err() != nil {
				return errors.New("interrupted; moves that were started go on, and the same command finishes the job")
			}
			return err
		}
	}
	return nil
}

// say drops errors, since the moves do not fail for want of their progress.
func (m mover) say(format string, args ...any) { _, _ = fmt.Fprintf(m.progress, format+"\n", args...) }

func (m mover) start(ctx context.Context) error {
	if len(m.plan.Moves) == 0 {
		return nil
	}
	request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	request.TimeoutMillis = brokerTimeoutMillis
	for i, move := range m.plan.Moves {
		if i == 0 || move.Topic != m.plan.Moves[i-1].Topic {
			request.Topics = append(request.Topics, kmsg.AlterPartitionAssignmentsRequestTopic{Topic: move.Topic})
		}
		asked := kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: move.Partition}
		for _, broker := range move.To {
			asked.Replicas = append(asked.Replicas, int32(broker))
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, asked)
	}
	err := m.admin.insist(ctx, writeTimeout, func(ctx context.Context, broker kmsg.Requestor) error {
		response, err := request.RequestWith(ctx, broker)
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				// A topic that was deleted meanwhile needs no move.
				if err := refusalOf(p.ErrorCode, p.ErrorMessage); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
					return fmt.Errorf("partition %s: %w", partitionName{topic.Topic, p.Partition}, err)
				}
			}
		}
		return refusalOf(response.ErrorCode, response.ErrorMessage)
	})
	if err != nil {
		return fmt.Errorf("cannot start the moves: %w", err)
	}
	return nil
}

// await has no time limit, since a copy takes as long as its data needs. It
// gives up only on an obstacle that lasts.
func (m mover) await(ctx context.Context) error {
	total, shown := len(m.plan.Moves), -1
	began, unhindered, said := time.Now(), time.Now(), time.Time{}
	for total > 0 {
		view, err := m.admin.view(ctx)
		if err != nil {
			return fmt.Errorf("lost touch with the cluster, where the moves go on: %w", err)
		}
		left, obstacle := m.plan.remaining(view)
		if quiet := time.Since(said); left == 0 || left != shown && quiet > minProgressInterval || quiet > maxProgressInterval {
			m.say("moved %d of %s in %.0f s", total-left, units.Plural(total, "partition"), time.Since(began).Seconds())
			shown, said = left, time.Now()
		}
		switch {
		case left == 0:
			return nil
		case obstacle == nil:
			unhindered = time.Now()
		case time.Since(unhindered) > adminPatience:
			return fmt.Errorf("the moves are stuck: %w; run the command again once that is put right", obstacle)
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
	return nil
}

// remaining counts the moves that are not done, and names one thing that holds any up.
func (p *movePlan) remaining(view *clusterView) (left int, obstacle error) {
	planned := make(map[partitionName]plannedMove, len(p.Moves))
	for _, move := range p.Moves {
		planned[move.partitionName] = move
	}
	for _, now := range view.partitions {
		move, ours := planned[now.partitionName]
		if !ours || !now.moving && slices.Equal(now.after, move.To) {
			continue
		}
		left++
		switch down := view.down(move.To); {
		case obstacle != nil:
		case !slices.Equal(now.after, move.To):
			obstacle = fmt.Errorf("the move of partition %s was cancelled or replaced", now)
		case len(down) > 0:
			obstacle = fmt.Errorf("partition %s is waiting for broker %d, which is down", now, down[0])
		case now.leader == ident.NoBroker:
			obstacle = fmt.Errorf("partition %s has no leader", now)
		}
	}
	return left, obstacle
}

// elect hands partitions to their preferred leaders. One that stays with another
// replica is served all the same, so that is only reported.
func (m mover) elect(ctx context.Context) error {
	for began, asked := time.Now(), false; ; asked = true {
		view, err := m.admin.view(ctx)
		if err != nil {
			return fmt.Errorf("cannot elect leaders: %w", err)
		}
		request, misled := preferredElection(view)
		switch {
		case misled == 0:
			return nil
		case time.Since(began) > adminPatience:
			m.say("the preferred leaders of %s cannot take over yet", units.Plural(misled, "partition"))
			return nil
		case !asked:
			m.say("electing the preferred leaders of %s", units.Plural(misled, "partition"))
		}
		// The next view shows what came of it.
		_ = m.admin.try(ctx, writeTimeout, func(ctx context.Context, broker kmsg.Requestor) error {
			_, err := request.RequestWith(ctx, broker)
			return err
		})
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

func preferredElection(view *clusterView) (request *kmsg.ElectLeadersRequest, partitions int) {
	request = kmsg.NewPtrElectLeadersRequest()
	request.TimeoutMillis = brokerTimeoutMillis
	for _, p := range view.partitions {
		if p.leader == p.after[0] || !view.up(p.after[0]) || 2*len(view.down(p.after)) >= len(p.after) {
			continue
		}
		if partitions++; partitions == 1 || request.Topics[len(request.Topics)-1].Topic != p.Topic {
			request.Topics = append(request.Topics, kmsg.ElectLeadersRequestTopic{Topic: p.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, p.Partition)
	}
	return request, partitions
}

func (m mover) unregister(ctx context.Context) error {
	if m.plan.Remove == nil {
		return nil
	}
	id := *m.plan.Remove
	view, err := m.admin.view(ctx)
	if err != nil {
		return fmt.Errorf("cannot remove broker %d: %w", id, err)
	}
	// Another broker answers only once the vote has been passed on.
	m.admin.avoid(cmp.Or(view.broker(id), &brokerView{}).Address)
	request := kmsg.NewPtrUnregisterBrokerRequest()
	request.BrokerID = int32(id)
	err = m.admin.insist(ctx, writeTimeout, func(ctx context.Context, broker kmsg.Requestor) error {
		response, err := request.RequestWith(ctx, broker)
		if err != nil {
			return err
		}
		return refusalOf(response.ErrorCode, response.ErrorMessage)
	})
	// It is not registered if an earlier attempt succeeded and its answer was lost.
	if err != nil && !errors.Is(err, kerr.BrokerIDNotRegistered) {
		return fmt.Errorf("cannot remove broker %d: %w", id, err)
	}
	return nil
}
