package crash

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

func TestAFlippedBitInPebblesLogIsNotTakenForItsEnd(t *testing.T) {
	d, config := simdisk.New(), millrace.Config{DataDir: "/data"}
	broker, err := millrace.Start(disk.WithFS(t.Context(), d), config)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := rawclient.Dial(broker.Addr())
	if err == nil {
		_, err = rawclient.Call[*kmsg.CreateTopicsResponse](conn, rawclient.CreateTopic("t", 1, nil))
		_ = conn.Close()
	}
	if err != nil || broker.Close() != nil {
		t.Fatal(err, broker.Close())
	}
	names, _ := d.List("/data/raft")
	for _, name := range names {
		if info, _ := d.Stat("/data/raft/" + name); strings.HasSuffix(name, ".log") && info.Size() > 0 {
			if err := d.FlipBit("/data/raft/"+name, info.Size()/2, 0); err != nil {
				t.Fatal(err)
			}
		}
	}
	if broker, err = millrace.Start(disk.WithFS(t.Context(), d), config); err == nil {
		_ = broker.Close()
	}
	if err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("the start gave %v", err)
	}
}
