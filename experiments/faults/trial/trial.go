// Package trial is one fault run: it starts a cluster and its clients, deals the
// faults of a seed, lets the cluster heal, and has the history checked.
//
// A program that runs trials must call machine.Main first.
//
// It is internal to Millrace and not offered as API.
package trial

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/millrace/millrace/experiments/faults/checker"
	"github.com/millrace/millrace/experiments/faults/history"
	"github.com/millrace/millrace/experiments/faults/nemesis"
	"github.com/millrace/millrace/experiments/faults/network"
	"github.com/millrace/millrace/experiments/faults/testbed"
	"github.com/millrace/millrace/experiments/faults/workload"
)

// Result is a run that was carried out, whether or not the cluster passed.
type Result struct {
	Spec      Spec
	Anomalies checker.Report
	Dealt     []nemesis.Kind
	// Acknowledged counts the records acknowledged at acks=all.
	Acknowledged int
	// Commits counts the offset commits acknowledged, and Fenced the stale ones refused.
	Commits, Fenced int
	Transactions    history.TransactionCounts
	// DuringFaults counts the transactions that were finished before the last fault was over.
	DuringFaults int
	// These count the records of transactions that the checker had evidence of. History's
	// ReadLive and Scanned define them.
	ReadLive, ScannedCommitted, ScannedAborted int
	// Cleaned and CleanedTombstones count the committed records that the cleaner had removed
	// from the replica that kept most, of those that it had removed a value from.
	Cleaned, CleanedTombstones int
	// Tenures counts those that the checker held against each other.
	Tenures int
	Elapsed time.Duration
	History *history.History
	Logs    map[history.Broker][]byte
}

type trial struct {
	Spec
	recorder     *history.Recorder
	cluster      *testbed.Cluster
	nemesis      *nemesis.Nemesis
	duringFaults int
}

// Run carries out a run. An error means that the harness failed or that ctx
// ended, and says nothing of the broker.
func Run(ctx context.Context, spec Spec) (*Result, error) {
	running, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	t := &trial{Spec: spec, recorder: history.NewRecorder(spec.emptyHistory())}
	var err error
	if t.cluster, err = testbed.New(spec.cluster(), t.recorder, abort); err != nil {
		return nil, err
	}
	t.nemesis = &nemesis.Nemesis{Cluster: t.cluster, Recorder: t.recorder, LyingFlushes: spec.LyingFlushes}
	err = t.run(running)
	t.cluster.Close()
	if err := errors.Join(err, ctx.Err()); err != nil {
		return nil, err
	}
	h := t.recorder.History()
	commits, fenced := h.CountCommits()
	result := &Result{
		Spec: spec, Anomalies: checker.Check(h), Dealt: t.nemesis.Dealt, Acknowledged: t.recorder.Acknowledged(),
		Commits: commits, Fenced: fenced, Elapsed: time.Since(t.recorder.Began()), History: h, Logs: t.cluster.Logs(),
		Transactions: t.recorder.Transactions(), DuringFaults: t.duringFaults, Tenures: len(h.Tenures), ReadLive: h.ReadLive(),
	}
	result.ScannedCommitted, result.ScannedAborted = h.Scanned()
	for _, scan := range h.Scans {
		if values, tombstones := h.Cleaned(scan); values > 0 && (result.Cleaned == 0 || values+tombstones < result.Cleaned) {
			result.Cleaned, result.CleanedTombstones = values+tombstones, tombstones
		}
	}
	return result, nil
}

func (s Spec) emptyHistory() history.History {
	return history.History{
		Partitions: s.Partitions, TransactionPartitions: workload.TransactionPartitions, CompactedPartitions: 1,
		ReplicationFactor: s.Replicas, RetentionBytes: s.RetentionBytes, Members: workload.Members, ConsumerProtocol: s.ConsumerProtocol,
	}
}

