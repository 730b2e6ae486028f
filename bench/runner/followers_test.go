package runner

import (
	"bytes"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/audit"
)

func TestAReplicatedRunFirstWritesToEveryLaneAtAcksAll(t *testing.T) {
	for _, driver := range []string{"client", "raw"} {
		cluster := kfake.MustCluster(kfake.NumBrokers(3))
		t.Cleanup(cluster.Close)
		var mutex sync.Mutex
		marked := map[int32]bool{}
		onEach(cluster, kmsg.Produce, func(request *kmsg.ProduceRequest) {
			mutex.Lock()
			defer mutex.Unlock()
			for _, partition := range request.Topics[0].Partitions {
				if request.Acks == -1 && bytes.Contains(partition.Records, []byte(audit.Marker)) {
					marked[partition.Partition] = true
				} else if len(marked) < 3 {
					t.Errorf("%s: the load began with %d of 3 lanes marked", driver, len(marked))
				}
			}
		})
		load := shortLoad("acks=0")
		load.Driver, load.Replicas, load.Warmup = driver, 3, 0
		got := mustRun(t, load, Options{Bootstrap: cluster.ListenAddrs(), Topic: "run"})
		if want := (audit.Report{Sent: 400, Consumed: 400, Clean: true, Complete: true}); got.Audit != want {
			t.Errorf("%s: the markers disturbed the audit: %+v", driver, got.Audit)
		}
		if read := *got.Consume.RecordsPerSecond * got.MeasuredSeconds; read > 400.5 {
			t.Errorf("%s: %v of 400 records were read in the window", driver, read)
		}
	}
}

func TestARunDoesNotStartWithoutItsFollowers(t *testing.T) {
	t.Parallel()
	cluster := kfake.MustCluster(kfake.NumBrokers(2))
	defer cluster.Close()
	cluster.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return nil, errors.New("no answer"), true
	})
	load := shortLoad("acks=0")
	load.Replicas = 2
	got, err := Run(t.Context(), load, Options{Bootstrap: cluster.ListenAddrs(), Topic: "run", Patience: time.Second})
	if got != nil || err == nil || !strings.Contains(err.Error(), "did not confirm a write at acks=all") || cluster.TopicInfo("run") != nil {
		t.Errorf("a result: %v; the error: %v", got != nil, err)
	}
}

func TestLostRecordsAreNotLag(t *testing.T) {
	t.Parallel()
	cluster, options := fakeBroker(t)
	tamper(t, cluster, func(values [][]byte) [][]byte { return values[:1] })
	got := mustRun(t, shortLoad("acks=1", "linger.ms=20"), options)
	if lag := *got.Consume.LagRecords; got.Audit.Lost == 0 || lag > got.Audit.Sent-got.Audit.Lost {
		t.Errorf("a lag of %d, with %+v", lag, got.Audit)
	}
}
