package testbed

import (
	"fmt"
	"sync/atomic"

	"github.com/millrace/millrace/experiments/faults/history"
	"github.com/millrace/millrace/experiments/faults/machine"
)

// Node is a broker and its machine. One goroutine at a time may act on it. If
// the machine's process dies, its methods record that and abort the run.
type Node struct {
	ID      history.Broker
	cluster *Cluster
	machine *machine.Machine
	log     log

	removed, dead atomic.Bool
	// running is set from Boot until the harness ends the broker.
	running bool
	// excused is set once this life's disk has returned errors or has hung under
	// Pebble, after which the broker may stop by itself.
	excused bool
}

func (n *Node) check(err error) {
	if err != nil && !n.dead.Swap(true) {
		n.cluster.recorder.Crashf("the process of broker %d died or hung (%v): see its log", n.ID, err)
		n.cluster.abort(fmt.Errorf("broker %d is gone", n.ID))
	}
}

// Boot starts the broker on its disk as it is, and does not wait for it to serve.
func (n *Node) Boot() {
	listeners, err := n.machine.Boot(n.cluster.boot(n.ID))
	n.check(err)
	n.cluster.Network.Attach(n.ID, listeners)
	n.running, n.excused = true, false
}

// Kill ends the broker as SIGKILL would.
func (n *Node) Kill() {
	n.status()
	n.cluster.Network.Kill(n.ID)
	n.Crash(machine.Crash{Leaves: machine.Everything})
}

// Crash ends a broker that the network has already killed or darkened.
func (n *Node) Crash(crash machine.Crash) {
	n.running = false
	n.check(n.machine.Crash(crash))
}

// Shutdown closes the broker in good order.
func (n *Node) Shutdown() {
	status, err := n.machine.Shutdown()
	n.check(err)
	if n.running = false; status.Error != "" && !n.excused {
		n.cluster.recorder.Crashf("broker %d shut down with an error: %s", n.ID, status.Error)
	}
	n.cluster.Network.Kill(n.ID)
}

// Pause stops the broker's process until resume is called.
func (n *Node) Pause() (resume func()) {
	n.check(n.machine.Pause())
	return func() { n.check(n.machine.Resume()) }
}

// SetFlushes is machine.Machine's.
func (n *Node) SetFlushes(flushes machine.Flushes) (affected int) {
	n.excused = n.excused || flushes.Mode == machine.Failing || flushes.Mode == machine.Hanging && !flushes.SegmentsOnly
	affected, err := n.machine.SetFlushes(flushes)
	n.check(err)
	return affected
}

// SetRoom is machine.Machine's.
func (n *Node) SetRoom(bytes int64) {
	n.excused = true
	n.check(n.machine.SetRoom(bytes))
}

// Extents is machine.Machine's.
func (n *Node) Extents() []machine.Extent {
	extents, err := n.machine.Extents()
	n.check(err)
	return extents
}

// FlipBit is machine.Machine's.
func (n *Node) FlipBit(flip machine.Flip) bool {
	flipped, err := n.machine.FlipBit(flip)
	n.check(err)
	return flipped
}

// status records a broker that has stopped by itself.
func (n *Node) status() machine.Phase {
	status, err := n.machine.Status()
	n.check(err)
	if status.Phase == machine.Stopped && n.running {
		if n.running = false; n.excused {
			n.cluster.recorder.Notef("broker %d has stopped: %s", n.ID, status.Error)
		} else {
			n.cluster.recorder.Crashf("broker %d stopped, though its disk works: %s", n.ID, status.Error)
			n.cluster.abort(fmt.Errorf("broker %d is gone", n.ID))
		}
	}
	return status.Phase
}

// Tend restarts a broker that its disk has stopped, as a supervisor would, and
// tells whether the broker serves.
func (n *Node) Tend() bool {
	phase := n.status()
	if phase == machine.Stopped && n.excused {
		n.Kill()
		n.Boot()
	}
	return phase == machine.Serving
}
