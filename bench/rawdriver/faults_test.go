package rawdriver

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/driver"
)

// recordsIn returns how many records a request carries.
func recordsIn(t *trial, request *kmsg.ProduceRequest) (records int64) {
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			records += int64(len(decode(t, partition.Records)))
		}
	}
	return records
}

func TestIdempotenceSurvivesErrorsHangUpsAndNewLeaders(t *testing.T) {
	t.Parallel()
	load := smallLoad("enable.idempotence=true")
	load.Producers, load.Consumers, load.Duration = 2, 2, 500*time.Millisecond
	trial := newTrial(t, load)
	var requests atomic.Int64
	intercept(trial, kmsg.Produce, func(request *kmsg.ProduceRequest) (kmsg.Response, error) {
		switch n := requests.Add(1); {
		case n%13 == 0:
			return nil, errors.New("hang up")
		case n%7 == 0:
			return answerAll(request, kerr.NotEnoughReplicas.Code), nil
		}
		return nil, nil
	})
	trial.open().fill(3000).start(true)
	for _, after := range []int64{3200, 4000, 5000} {
		trial.await("records", func(s driver.Sample) bool { return s.Succeeded >= after || s.Sending == 0 })
		trial.ShufflePartitionLeaders()
	}
	trial.finishClean(6000)
}

func TestClientsOutliveTheirLeader(t *testing.T) {
	t.Parallel()
	trial := newTrial(t, smallLoad("enable.idempotence=true")).open().fill(400)
	trial.must(trial.RemoveNode(trial.LeaderFor("topic-0", 0)))
	trial.start(true).finishClean(1000)
}

func TestAnAcknowledgementWithoutTheRecordsIsCountedAsLost(t *testing.T) {
	for _, idempotence := range []string{"false", "true"} { // With it, the gap ends the epoch.
		trial := newTrial(t, smallLoad("enable.idempotence="+idempotence), kfake.NumBrokers(1))
		var requests, dropped atomic.Int64
		intercept(trial, kmsg.Produce, func(request *kmsg.ProduceRequest) (kmsg.Response, error) {
			if requests.Add(1) != 3 {
				return nil, nil
			}
			dropped.Store(recordsIn(trial, request))
			return answerAll(request, 0), nil
		})
		trial.open().fill(3000).start(false)
		trial.missing = dropped.Load()
		if got := trial.finish(); got.Lost != dropped.Load() || got.Lost == 0 || got.Consumed != 3000-got.Lost || got.Failed+got.Reordered+got.Duplicated != 0 {
			t.Errorf("idempotence %s: got %+v, want %d lost", idempotence, got.Report, dropped.Load())
		}
	}
}

func TestRecordsFailWhenTheirRetriesRunOut(t *testing.T) {
	trial := newTrial(t, smallLoad("retries=2"), kfake.NumBrokers(1))
	var attempts atomic.Int64
	intercept(trial, kmsg.Produce, func(request *kmsg.ProduceRequest) (kmsg.Response, error) {
		attempts.Add(recordsIn(trial, request))
		return answerAll(request, kerr.NotEnoughReplicas.Code), nil
	})
	got := trial.open().fill(300).start(false).finish()
	if cause := got.Producers[0].FirstFailure; got.Failed != 300 || !got.Clean || attempts.Load() != 900 || !strings.Contains(cause, "NOT_ENOUGH_REPLICAS") {
		t.Errorf("got %+v after %d attempts, because %q", got.Report, attempts.Load(), cause)
	}
}

func TestARefusalEndsTheRunWithTheBrokersWords(t *testing.T) {
	trial := newTrial(t, smallLoad())
	intercept(trial, kmsg.Produce, func(request *kmsg.ProduceRequest) (kmsg.Response, error) {
		return answerAll(request, kerr.MessageTooLarge.Code), nil
	})
	if failure := trial.open().start(true).awaitSent().Failure; !strings.Contains(failure, "MESSAGE_TOO_LARGE") || !strings.Contains(failure, "as the test wants") {
		t.Errorf("got %q", failure)
	}
}

// silence makes the brokers read Produce requests and never answer. It returns their count.
func silence(trial *trial) *atomic.Int64 {
	requests := new(atomic.Int64)
	trial.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		trial.KeepControl()
		requests.Add(1)
		return nil, nil, true
	})
	return requests
}

func TestTimeoutsEndAWaitForASilentBroker(t *testing.T) {
	t.Parallel()
	for _, limit := range [][]string{{"retries=0", "request.timeout.ms"}, {"delivery.timeout.ms=1000", "delivery.timeout.ms"}} {
		t.Run(limit[0], func(t *testing.T) {
			t.Parallel()
			trial := newTrial(t, smallLoad("request.timeout.ms=300", limit[0]))
			silence(trial)
			if got := trial.open().fill(10).close().Producers[0]; got.Succeeded != 0 || !strings.Contains(got.FirstFailure, limit[1]) {
				t.Errorf("%d records succeeded, and the first failure is %q", got.Succeeded, got.FirstFailure)
			}
		})
	}
}

func TestCloseFailsEveryRecordThatHasNoOutcome(t *testing.T) {
	trial := newTrial(t, smallLoad())
	requests := silence(trial)
	trial.open().must(trial.clients.Fill(t.Context(), 1e9))
	trial.await("a request", func(driver.Sample) bool { return requests.Load() > 0 })
	clients := trial.clients
	trial.close()
	if got, _ := clients.Sample(t.Context()); got.Sending != 0 || got.Succeeded != 0 || got.Failed < 600 || got.Failed*100 > 65536 {
		t.Errorf("got %+v, want one buffer of failed records", got)
	}
}

