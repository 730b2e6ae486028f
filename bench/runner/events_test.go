package runner

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/result"
)

func TestARunOutlivesAnOutageLongerThanItsPatience(t *testing.T) {
	t.Parallel()
	cluster := kfake.MustCluster(kfake.NumBrokers(2))
	defer cluster.Close()
	var down atomic.Bool
	for _, key := range []kmsg.Key{kmsg.Produce, kmsg.ListOffsets} {
		cluster.ControlKey(int16(key), func(kmsg.Request) (kmsg.Response, error, bool) {
			cluster.KeepControl()
			if down.Load() {
				return nil, errors.New("down"), true
			}
			return nil, nil, false
		})
	}
	const outage = 1500 * time.Millisecond
	options := Options{Bootstrap: cluster.ListenAddrs(), Topic: "run", Patience: time.Second}
	options.Events = []Event{
		{At: 100 * time.Millisecond, Name: "back", Do: func(_ context.Context, leader int32) error {
			time.Sleep(outage)
			defer down.Store(false)
			return cluster.MoveTopicPartition("run", 0, 1-leader)
		}},
		{At: 0, Name: "down", Do: func(_ context.Context, leader int32) error {
			if down.Store(true); leader != cluster.LeaderFor("run", 0) {
				t.Errorf("broker %d is not the leader", leader)
			}
			return nil
		}},
	}
	load := shortLoad("enable.idempotence=true")
	load.Duration = time.Second
	got := mustRun(t, load, options)
	if got.Audit != allOf(2200) || got.AuditOf != result.OfFinalLog || got.Workload.TopicSettings["retention.bytes"] != "-1" {
		t.Errorf("got %+v of %s, with %v", got.Audit, got.AuditOf, got.Workload.TopicSettings)
	}
	if len(got.Events) != 2 || got.Events[0].Name != "down" || got.Events[1].AtSeconds < 0.1 || *got.Produce.LongestGapMs < 500 {
		t.Errorf("got %+v and a gap of %v ms", got.Events, *got.Produce.LongestGapMs)
	}
}

// The broker comes back as a new leader may, without what the consumer has read.
func TestARecordThatWasConsumedCanStillBeLost(t *testing.T) {
	t.Parallel()
	cluster, options := fakeBroker(t)
	watched := &watchedFactory{}
	options.Factory, options.Patience = watched, time.Second
	options.Events = []Event{{Name: "forget", Do: func(context.Context, int32) error {
		watched.awaitConsumed(t, 600)
		return errors.Join(cluster.DeleteTopic("run"), cluster.CreateTopic("run", 3, nil))
	}}}
	got := mustRun(t, shortLoad("acks=1"), options)
	if got.Audit.Lost != 600 || got.Audit.Consumed != 0 || got.Audit.Clean || !got.Audit.Complete || got.Groups[0].Audit.Consumed != 600 {
		t.Errorf("got %+v, and live %+v", got.Audit, got.Groups[0].Audit)
	}
}

func TestAFailedEventFailsTheRun(t *testing.T) {
	t.Parallel()
	_, options := fakeBroker(t)
	options.Events = []Event{{Name: "kill", Do: func(context.Context, int32) error { return errors.New("no /home/ann/broker") }}}
	got, err := Run(t.Context(), shortLoad(), options)
	if err == nil || got.Status != result.Failed || got.Audit.Complete || got.Events[0].Error != "no PATH" {
		t.Errorf("%v: %+v, %+v", err, got.Audit, got.Events)
	}
	options.Events[0].At = time.Hour
	if got, err := Run(t.Context(), shortLoad(), options); got != nil || !strings.Contains(err.Error(), "outside") {
		t.Errorf("an event after the run: %v", err)
	}
}
