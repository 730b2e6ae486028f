package study

import (
	"context"
	"fmt"
	"time"

	"github.com/millrace/millrace/bench/manifest"
	"github.com/millrace/millrace/bench/runner"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/bench/yamlfile"
	"github.com/millrace/millrace/experiments/target"
)

// Action is what a fault does to a broker.
type Action string

// The actions.
const (
	Kill    Action = "kill"
	Restart Action = "restart"
	Pause   Action = "pause"
	Resume  Action = "resume"
	Isolate Action = "isolate"
	Heal    Action = "heal"
)

// undoes maps each remedy to its harm.
var undoes = map[Action]Action{Restart: Kill, Resume: Pause, Heal: Isolate}

// Whom a fault can name, beside a broker's id.
const (
	leader   = 0
	follower = -1
)

// Fault is one thing that is done during each run of a cell.
type Fault struct {
	At     time.Duration // from the start of the measured window
	Action Action
	Broker int // an id, leader or follower; a remedy goes to the broker that was harmed

	place yamlfile.Node
}

func readFault(n yamlfile.Node) (Fault, error) {
	fault, named := Fault{place: n}, false
	err := n.Decode(yamlfile.Fields{
		"at": yamlfile.Into(&fault.At, yamlfile.Node.Duration),
		"do": yamlfile.ChoiceInto(&fault.Action, Kill, Restart, Pause, Resume, Isolate, Heal),
		"broker": func(n yamlfile.Node) error {
			named = true
			if yamlfile.IntInto(&fault.Broker, 1, target.MaxBrokers)(n) == nil {
				return nil
			}
			word, err := yamlfile.Choice(n, "leader", "follower", "a broker's id")
			if word == "follower" {
				fault.Broker = follower
			}
			return err
		},
	}, "at", "do")
	if harm, remedy := undoes[fault.Action]; err == nil && remedy && named {
		err = n.Errorf("%s undoes the last %s, so it names no broker", fault.Action, harm)
	}
	return fault, err
}

func (d *draft) checkFaults(load *workload.Workload) error {
	if len(d.Faults) == 0 {
		return nil
	}
	switch {
	case len(d.Faults) > maxFaults:
		return d.refuse("it has more than %d faults", maxFaults)
	case load.FindRate || load.Backlog > 0:
		return d.refuse("faults cannot go with a search or a backlog")
	case load.Rate == 0 && d.rateFrom.IsZero():
		return d.refuse("a run with faults keeps its whole log for the audit, so it needs a fixed rate")
	}
	open := map[Action]int{}
	for i, fault := range d.Faults {
		harm, remedy := undoes[fault.Action]
		switch {
		case fault.At >= load.Duration:
			return fault.place.Errorf("cell %s: a fault at %v is not within its duration of %v", d.ID, fault.At, load.Duration)
		case i > 0 && fault.At < d.Faults[i-1].At:
			return fault.place.Errorf("faults must be in order of time")
		case fault.Broker > d.Brokers:
			return fault.place.Errorf("cell %s has no broker %d", d.ID, fault.Broker)
		case fault.Broker == follower && (d.Brokers != load.Replicas || d.Brokers < 2):
			return fault.place.Errorf("cell %s: a follower can be named only where each of several brokers has a replica", d.ID)
		case remedy && open[harm] == 0:
			return fault.place.Errorf("%s needs an earlier %s", fault.Action, harm)
		case remedy:
			open[harm]--
		default:
			open[fault.Action]++
		}
	}
	// A report's "leader killed" must not be said of anything else.
	if d.Fault = manifest.Fault(d.Faults[0].Action); d.Faults[0].Broker != leader {
		d.Fault = manifest.Fault(d.Faults[0].name())
	}
	return nil
}

func (f Fault) name() string {
	switch _, remedy := undoes[f.Action]; {
	case remedy:
		return string(f.Action)
	case f.Broker == leader:
		return string(f.Action) + " the leader"
	case f.Broker == follower:
		return string(f.Action) + " a follower"
	}
	return fmt.Sprintf("%s broker %d", f.Action, f.Broker)
}

// events returns the cell's faults for one run, which does them one at a time.
func (c *Cell) events(running target.Running) (events []runner.Event) {
	harmed := map[Action][]int32{}
	for _, fault := range c.Faults {
		events = append(events, runner.Event{At: fault.At, Name: fault.name(), Do: func(ctx context.Context, leading int32) error {
			id := int32(fault.Broker)
			switch harm, remedy := undoes[fault.Action]; {
			case remedy:
				last := len(harmed[harm]) - 1
				id, harmed[harm] = harmed[harm][last], harmed[harm][:last]
			case id == leader:
				id = leading
			case id == follower:
				id = leading%int32(c.Brokers) + 1
			}
			harmed[fault.Action] = append(harmed[fault.Action], id)
			return fault.Action.do(ctx, running, id)
		}})
	}
	return events
}

func (a Action) do(ctx context.Context, running target.Running, id int32) error {
	switch a {
	case Kill:
		return running.Kill(id)
	case Restart:
		return running.Restart(ctx, id)
	case Pause:
		return running.Pause(id)
	case Resume:
		return running.Resume(id)
	case Isolate:
		return running.Isolate(id)
	}
	return running.Heal()
}
