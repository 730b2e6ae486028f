package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/workload"
)

// transactionalLoad is 600 records in 12 transactions, of which 3 are aborted.
func transactionalLoad(driver string, properties ...string) workload.Workload {
	load := shortLoad(append(properties, "retry.backoff.ms=5")...)
	load.Driver, load.Warmup, load.Duration = driver, 0, 300*time.Millisecond
	load.Transactions = workload.Transactions{Records: 50, Aborts: 0.25}
	return load
}

var threeQuarters = audit.Report{Sent: 600, Acknowledged: 450, Aborted: 150, Consumed: 450, Clean: true, Complete: true}

func withEachDriver(t *testing.T, test func(t *testing.T, driver string)) {
	t.Parallel()
	for _, driver := range []string{workload.ClientDriver, workload.RawDriver} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			test(t, driver)
		})
	}
}

func brokersOf(t *testing.T, versions *kversion.Versions) (*kfake.Cluster, Options) {
	cluster := kfake.MustCluster(kfake.NumBrokers(3), kfake.MaxVersions(versions))
	t.Cleanup(cluster.Close)
	return cluster, Options{Bootstrap: cluster.ListenAddrs(), Topic: "run", catchUp: time.Minute}
}

func TestOnlyCommittedRecordsCount(t *testing.T) {
	withEachDriver(t, func(t *testing.T, driver string) {
		for version, versions := range map[int]*kversion.Versions{1: kversion.V3_7_0(), 2: kversion.Tip()} {
			cluster, options := brokersOf(t, versions)
			var commits, aborts atomic.Int64
			onEach(cluster, kmsg.EndTxn, func(request *kmsg.EndTxnRequest) {
				if request.Commit {
					commits.Add(1)
				} else {
					aborts.Add(1)
				}
			})
			got := mustRun(t, transactionalLoad(driver), options)
			txns := got.Transactions
			if got.Audit != threeQuarters || txns.Committed != 9 || txns.Aborted != 3 || commits.Load() != 9 || aborts.Load() != 3 || txns.Version != version {
				t.Errorf("version %d: got %+v and %+v, and the broker %d commits and %d aborts", version, got.Audit, txns, commits.Load(), aborts.Load())
			}
			if got.Produce.Basis != result.Committed || got.Latency.ProduceUntil != result.UntilCommitted || got.Client.Properties["isolation.level"] != "read_committed" {
				t.Errorf("got %+v, %+v and %v", got.Produce, got.Latency, got.Client.Properties)
			}
			if counted := got.Produce.RecordsPerSecond * got.MeasuredSeconds; int64(counted+0.5) != 50*txns.CommittedInWindow {
				t.Errorf("%v records were counted, of %d commits", counted, txns.CommittedInWindow)
			}
			if timed := got.Latency; timed.Produce.Count != 450 || timed.EndToEnd.Count != 450 || timed.SendDelay.Count != 450 {
				t.Errorf("timed %d, %d and %d records", timed.Produce.Count, timed.EndToEnd.Count, timed.SendDelay.Count)
			}
			// A transaction's first record is due 49 intervals of 500 µs before its last.
			if got.Latency.Produce.Max < 24_000 || got.Latency.EndToEnd.Max < 24_000 {
				t.Errorf("the latencies %+v and %+v leave out the wait for the commit", got.Latency.Produce, got.Latency.EndToEnd)
			}
		}
	})
}

func TestTransactionsGoWithEveryShapeOfRun(t *testing.T) {
	withEachDriver(t, func(t *testing.T, driver string) {
		for name, change := range map[string]func(*workload.Workload){
			"by time":      func(w *workload.Workload) { w.Transactions.Records, w.Transactions.Time = 0, 10*time.Millisecond },
			"flat out":     func(w *workload.Workload) { w.Rate, w.Duration, w.Transactions.Aborts = 0, 100*time.Millisecond, 0.5 },
			"no consumers": func(w *workload.Workload) { w.Consumers = 0 },
			"sync":         func(w *workload.Workload) { *w = transactionalLoad(driver, "producer.type=sync"); w.Rate = 700 },
			"interleaved in few partitions": func(w *workload.Workload) {
				*w = transactionalLoad(driver, "compression.type=lz4", "partitioner=round-robin", "max.partition.fetch.bytes=600")
				w.Producers, w.Topics, w.Groups, w.Subscribe, w.Transactions.Records, w.Payload.Compressible = 5, 2, 2, true, 15, 0.5
			},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				_, options := brokersOf(t, kversion.Tip())
				load := transactionalLoad(driver)
				change(&load)
				got := mustRun(t, load, options)
				a, txns := got.Audit, got.Transactions
				if !a.Clean || !a.Complete || a.Sent == 0 || a.Consumed != a.Acknowledged || a.Sent != a.Acknowledged+a.Aborted {
					t.Errorf("got %+v", a)
				}
				if due := load.Transactions.Aborts * float64(txns.Committed+txns.Aborted); max(due-float64(txns.Aborted), float64(txns.Aborted)-due) > float64(load.Producers) {
					t.Errorf("got %+v, with a share of %v", txns, load.Transactions.Aborts)
				}
			})
		}
	})
}

