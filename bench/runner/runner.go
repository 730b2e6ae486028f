// Package runner measures one run of a workload against any broker that
// speaks Kafka's protocol, over the network.
//
// It is internal to Millrace and not offered as API.
package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/bench/clientdriver"
	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/schedule"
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
	Topic     string // must not exist; empty for a random name
	KeepTopic bool

	// MetricsURLs has the /metrics of every Millrace broker, or is empty.
	MetricsURLs []string
	// Processes are the brokers if the caller started them, or else nil.
	Processes Processes
	// Patience is how long the broker may make no progress before the run fails.
	Patience time.Duration
	// MaxDataBytes is the size of the stored topic at which the run fails.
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

// Processes are brokers on this machine. The methods are called from several goroutines.
type Processes interface {
	// Describe fills in what is known without a run: their kind, version, settings, file system and time to start.
	Describe(*result.Broker)
	// Usage returns what each has used so far, in order of broker id, or nil where the system does not tell.
	Usage() []Usage
	// DataBytes returns the size of all their data.
	DataBytes() int64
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

// run is the state of one call of Run.
type run struct {
	Options
	load     *workload.Workload
	client   clientprops.Config
	plan     schedule.Schedule
	topic    *topic
	abort    context.CancelCauseFunc
	observed observations

	producers []*clientdriver.Producer
	consumers []*clientdriver.Consumer
}

// Run creates a topic, runs the workload on it, audits it and deletes it.
//
// A run that could not start returns only an error. One that failed later, or
// whose ctx ended, returns what it had measured beside the error. Faults that
// the audit finds are in the result, and are not an error.
func Run(ctx context.Context, load workload.Workload, options Options) (*result.Result, error) {
	if err := load.Validate(); err != nil {
		return nil, err
	}
	r := &run{Options: options, load: &load}
	r.client, _ = load.Client() // Validate has checked it.
	if r.Patience == 0 {
		r.Patience = DefaultPatience
	}
	if r.MaxDataBytes == 0 {
		r.MaxDataBytes = DefaultMaxDataBytes
	}
	ctx, r.abort = context.WithCancelCause(ctx)
	defer r.abort(nil)

	var err error
	if r.topic, err = connect(ctx, r); err != nil {
		return nil, err
	}
	defer r.topic.close()
	if err := r.prepare(ctx); err != nil {
		r.closeProducers()
		return nil, errors.Join(err, r.deleteTopic(ctx))
	}

	r.drive(ctx)
	failure := context.Cause(ctx)
	measured := r.assemble(failure)
	if err := r.deleteTopic(ctx); err != nil {
		failure = errors.Join(failure, err)
	}
	return measured, failure
}

// prepare does all that precedes the first record.
func (r *run) prepare(ctx context.Context) error {
	if _, err := scrapeAll(ctx, r.MetricsURLs); err != nil {
		return err
	}
	if err := r.topic.create(ctx, r.load); err != nil {
		return err
	}
	shared := clientdriver.Run{
		Bootstrap: r.Bootstrap, Topic: r.topic.name, Workload: r.load, Client: &r.client, Schedule: &r.plan, Abort: r.abort,
	}
	for id := range r.load.Producers {
		producer, err := clientdriver.NewProducer(shared, id)
		if err != nil {
			return fmt.Errorf("create a producer: %w", err)
		}
		r.producers = append(r.producers, producer)
	}
	readers := max(r.load.Consumers, 1) // The audit needs one.
	for id := range readers {
		r.consumers = append(r.consumers, clientdriver.NewConsumer(shared, id, readers))
	}
	return nil
}

// drive runs the schedule and the audit. When it returns, all that it started
// has stopped. A failure is reported through r.abort.
func (r *run) drive(ctx context.Context) {
	r.observed.before = r.readBroker(ctx)
	r.plan = schedule.Schedule{Start: time.Now(), From: r.load.Warmup, To: r.load.Warmup + r.load.Duration, Rate: r.load.Rate}

	var reading, sending, watching sync.WaitGroup
	readCtx, stopReading := context.WithCancel(ctx)
	startReading := func() {
		for _, consumer := range r.consumers {
			reading.Go(func() { consumer.Read(readCtx) })
		}
	}
	if r.load.Consumers > 0 {
		startReading()
	}
	for _, producer := range r.producers {
		sending.Go(func() { producer.Send(ctx) })
	}
	watching.Go(func() { r.watchClients(ctx) })
	watching.Go(func() { r.watchTopic(ctx) })
	watching.Go(func() { r.watchFollowers(ctx) })
	watching.Wait()
	r.observed.stoppedAt = min(r.plan.Now(), r.plan.To)

	sent := make(chan struct{})
	go func() {
		sending.Wait()
		close(sent)
	}()
	r.awaitOutcomes(ctx, sent)
	r.awaitStored(ctx)
	r.closeProducers()
	<-sent

	if r.load.Consumers == 0 {
		startReading()
	}
	r.awaitRead(ctx)
	stopReading()
	reading.Wait()
	r.observed.after = r.readBroker(ctx)
}

func (r *run) closeProducers() {
	for _, producer := range r.producers {
		producer.Close()
	}
}

func (r *run) deleteTopic(ctx context.Context) error {
	if r.KeepTopic {
		return nil
	}
	return r.topic.delete(context.WithoutCancel(ctx))
}

// basis says what counts as produced. Without answers, or with nobody
// listening for them, only the broker's log can tell.
func (r *run) basis() result.Basis {
	if r.client.Acks == clientprops.AcksNone || r.client.ProducerType == clientprops.FireAndForget {
		return result.Stored
	}
	return result.Acknowledged
}

func (r *run) outcomes() (succeeded, failed int64) {
	for _, producer := range r.producers {
		s, f := producer.Outcomes()
		succeeded, failed = succeeded+s, failed+f
	}
	return succeeded, failed
}

func (r *run) consumed() (total int64) {
	for _, consumer := range r.consumers {
		total += consumer.Count()
	}
	return total
}

func (r *run) report(progress Progress) {
	if r.Progress != nil {
		progress.Elapsed, progress.Total = min(r.plan.Now(), r.plan.To), r.plan.To
		r.Progress(progress)
	}
}