// run goes through every step even after an abort, which makes each return at once.
func (t *trial) run(ctx context.Context) error {
	t.cluster.AwaitServing(ctx)
	for _, topic := range t.cluster.Topics {
		t.cluster.CreateTopic(ctx, topic)
	}
	t.cluster.AwaitCoordinator(ctx)
	t.cluster.AwaitHealth(ctx)
	clients, err := workload.Start(t.workload())
	if err != nil {
		return err
	}
	defer clients.Close()
	t.awaitCommits(ctx, 0)
	t.dealFaults(ctx)

	t.recorder.Notef("the faults are over")
	clients.Calm()
	t.duringFaults = t.recorder.Transactions().Finished()
	t.cluster.AwaitHealth(ctx)
	healed := t.recorder.Now()
	t.cluster.Await(ctx, "enough records", func() error {
		if acknowledged := t.recorder.Acknowledged(); acknowledged < MinAcknowledged {
			return fmt.Errorf("only %d are acknowledged", acknowledged)
		}
		return nil
	})
	clients.StopSending()
	t.awaitTransactions(ctx, healed)
	t.awaitCommits(ctx, healed)
	finishing, cancel := context.WithTimeout(ctx, testbed.Patience)
	defer cancel()
	if err := clients.Finish(finishing); err != nil && ctx.Err() == nil {
		t.recorder.Stallf("%v", err)
	}
	t.inspect(ctx, clients)
	return nil
}

func (t *trial) workload() workload.Config {
	config := workload.Config{
		Seed: t.Seed, Partitions: t.Partitions, Brokers: map[history.Broker]string{}, Recorder: t.recorder,
		SteadyGroup: t.SteadyGroup, ConsumerProtocol: t.ConsumerProtocol, EnoughTransactions: MinTransactions,
	}
	for _, n := range t.cluster.Members() {
		config.Brokers[n.ID] = network.ClientAddress(n.ID)
	}
	config.Dial = func(ctx context.Context, _, address string) (net.Conn, error) {
		conn, err := t.cluster.Network.Dial(ctx, network.Clients, address)
		if err == nil && t.Tamper != nil {
			conn = t.Tamper(conn)
		}
		return conn, err
	}
	return config
}

// awaitCommits waits until every member has had a commit acknowledged since some time.
func (t *trial) awaitCommits(ctx context.Context, since time.Duration) {
	t.cluster.Await(ctx, "the group to commit", func() error {
		for partition := range history.Partition(workload.Members) {
			if !t.recorder.Committed(partition, since) {
				return fmt.Errorf("member %d has not since %v", partition, since)
			}
		}
		return nil
	})
}

// awaitTransactions waits until there are enough, and each transactional id has committed since some time.
func (t *trial) awaitTransactions(ctx context.Context, since time.Duration) {
	// A slow machine may take long over all of them, so each tenth has its own patience.
	for goal := MinTransactions / 10; goal < MinTransactions; goal += MinTransactions / 10 {
		t.cluster.Await(ctx, "more transactions", func() error {
			if finished := t.recorder.Transactions().Finished(); finished < goal {
				return fmt.Errorf("only %d are finished", finished)
			}
			return nil
		})
	}
	t.cluster.Await(ctx, "enough transactions", func() error {
		if recovered := t.recorder.Committers(since); len(recovered) < workload.Transactors {
			return fmt.Errorf("only %v have committed since %v", recovered, since)
		}
		return Shortfall(t.recorder.Transactions())
	})
}

// dealFaults makes up with kills for faults that had no effect.
func (t *trial) dealFaults(ctx context.Context) {
	for _, round := range t.Plan {
		t.nemesis.Deal(ctx, round)
	}
	for len(t.nemesis.Dealt) < MinFaults && ctx.Err() == nil {
		t.nemesis.Deal(ctx, nemesis.Round{{Kind: nemesis.Kill, Length: time.Second, Seed: t.Seed + uint64(len(t.nemesis.Dealt))}})
	}
}
