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

// readTime bounds one try at the final read.
const readTime = 10 * time.Second

// Result is a run that was carried out, whether or not the cluster passed.
type Result struct {
	Spec      Spec
	Anomalies checker.Report
	Dealt     []nemesis.Kind
	// Acknowledged counts the records acknowledged at acks=all.
	Acknowledged int
	// Commits counts the offset commits acknowledged, and Fenced the stale ones refused.
	Commits, Fenced int
	Elapsed         time.Duration
	History         *history.History
	Logs            map[history.Broker][]byte
}

type trial struct {
	Spec
	recorder *history.Recorder
	cluster  *testbed.Cluster
	nemesis  *nemesis.Nemesis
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
	return &Result{
		Spec: spec, Anomalies: checker.Check(h), Dealt: t.nemesis.Dealt, Acknowledged: t.recorder.Acknowledged(),
		Commits: commits, Fenced: fenced, Elapsed: time.Since(t.recorder.Began()), History: h, Logs: t.cluster.Logs(),
	}, nil
}

func (s Spec) emptyHistory() history.History {
	return history.History{Partitions: s.Partitions, ReplicationFactor: s.Replicas, RetentionBytes: s.RetentionBytes, Members: workload.Members}
}

// run goes through every step even after an abort, which makes each return at once.
func (t *trial) run(ctx context.Context) error {
	t.cluster.AwaitServing(ctx)
	t.cluster.CreateTopic(ctx, history.Topic)
	t.cluster.AwaitCoordinator(ctx)
	t.cluster.AwaitHealth(ctx)
	clients, err := workload.Start(t.workload())
	if err != nil {
		return err
	}
	defer clients.Close()
	t.awaitCommits(ctx)
	t.dealFaults(ctx)

	t.recorder.Notef("the faults are over")
	t.cluster.AwaitHealth(ctx)
	t.cluster.Await(ctx, "enough records", func() error {
		if acknowledged := t.recorder.Acknowledged(); acknowledged < MinAcknowledged {
			return fmt.Errorf("only %d are acknowledged", acknowledged)
		}
		return nil
	})
	t.awaitCommits(ctx)
	finishing, cancel := context.WithTimeout(ctx, testbed.Patience)
	defer cancel()
	if err := clients.Finish(finishing); err != nil && ctx.Err() == nil {
		t.recorder.Stallf("%v", err)
	}
	t.inspect(ctx, clients)
	return nil
}

func (t *trial) workload() workload.Config {
	config := workload.Config{Seed: t.Seed, Partitions: t.Partitions, Recorder: t.recorder, SteadyGroup: t.SteadyGroup}
	for _, n := range t.cluster.Members() {
		config.Brokers = append(config.Brokers, network.ClientAddress(n.ID))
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

// awaitCommits waits until every member has had a new commit acknowledged.
func (t *trial) awaitCommits(ctx context.Context) {
	since := t.recorder.Now()
	t.cluster.Await(ctx, "the group to commit", func() error {
		for partition := range history.Partition(workload.Members) {
			if !t.recorder.Committed(partition, since) {
				return fmt.Errorf("member %d has not since %v", partition, since)
			}
		}
		return nil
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

// inspect records the final logs, offsets and disks. It gives the replicas time to agree,
// since followers lag and damage is found in the background.
func (t *trial) inspect(ctx context.Context, clients *workload.Workload) {
	t.cluster.CreateTopic(ctx, "afterwards")
	disks := t.emptyHistory()
	for deadline := time.Now().Add(testbed.Patience); ctx.Err() == nil && time.Now().Before(deadline); testbed.Sleep(ctx, 200*time.Millisecond) {
		if disks.Replicas = t.cluster.Replicas(); checker.ReplicasAgree(&disks) {
			break
		}
	}
	t.cluster.AwaitHealth(ctx)
	t.cluster.Await(ctx, "the final read", func() error {
		ctx, cancel := context.WithTimeout(ctx, readTime)
		defer cancel()
		logs, err := clients.ReadLogs(ctx)
		for _, log := range logs {
			t.recorder.Log(log)
		}
		return err
	})
	t.cluster.Await(ctx, "the final offsets", func() error { return clients.FetchOffsets(ctx) })
	t.cluster.Halt()
	t.recorder.Replicas(t.cluster.Replicas())
}
