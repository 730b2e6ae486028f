package target

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/experiments/target/relay"
)

// links are the connections between a cluster's brokers. In the zero value they are direct.
type links struct {
	relay *relay.Process

	mutex   sync.Mutex
	state   relay.State
	stopped bool
}

var errDirect = errors.New("the brokers are connected directly: a cut or a delay must be asked for when they start")

func (l *links) start(spec Spec, nodes []NodeSpec) error {
	executable, err := findExecutable(spec.Executable)
	if err != nil {
		return err
	}
	config := relay.Config{Protocol: relay.Millrace}
	for _, node := range nodes {
		config.Routes = append(config.Routes, relay.Route{Broker: node.ID, Listen: node.Reach.Quorum, To: node.Listen.Quorum})
		if spec.Kind == Kafka {
			config.Protocol = relay.Kafka
			config.Routes = append(config.Routes, relay.Route{Broker: node.ID, Listen: node.Reach.Replication, To: node.Listen.Replication})
		}
	}
	if l.relay, err = relay.StartProcess(exec.Command(executable, "bench", "relay"), config); err != nil {
		return err
	}
	return l.setDelay(spec.Delay)
}

// change applies an edit of the state. Direct links take only one that changes nothing.
func (l *links) change(edit func(*relay.State)) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	next := relay.State{Isolated: slices.Clone(l.state.Isolated), Delay: l.state.Delay}
	if edit(&next); next.Delay == l.state.Delay && slices.Equal(next.Isolated, l.state.Isolated) {
		return nil
	}
	if l.relay == nil {
		return errDirect
	}
	err := l.relay.Set(next)
	if err == nil {
		l.state = next
	}
	return err
}

func (l *links) isolate(id int32) error {
	return l.change(func(s *relay.State) {
		if !slices.Contains(s.Isolated, id) {
			s.Isolated = append(s.Isolated, id)
		}
	})
}

func (l *links) heal() error { return l.change(func(s *relay.State) { s.Isolated = nil }) }

func (l *links) setDelay(roundTrip time.Duration) error {
	if err := validateDelay(roundTrip); err != nil {
		return err
	}
	return l.change(func(s *relay.State) { s.Delay = roundTrip })
}

func (l *links) describe() (relayed bool, delay time.Duration) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.relay != nil, l.state.Delay
}

// watch returns why the relay ended without being asked to, or else nil.
func (l *links) watch(ctx context.Context) error {
	if l.relay == nil {
		return nil
	}
	select {
	case <-ctx.Done():
		return nil
	case <-l.relay.Exited():
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.stopped {
		return nil
	}
	return fmt.Errorf("%s died: %w", l.relay.Name, l.relay.ExitReason())
}

func (l *links) stop() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.stopped = true; l.relay != nil {
		l.relay.Kill()
	}
}