func TestATransactionEndsOnTimeThoughNoRecordIsDue(t *testing.T) {
	withEachDriver(t, func(t *testing.T, driver string) {
		cluster, options := fakeBroker(t)
		ended := make(chan struct{}, 2)
		onEach(cluster, kmsg.EndTxn, func(*kmsg.EndTxnRequest) { ended <- struct{}{} })
		load := transactionalLoad(driver)
		// The second record is due in 100 s.
		load.Rate, load.Duration, load.Transactions = workload.MinRate, time.Hour, workload.Transactions{Time: 10 * time.Millisecond}
		ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
		defer stop()
		go func() {
			select {
			case <-ended:
				stop()
			case <-ctx.Done():
			}
		}()
		if _, err := Run(ctx, load, options); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, and no EndTxn", err)
		}
	})
}

func TestABrokersFaultsInTransactionsAreCountedExactly(t *testing.T) {
	withEachDriver(t, func(t *testing.T, driver string) {
		abortedRead, lost := threeQuarters, threeQuarters
		abortedRead.AbortedRead, abortedRead.Consumed, abortedRead.Clean = 150, 600, false
		lost.Lost, lost.Consumed, lost.Clean = 450, 0, false
		for name, test := range map[string]struct {
			want  audit.Report
			plant func(*kfake.Cluster)
		}{
			"no aborted list": {abortedRead, func(c *kfake.Cluster) {
				onEach(c, kmsg.Fetch, func(request *kmsg.FetchRequest) { request.IsolationLevel = 0 })
			}},
			"commits abort": {lost, func(c *kfake.Cluster) {
				onEach(c, kmsg.EndTxn, func(request *kmsg.EndTxnRequest) { request.Commit = false })
			}},
		} {
			cluster, options := fakeBroker(t)
			test.plant(cluster)
			if got := mustRun(t, transactionalLoad(driver), options); got.Audit != test.want {
				t.Errorf("%s: got %+v, want %+v", name, got.Audit, test.want)
			}
		}
	})
}

// answerEndTxn answers in the broker's place wherever code, which is given the request's number, says so.
func answerEndTxn(cluster *kfake.Cluster, code func(n int) (int16, bool)) {
	n := 0
	cluster.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		n++
		end := request.(*kmsg.EndTxnRequest)
		answer, handled := code(n)
		if !handled {
			return nil, nil, false
		}
		return &kmsg.EndTxnResponse{Version: end.Version, ErrorCode: answer, ProducerID: end.ProducerID, ProducerEpoch: end.ProducerEpoch}, nil, true
	})
}

func TestAnEndIsRetriedThroughAChangeOfCoordinator(t *testing.T) {
	withEachDriver(t, func(t *testing.T, driver string) {
		cluster, options := fakeBroker(t)
		answerEndTxn(cluster, func(n int) (int16, bool) {
			return []int16{kerr.NotCoordinator.Code, kerr.ConcurrentTransactions.Code}[n%2], n == 2 || n == 3
		})
		if got := mustRun(t, transactionalLoad(driver), options); got.Audit != threeQuarters {
			t.Errorf("got %+v", got.Audit)
		}
	})
}

func TestARefusedCommitFailsTheRunAndIsNotCounted(t *testing.T) {
	withEachDriver(t, func(t *testing.T, driver string) {
		cluster, options := fakeBroker(t)
		answerEndTxn(cluster, func(n int) (int16, bool) { return kerr.ProducerFenced.Code, n >= 3 })
		load := transactionalLoad(driver)
		load.Transactions.Aborts = 0
		got, err := Run(t.Context(), load, options)
		if !strings.Contains(fmt.Sprint(err), "PRODUCER_FENCED") || got.Status != result.Failed {
			t.Fatalf("got %v", err)
		}
		if a := got.Audit; a.Sent != 150 || a.Acknowledged != 100 || a.Failed != 50 || !a.Clean || got.Transactions.Committed != 2 {
			t.Errorf("got %+v and %+v", a, got.Transactions)
		}
	})
}

func TestATransactionThatStaysOpenFailsTheRun(t *testing.T) {
	t.Parallel()
	cluster, options := fakeBroker(t)
	answerEndTxn(cluster, func(int) (int16, bool) { return 0, true })
	load := transactionalLoad(workload.RawDriver)
	options.Patience = time.Second
	if _, err := Run(t.Context(), load, options); !strings.Contains(fmt.Sprint(err), "a transaction is still open") {
		t.Errorf("got %v", err)
	}
}

func TestABrokerWithoutTransactionsIsRefusedBeforeTheRun(t *testing.T) {
	withEachDriver(t, func(t *testing.T, driver string) {
		cluster, options := fakeBroker(t)
		cluster.ControlKey(kmsg.InitProducerID.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			cluster.KeepControl()
			return &kmsg.InitProducerIDResponse{Version: request.GetVersion(), ErrorCode: kerr.TransactionalIDAuthorizationFailed.Code}, nil, true
		})
		got, err := Run(t.Context(), transactionalLoad(driver), options)
		if got != nil || !strings.Contains(fmt.Sprint(err), "no producer id for transactions") || !errors.Is(err, kerr.TransactionalIDAuthorizationFailed) {
			t.Errorf("got %v", err)
		}
	})
}

func TestTransactionsElsewhereAddUp(t *testing.T) {
	t.Parallel()
	_, options := fakeBroker(t)
	options.Factory = &distantFactory{shares: []int{0, 1}}
	load := transactionalLoad(workload.ClientDriver)
	load.Producers = 3
	if got := mustRun(t, load, options); got.Audit != threeQuarters || got.Transactions.Committed != 9 || got.Transactions.RecordsEach != 50 {
		t.Errorf("got %+v and %+v", got.Audit, got.Transactions)
	}
}
