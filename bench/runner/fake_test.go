package runner

import (
	"encoding/binary"
	"hash/crc32"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/bench/result"
	"github.com/millrace/millrace/bench/workload"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fakeBroker is franz-go's in-memory broker, and the options that reach it.
func fakeBroker(t *testing.T) (*kfake.Cluster, Options) {
	t.Helper()
	cluster := kfake.MustCluster(kfake.NumBrokers(1))
	t.Cleanup(cluster.Close)
	return cluster, Options{Bootstrap: cluster.ListenAddrs(), Topic: "run"}
}

// shortLoad is 600 records in 300 ms, of which the last 400 are measured.
func shortLoad(properties ...string) workload.Workload {
	load := workload.Default()
	load.Partitions, load.Rate, load.Warmup, load.Duration, load.RetainBytes = 3, 2000, 100*time.Millisecond, 200*time.Millisecond, 0
	for _, pair := range append([]string{"batch.size=4096", "fetch.max.wait.ms=50"}, properties...) {
		name, value, _ := strings.Cut(pair, "=")
		load.Properties = append(load.Properties, workload.Setting{Name: name, Value: value})
	}
	return load
}

func mustRun(t *testing.T, load workload.Workload, options Options) *result.Result {
	t.Helper()
	measured, err := Run(t.Context(), load, options)
	if err != nil {
		t.Fatal(err)
	}
	return measured
}

// onEach calls see with every request of a kind, before the broker handles it.
func onEach[Request kmsg.Request](cluster *kfake.Cluster, key kmsg.Key, see func(Request)) {
	cluster.ControlKey(int16(key), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		see(request.(Request))
		return nil, nil, false
	})
}

// tamper is rewrite for records without keys.
func tamper(t *testing.T, cluster *kfake.Cluster, change func(values [][]byte) [][]byte) {
	rewrite(t, cluster, func(_ [16]byte, _ int32, records []kmsg.Record) (changed []kmsg.Record) {
		var values [][]byte
		for _, record := range records {
			values = append(values, record.Value)
		}
		for _, value := range change(values) {
			changed = append(changed, kmsg.Record{Value: value})
		}
		return changed
	})
}

// rewrite makes the broker store what change returns in place of each batch's
// records, under a valid checksum, and acknowledge the batch as usual.
func rewrite(t *testing.T, cluster *kfake.Cluster, change func(topic [16]byte, partition int32, records []kmsg.Record) []kmsg.Record) {
	onEach(cluster, kmsg.Produce, func(request *kmsg.ProduceRequest) {
		for _, topic := range request.Topics {
			for i := range topic.Partitions {
				partition := &topic.Partitions[i]
				var batch kmsg.RecordBatch
				if err := batch.ReadFrom(partition.Records); err != nil {
					t.Error(err)
				}
				partition.Records = encodeBatch(batch, change(topic.TopicID, partition.Partition, decodeRecords(t, batch.Records)))
			}
		}
	})
}

func decodeRecords(t *testing.T, rest []byte) (records []kmsg.Record) {
	for len(rest) > 0 {
		length, size := binary.Varint(rest)
		var record kmsg.Record
		if err := record.ReadFrom(rest[:size+int(length)]); err != nil {
			t.Error(err)
		}
		records, rest = append(records, record), rest[size+int(length):]
	}
	return records
}

func encodeBatch(batch kmsg.RecordBatch, records []kmsg.Record) []byte {
	batch.Records, batch.NumRecords, batch.LastOffsetDelta = nil, int32(len(records)), int32(len(records)-1)
	for i, given := range records {
		record := kmsg.Record{OffsetDelta: int32(i), Key: given.Key, Value: given.Value}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch.Records = record.AppendTo(batch.Records)
	}
	const lengthAt, crcAt = 8, 17
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[lengthAt:], uint32(len(encoded)-lengthAt-4))
	binary.BigEndian.PutUint32(encoded[crcAt:], crc32.Checksum(encoded[crcAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}
