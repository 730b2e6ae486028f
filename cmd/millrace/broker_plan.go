package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/placement"
)

// movePlan is what `broker rebalance` or `broker remove` does. Its JSON form is their output.
type movePlan struct {
	DryRun bool `json:"dry_run"`
	// Remove is the broker to take out of the cluster afterwards, if any.
	Remove *ident.Broker `json:"remove"`
	// Moves includes those that were under way already.
	Moves   []plannedMove `json:"moves"`
	Brokers []plannedLoad `json:"brokers"`
}

// plannedMove gives a partition other replicas, or another preferred leader, which is the first.
type plannedMove struct {
	partitionName
	From placement.Replicas `json:"from"`
	To   placement.Replicas `json:"to"`
}

type plannedLoad struct {
	ID     ident.Broker `json:"id"`
	Before brokerLoad   `json:"before"`
	After  brokerLoad   `json:"after"`
}

type brokerLoad struct {
	Replicas         int `json:"replicas"`
	PreferredLeaders int `json:"preferred_leaders"`
}

func (l *brokerLoad) count(id ident.Broker, replicas placement.Replicas) {
	if place := slices.Index(replicas, id); place >= 0 {
		if l.Replicas++; place == 0 {
			l.PreferredLeaders++
		}
	}
}

// Plans start from where the moves under way will end, so a command that is run
// again arrives at the plan that it was interrupted in.

func planRebalance(view *clusterView) (*movePlan, error) {
	var brokers []placement.Broker
	for _, broker := range view.Brokers {
		if !broker.Up {
			return nil, fmt.Errorf("cannot rebalance while broker %d is down: start it, or run: millrace broker remove %[1]d", broker.ID)
		}
		brokers = append(brokers, placement.Broker{ID: broker.ID, Rack: broker.Rack})
	}
	var current []placement.Replicas
	for _, p := range view.partitions {
		current = append(current, p.after)
	}
	planned, err := placement.Rebalance(brokers, current)
	if err != nil {
		return nil, fmt.Errorf("cannot rebalance: %w", err)
	}
	return newMovePlan(view, planned), nil
}

func planRemoval(view *clusterView, id ident.Broker) (*movePlan, error) {
	if view.broker(id) == nil {
		return nil, fmt.Errorf("the cluster has no broker %d", id)
	}
	planned, err := evacuate(view, id)
	if err != nil {
		return nil, fmt.Errorf("cannot remove broker %d: %w", id, err)
	}
	plan := newMovePlan(view, planned)
	plan.Remove = &id
	return plan, nil
}

// evacuate returns the replicas of every partition once none is on a broker.
func evacuate(view *clusterView, id ident.Broker) ([]placement.Replicas, error) {
	var heirs []placement.Broker
	for _, broker := range view.Brokers {
		if broker.Up && broker.ID != id {
			heirs = append(heirs, placement.Broker{ID: broker.ID, Rack: broker.Rack})
		}
	}
	if len(heirs) == 0 {
		return nil, errors.New("no other broker is running")
	}
	planned := make([]placement.Replicas, len(view.partitions))
	var movable []placement.Replicas
	var places []int
	for i, p := range view.partitions {
		planned[i] = p.after
		if slices.Contains(p.before, id) || slices.Contains(p.after, id) {
			if err := checkMovable(view, p, len(heirs)); err != nil {
				return nil, err
			}
		}
		// A partition that only has a replica on another stopped broker waits for that one.
		if slices.Contains(p.after, id) || len(view.down(p.after)) == 0 {
			movable, places = append(movable, p.after), append(places, i)
		}
	}
	moved, err := placement.Evacuate(heirs, movable)
	for i, replicas := range moved {
		planned[places[i]] = replicas
	}
	return planned, err
}

func checkMovable(view *clusterView, p partitionView, heirs int) error {
	switch down := view.down(p.before); {
	case len(down) == len(p.before):
		return fmt.Errorf("partition %s has no replica running: start broker %d again, or delete the topic", p, down[0])
	case 2*len(down) >= len(p.before):
		return fmt.Errorf("partition %s has %d of its %d replicas running, and moves only with a majority: start broker %d again, or delete the topic",
			p, len(p.before)-len(down), len(p.before), down[0])
	case len(p.after) > heirs:
		return fmt.Errorf("topic %s has %d replicas, and only %s would be left running: start another broker first",
			p.Topic, len(p.after), units.Plural(heirs, "broker"))
	}
	return nil
}

// newMovePlan takes the planned replicas of each of the view's partitions.
func newMovePlan(view *clusterView, planned []placement.Replicas) *movePlan {
	plan := &movePlan{Moves: []plannedMove{}}
	for i, p := range view.partitions {
		if p.moving || !slices.Equal(p.after, planned[i]) {
			plan.Moves = append(plan.Moves, plannedMove{p.partitionName, p.before, planned[i]})
		}
	}
	for _, broker := range view.Brokers {
		load := plannedLoad{ID: broker.ID}
		for i, p := range view.partitions {
			load.Before.count(broker.ID, p.before)
			load.After.count(broker.ID, planned[i])
		}
		plan.Brokers = append(plan.Brokers, load)
	}
	return plan
}

func (p *movePlan) text() string {
	if len(p.Moves) == 0 {
		return "No replica needs to move.\n"
	}
	list := func(replicas placement.Replicas) string {
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(replicas), "[]"), " ", ",")
	}
	moves := report.Table{Header: []string{"Partition", "From", "To"}, TextColumns: 3}
	for _, move := range p.Moves {
		moves.Rows = append(moves.Rows, []string{move.String(), list(move.From), list(move.To)})
	}
	loads := report.Table{Header: []string{"Broker", "Replicas", "Preferred leaders"}, TextColumns: 1}
	for _, b := range p.Brokers {
		loads.Rows = append(loads.Rows, []string{
			fmt.Sprint(b.ID), fmt.Sprintf("%d -> %d", b.Before.Replicas, b.After.Replicas), fmt.Sprintf("%d -> %d", b.Before.PreferredLeaders, b.After.PreferredLeaders),
		})
	}
	return fmt.Sprintf("%s\n%s\n", moves, loads)
}

// outcome is the last line of a command that succeeded.
func (p *movePlan) outcome() string {
	switch {
	case p.DryRun:
		return "This was a dry run: nothing was changed."
	case p.Remove != nil:
		return fmt.Sprintf("Broker %d is removed.", *p.Remove)
	}
	return "The cluster is balanced."
}
