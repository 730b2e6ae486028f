// Package driver is the seam between the runner and the clients of a run.
//
// A Driver speaks to brokers: it makes a Producer that reports to an Outbox,
// and a Consumer that reports to an Inbox. A Factory opens all the Clients of a
// run: Local in this process with a Driver, and an agent's on other hosts, by
// carrying a Run, a Sample and Totals as JSON to and from a Local there.
//
// Partitions are numbered through all topics as lanes: topic*Partitions+partition.
//
// It is internal to Millrace and not offered as API.
package driver

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/payload"
	"github.com/millrace/millrace/bench/schedule"
	"github.com/millrace/millrace/bench/workload"
)

const (
	// BacklogDue is the due time in the stamp of every record of a backlog.
	BacklogDue time.Duration = -1
	// CatchUpGrace is how long past the window a fixed-rate producer goes on
	// sending records that were due in it. The rest are reported as unsent.
	CatchUpGrace = 2 * time.Second

	never = time.Duration(math.MaxInt64)
)

// Run is what every producer and consumer of one run shares. Its topics exist and are ready.
type Run struct {
	Bootstrap []string
	Topics    []string
	Workload  *workload.Workload

	// These four, not the Workload's fields, say who takes part.
	Groups    []string // a name for each group of consumers
	Members   int      // consumers in each group
	Subscribe bool     // they join a consumer group of that name, and else read LanesOf
	ReadOnly  bool     // there are no producers: the log of an earlier run is read again

	// CatchUp, unless 0, stands for CatchUpGrace.
	CatchUp time.Duration `json:"-"`

	// Local sets the rest, for its Driver.
	Client  *clientprops.Config `json:"-"`
	Records *payload.Generator  `json:"-"`
	// Schedule is filled in just before Send and Read are called.
	Schedule *schedule.Schedule `json:"-"`
	// Abort fails the run. Any goroutine may call it.
	Abort func(cause error) `json:"-"`
}

// LastSend returns when a fixed-rate producer gives up on the records that are still due.
func (r *Run) LastSend() time.Duration { return r.Schedule.To + cmp.Or(r.CatchUp, CatchUpGrace) }

// Lanes returns the number of partitions in all topics.
func (r *Run) Lanes() int { return len(r.Topics) * r.Workload.Partitions }

// Place returns the topic and partition of a lane.
func (r *Run) Place(lane int32) (topic string, partition int32) {
	partitions := int32(r.Workload.Partitions)
	return r.Topics[lane/partitions], lane % partitions
}

// FirstLane returns the lane of a topic's partition 0, and false for a topic of no lane.
func (r *Run) FirstLane(topic string) (int32, bool) {
	index := slices.Index(r.Topics, topic)
	return int32(index * r.Workload.Partitions), index >= 0
}

// LanesOf returns the lanes that a member of a group reads under fixed assignment.
func (r *Run) LanesOf(member int) (lanes []int32) {
	for lane := member; lane < r.Lanes(); lane += r.Members {
		lanes = append(lanes, int32(lane))
	}
	return lanes
}

// Driver makes clients. Both methods may be called from several goroutines at
// once. They should connect, so that the run does not measure that, and their
// ctx bounds only the call.
type Driver interface {
	// NewProducer returns producer number id of Workload.Producers.
	NewProducer(ctx context.Context, run Run, id int, out *Outbox) (Producer, error)
	// NewConsumer returns a member of run.Groups[group]. It fetches nothing before
	// Read. One that subscribes begins to join its group, and does not wait for that.
	NewConsumer(ctx context.Context, run Run, group, member int, in *Inbox) (Consumer, error)
}

// Producer is one client with its own connections. It retries through a change
// of leader. Fill and Send stop offering records when ctx ends, and return only
// once every record that they offered has its outcome in the Outbox, and
// its transaction has ended or been abandoned.
type Producer interface {
	// Fill sends that many records flat out, all due at BacklogDue. It is called
	// at most once, before Send and before there is a Schedule.
	Fill(ctx context.Context, records int64)
	// Send is called at the Schedule's Start, and sends this producer's share:
	// at a fixed rate, the records id, id+Producers, and so on.
	Send(ctx context.Context)
	// Close fails the records that have no outcome yet, which frees Fill and
	// Send. It is called once, from another goroutine, after their ctx has ended.
	Close()
}

// Consumer is one client that reads from the start of the log.
type Consumer interface {
	// Read is called at the Schedule's Start, and consumes until ctx ends.
	Read(ctx context.Context)
	// Close is called once, when Read is not running. It leaves the group, but
	// waits at most a second or so for a broker.
	Close()
}

// Factory opens the clients of runs. A run may open a second, ReadOnly set after closing its first.
type Factory interface {
	// Open returns connected clients that do nothing yet. ctx bounds only the call.
	Open(ctx context.Context, run Run) (Clients, error)
}

// Clients are producers and consumers of one run. Sample and Positions may be
// called at the same time as any method; the others are called one at a time,
// in the order below. None waits for a broker to make progress.
type Clients interface {
	// Fill sets the producers writing a backlog of that many records over all of
	// the run's producers. It is done when Sample says that none is Sending.
	Fill(ctx context.Context, records int64) error
	// Lead is how far in the future a schedule must start for all to begin together.
	Lead() time.Duration
	// Start makes the consumers, and if produce is set the producers, begin at plan.Start.
	Start(ctx context.Context, plan schedule.Schedule, produce bool) error
	// Sample must be fresh, not from a cache: it times the window's edges.
	Sample(ctx context.Context) (Sample, error)
	// Positions returns, for each lane, the offset after the last that the
	// slowest group has read, or math.MaxInt64 if none of these clients reads it.
	Positions(ctx context.Context) ([]int64, error)
	// StopSending ends the schedule early. Records that were offered are still delivered.
	StopSending(ctx context.Context) error
	// Close stops every client, and returns what they measured. It is always
	// called, once, with a ctx that has not ended.
	Close(ctx context.Context) (Totals, error)
}
