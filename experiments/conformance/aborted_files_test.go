package conformance

import (
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAnOnlyReplicaRebuildsADamagedListOfAbortsFromItsLog(t *testing.T) {
	const moreThanACheckpointHolds = 129
	millraceOnly(t)
	b, c := connectToNew(t)
	p, x := c.newTopic(1, settings{"unclean.leader.election.enable": "true"}), c.newTransactor(bumpsEpoch)
	for range moreThanACheckpointHolds {
		x.write(p, "aborted")
		wantCode(t, "EndTxn", x.decide(aborts), nil)
	}
	x.write(p, "committed")
	x.end(commits)
	path := strings.TrimSuffix(b.segmentPath(p, 0), ".log") + ".aborted"
	reopenAfter := func(change func() error) {
		check(t, b.Close())
		check(t, change())
		b = startOn(t, b.files, b.config)
		c = b.connect(t)
		eventually(t, "read_uncommitted is served", func() bool { return c.fetch(p.Fetch(0)).ErrorCode == 0 })
	}

	reopenAfter(func() error {
		entries, err := os.ReadFile(path)
		check(t, err)
		entries[0] ^= 1
		return os.WriteFile(path, entries, 0o600)
	})
	wantCode(t, "read_committed", c.fetch(committedOnly(p.Fetch(0))).ErrorCode, kerr.KafkaStorageError)
	reopenAfter(func() error { return os.Remove(path) })
	c.wantCommitted(p, "committed")
}