func TestAStallCountsAgainstEveryRecordThatItDelays(t *testing.T) {
	t.Parallel()
	const stall = 400 * time.Millisecond
	load := smallLoad("producer.type=sync")
	load.Rate = 1000
	trial := newTrial(t, load)
	trial.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		trial.DropControl()
		time.Sleep(stall)
		return nil, nil, false
	})
	// Only the first record was outstanding, but all were due long before it had its answer.
	got := trial.open().start(true).finishClean(100)
	if least := (stall - load.Duration).Microseconds(); got.produce.Percentile(1) < least || got.endToEnd.Percentile(1) < least {
		t.Errorf("produce %+v, end to end %+v", got.produce.Summary(), got.endToEnd.Summary())
	}
}

// damageOnce makes the broker serve a first batch of which one bit is flipped.
func damageOnce(trial *trial, stored []byte) {
	var served atomic.Bool
	intercept(trial, kmsg.Fetch, func(request *kmsg.FetchRequest) (kmsg.Response, error) {
		if served.Swap(true) {
			return nil, nil
		}
		partition := kmsg.NewFetchResponseTopicPartition()
		partition.LogStartOffset, partition.RecordBatches = 0, stored
		stored[len(stored)-2] ^= 1
		return &kmsg.FetchResponse{Version: request.Version, Topics: []kmsg.FetchResponseTopic{
			{TopicID: request.Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{partition}},
		}}, nil
	})
}

func TestDamageIsFoundByTheCRCOrElseByTheAudit(t *testing.T) {
	for _, check := range []string{"true", "false"} {
		load := smallLoad("check.crcs=" + check)
		load.Partitions = 1
		trial := newTrial(t, load)
		stored := make(chan []byte, 1)
		intercept(trial, kmsg.Produce, func(request *kmsg.ProduceRequest) (kmsg.Response, error) {
			stored <- append([]byte(nil), request.Topics[0].Partitions[0].Records...)
			return nil, nil
		})
		trial.open().fill(10)
		damageOnce(trial, <-stored)
		got := trial.start(false).finish()
		if check == "true" && !strings.Contains(got.Failure, "partition 0 of topic topic-0: the batch at offset 0 is damaged: its CRC") ||
			check == "false" && (got.Failure != "" || got.Corrupt != 1 || got.Consumed != 10 || got.Lost != 0) {
			t.Errorf("check.crcs=%s: got %+v and failure %q", check, got.Report, got.Failure)
		}
	}
}

func TestRecordsThatRetentionTookAreUnauditedAndNotLost(t *testing.T) {
	trial := newTrial(t, smallLoad()).open().fill(1200)
	trial.must(trial.DeleteRecords("topic-0", 2, 25)) // in the middle of a batch
	if got := trial.start(false).finish(); got.Unaudited != 25 || got.Consumed != 1175 || !got.Clean {
		t.Errorf("got %+v", got.Report)
	}
}

func TestAConsumerGoesBackToWhereALogWasCut(t *testing.T) {
	load := smallLoad()
	load.Partitions = 1
	trial := newTrial(t, load).open().fill(100)
	var cut atomic.Bool
	intercept(trial, kmsg.Fetch, func(request *kmsg.FetchRequest) (kmsg.Response, error) {
		if len(request.Topics) == 0 || request.Topics[0].Partitions[0].FetchOffset != 100 || cut.Swap(true) {
			return nil, nil
		}
		return &kmsg.FetchResponse{Version: request.Version, Topics: []kmsg.FetchResponseTopic{{
			TopicID: request.Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{{ErrorCode: kerr.OffsetOutOfRange.Code}},
		}}}, nil
	})
	intercept(trial, kmsg.OffsetForLeaderEpoch, func(request *kmsg.OffsetForLeaderEpochRequest) (kmsg.Response, error) {
		return &kmsg.OffsetForLeaderEpochResponse{Version: request.Version, Topics: []kmsg.OffsetForLeaderEpochResponseTopic{{
			Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 90}},
		}}}, nil
	})
	// This log was not really cut, so what follows offset 90 is the same records again.
	trial.start(false).await("the records after the cut", func(s driver.Sample) bool { return s.Consumed >= 110 })
	if got := trial.finish(); got.Duplicated != 10 || !strings.Contains(got.Consumers[0].LastFailure, "ends before offset 100") {
		t.Errorf("got %+v, and the failure %q", got.Report, got.Consumers[0].LastFailure)
	}
}

func TestFetchesNameOnlyWhatMovedAndReplaceALostSession(t *testing.T) {
	load := smallLoad("fetch.max.wait.ms=10")
	load.Partitions = 20
	trial := newTrial(t, load, kfake.NumBrokers(1))
	var full, incremental, namedAgain atomic.Int64
	intercept(trial, kmsg.Fetch, func(request *kmsg.FetchRequest) (kmsg.Response, error) {
		if request.SessionEpoch == 0 {
			full.Add(1)
			return nil, nil
		}
		if incremental.Add(1) == 2 {
			return &kmsg.FetchResponse{Version: request.Version, ErrorCode: kerr.FetchSessionIDNotFound.Code}, nil
		}
		for _, topic := range request.Topics {
			namedAgain.Add(int64(len(topic.Partitions)))
		}
		return nil, nil
	})
	trial.open().fill(5).start(false).await("fetches", func(driver.Sample) bool { return incremental.Load() > 4 })
	trial.finishClean(5)
	if full.Load() != 2 || namedAgain.Load() != 1 {
		t.Errorf("%d full fetches, and the others named %d partitions", full.Load(), namedAgain.Load())
	}
}
