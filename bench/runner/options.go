package runner

import (
	"context"
	"time"

	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/bench/clientdriver"
	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/bench/rawdriver"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/workload"
)

// Defaults of Options.
const (
	DefaultPatience     = 10 * time.Second
	DefaultMaxDataBytes = 20e9
)

// Options say where a workload runs, and what may stop it.
type Options struct {
	Bootstrap []string
	Label     string // names the broker in the result
	Topic     string // must not exist; empty for a random name. Several topics get a number each.
	KeepTopic bool

	// MetricsURLs has the /metrics of every Millrace broker, or is empty.
	MetricsURLs []string
	// Processes are the brokers if the caller started them, or else nil.
	Processes Processes
	// Patience is how long the broker may make no progress before the run fails.
	Patience time.Duration
	// MaxDataBytes is the size of the stored topics at which the run fails.
	MaxDataBytes int64
	// Progress, if not nil, is called a few times a second, one call at a time.
	Progress func(Progress)

	// Factory makes the clients. If it is nil they run in this process, by Workload.Driver.
	Factory driver.Factory
	// Ceilings, if not nil, are stored in the result, which is judged against them.
	Ceilings *ceilings.Ceilings
	// Events happen in order of time. A run that has any outlives a dead or
	// cut-off broker, keeps its whole log, and is audited from a fresh read of it.
	Events []Event

	// catchUp lets tests that count records have all of them sent, however slow the machine.
	catchUp time.Duration
}

// Event is something that is done to the brokers during a run.
type Event struct {
	At   time.Duration // from the start of the measured window, and within it
	Name string
	// Do gets the id of the broker that leads lane 0, or that last did. The next
	// event waits for it to return. An error fails the run.
	Do func(ctx context.Context, leader int32) error
}

// Annotator is a Factory that knows the hosts of a run. Annotate is called
// once the clients are closed and the result is whole, but for its Limit. It
// may set Hosts and Latency.Clock, and withhold the end-to-end latency.
type Annotator interface{ Annotate(*result.Result) }

// Processes are brokers that the caller started. The methods are called from several goroutines.
type Processes interface {
	// Describe fills in what is known without a run: their kind, version, settings, file system and time to start.
	Describe(*result.Broker)
	// Usage returns what each has used so far, in order of broker id, or nil where the system does not tell.
	Usage() []Usage
	// DataBytes returns the size of all their data.
	DataBytes() int64
}

// Placed is Processes on other hosts.
type Placed interface {
	// BrokerHosts returns the label of each broker's host, in order of broker id.
	BrokerHosts() []string
}

// Usage is what a process has used since it started.
type Usage struct {
	CPU          time.Duration
	RSSBytes     int64
	PeakRSSBytes int64
	WrittenBytes int64 // sent or due to be sent to a disk; 0 where that is not counted
}

// Progress is the state of a run.
type Progress struct {
	Phase                    string
	Elapsed, Total           time.Duration
	ProduceRate, ConsumeRate float64 // records a second, lately
}

// DriverFor returns the driver that a valid workload names, or why that driver cannot run it.
func DriverFor(load *workload.Workload) (driver.Driver, error) {
	if load.Driver == workload.RawDriver {
		return rawdriver.Driver{}, rawdriver.Check(load)
	}
	return clientdriver.Driver{}, nil
}
