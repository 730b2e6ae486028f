// Package runner measures one run of a workload against any broker that
// speaks Kafka's protocol, over the network.
//
// It is internal to Millrace and not offered as API.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/schedule"
	"github.com/millrace/millrace/bench/workload"
)

// closeTimeout is how long clients on other hosts have to hand in their totals.
const closeTimeout = time.Minute

// run is the state of one call of Run.
type run struct {
	Options
	load     *workload.Workload
	client   clientprops.Config
	web      *http.Client // reads metrics
	plan     schedule.Schedule
	topics   *topics
	abort    context.CancelCauseFunc
	observed observations

	shared    driver.Run
	clients   driver.Clients
	reporting sync.Mutex // held in Progress
}

// Run creates the topics, runs the workload on them, audits them and deletes them.
//
// A run that could not start returns only an error. One that failed later, or
// whose ctx ended, returns what it had measured beside the error. Faults that
// the audit finds are in the result, and are not an error.
func Run(ctx context.Context, load workload.Workload, options Options) (*result.Result, error) {
	r, err := newRun(load, options)
	if err != nil {
		return nil, err
	}
	if r.web, err = r.client.Security.HTTPClient(); err != nil {
		return nil, err
	}
	ctx, r.abort = context.WithCancelCause(ctx)
	defer r.abort(nil)

	if r.topics, err = connect(ctx, r); err != nil {
		return nil, err
	}
	defer r.topics.close()
	if err := r.prepare(ctx); err != nil {
		return nil, errors.Join(err, r.cleanUp(ctx))
	}

	r.drive(ctx)
	failure := context.Cause(ctx)
	measured := r.assemble(failure)
	if err := r.cleanUp(ctx); err != nil {
		failure = errors.Join(failure, err)
	}
	return measured, failure
}

func newRun(load workload.Workload, options Options) (*run, error) {
	if err := load.Validate(); err != nil {
		return nil, err
	}
	if load.FindRate {
		return nil, errors.New("the workload asks for a search for the highest rate, which is more than one run")
	}
	r := &run{Options: options, load: &load}
	r.client, _ = load.Client() // Validate has checked it.
	r.Patience, r.MaxDataBytes = cmp.Or(r.Patience, DefaultPatience), cmp.Or(r.MaxDataBytes, DefaultMaxDataBytes)
	if r.Factory == nil {
		chosen, err := DriverFor(&load)
		if err != nil {
			return nil, err
		}
		r.Factory = driver.Local{Driver: chosen}
	}
	return r, r.admitEvents()
}

// prepare does all that precedes the first record. If it fails, no clients are open.
func (r *run) prepare(ctx context.Context) (err error) {
	if _, err := r.scrapeAll(ctx); err != nil {
		return err
	}
	if r.Processes != nil {
		r.observed.dataBefore = r.Processes.DataBytes()
	}
	if err := r.topics.create(ctx, r.load); err != nil {
		return err
	}
	r.shared = driver.Run{Bootstrap: r.Bootstrap, Topics: r.topics.names, Workload: r.load, Members: r.load.Consumers, Subscribe: r.load.Subscribe, CatchUp: r.catchUp}
	if err := r.awaitFollowers(ctx); err != nil {
		return err
	}
	if r.load.Consumers > 0 {
		for group := range r.load.Groups {
			r.shared.Groups = append(r.shared.Groups, r.topics.stem+"-group-"+strconv.Itoa(group))
		}
	}
	if r.clients, err = r.Factory.Open(ctx, r.shared); err != nil {
		return err
	}
	if r.load.Subscribe {
		if err := r.awaitGroups(ctx); err != nil {
			r.closeClients(ctx, r.shared, r.clients)
			return err
		}
	}
	return nil
}

// drive runs the schedule and the audit. When it returns, all that it started
// has stopped. A failure is reported through r.abort.
func (r *run) drive(ctx context.Context) {
	seen := &r.observed
	seen.before = r.readBroker(ctx)
	if r.draining() {
		r.fill(ctx)
	}
	r.start(ctx)

	var happening sync.WaitGroup
	happening.Go(func() { r.stageEvents(ctx) })
	r.watch(ctx)
	r.awaitOutcomes(ctx, "flushing")
	happening.Wait()

	if r.eventful() {
		seen.final = r.markEnds(ctx)
	} else {
		if r.transactional() {
			r.awaitMarkers(ctx)
		}
		seen.final = r.awaitStored(ctx)
	}
	switch {
	case r.load.Consumers == 0:
	case r.eventful(): // A consumer may be left with the old leader. The audit does not depend on it.
		r.awaitRead(ctx, "auditing", r.clients, seen.final, min(r.Patience, strandedPatience))
	case !r.awaitRead(ctx, "auditing", r.clients, seen.final, r.Patience):
		r.abort(errUnserved(r.Patience))
	}
	seen.after = r.readBroker(ctx)
	seen.live = r.closeClients(ctx, r.shared, r.clients)
	if r.needsFinalRead() {
		r.readFinalLog(ctx)
	}
}

// start fixes the schedule and releases the clients. A drain has no warm-up, and no set end.
func (r *run) start(ctx context.Context) {
	r.plan = schedule.Schedule{From: r.load.Warmup, To: r.load.Warmup + r.load.Duration, Rate: r.load.Rate}
	if r.draining() {
		r.plan.From, r.plan.To = 0, schedule.Forever
	}
	// Nothing happens between this reading and the start, so it stands for the start.
	r.observed.atStart = r.read(ctx)
	r.plan.Start = time.Now().Add(r.clients.Lead())
	if ctx.Err() == nil {
		r.check(r.clients.Start(ctx, r.plan, r.producing()))
	}
}

// closeClients returns what clients measured, or nil if they did not hand in all of it.
func (r *run) closeClients(ctx context.Context, shared driver.Run, clients driver.Clients) *accounts {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	totals, err := clients.Close(ctx)
	if !r.check(err) {
		return nil
	}
	if totals.Failure != "" {
		r.abort(errors.New(totals.Failure))
	}
	var ledgers []*audit.Ledger
	if shared.ReadOnly {
		ledgers = r.observed.live.ledgers
	}
	sorted, err := newAccounts(shared, totals, ledgers)
	if err != nil {
		r.abort(fmt.Errorf("the clients' totals are not whole: %w", err))
	}
	return sorted
}

// check reports whether err is nil, and else fails the run.
func (r *run) check(err error) bool {
	if err != nil {
		r.abort(err)
	}
	return err == nil
}

// sample also fails the run if a client has.
func (r *run) sample(ctx context.Context) (driver.Sample, bool) {
	sample, err := r.clients.Sample(ctx)
	if sample.Failure != "" {
		r.abort(errors.New(sample.Failure))
	}
	for _, process := range sample.Processes {
		raise(&r.observed.peakClientRSS, process.RSSBytes)
	}
	return sample, r.check(err)
}

func (r *run) draining() bool { return r.load.Backlog > 0 }

// producing reports whether the producers send in the measured window.
func (r *run) producing() bool { return !r.draining() || r.load.Rate > 0 }

func (r *run) backlogRecords() int64 {
	return int64(math.Ceil(float64(r.load.Backlog) / r.load.MeanSize()))
}

// basis says what counts as produced. Without answers, or with nobody
// listening for them, only the broker's log can tell.
func (r *run) basis() result.Basis {
	if r.client.Acks == clientprops.AcksNone || r.client.ProducerType == clientprops.FireAndForget {
		return result.Stored
	}
	if r.transactional() {
		return result.Committed
	}
	return result.Acknowledged
}

// report gives a drain, whose length is not known, the total that was estimated for it.
func (r *run) report(progress Progress) {
	if r.Progress == nil {
		return
	}
	progress.Total = r.load.ExpectedTime()
	if !r.plan.Start.IsZero() {
		progress.Elapsed = min(max(r.plan.Now(), 0), progress.Total)
	}
	r.reporting.Lock()
	defer r.reporting.Unlock()
	r.Progress(progress)
}
