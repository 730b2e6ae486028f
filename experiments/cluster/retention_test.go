package main

import (
	"testing"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// retainingOn starts three brokers, of which only one applies retention, and
// writes more than it keeps to a partition that broker 1 leads.
func retainingOn(t *testing.T, id int) *lab {
	l := newLab(t, 3, fixedLeaders)
	l.launches[id].Settings = settings{
		"auto.leader.rebalance.enable": "false", "log.retention.check.interval.ms": "50", "log.retention.bytes": "1500000",
	}
	l.startAll().createOn(settings{"segment.bytes": "1100000"}, 1, 2, 3)
	l.newLoad(1).write(5000)
	l.awaitTrue("retention to delete a segment", func() bool {
		return len(l.stored(id, 0)) < 2_700_000 && len(l.stored(3, 0)) >= 5000*recordSize
	})
	return l
}

func (l *lab) earliest() int64 {
	conn, err := rawclient.Dial(l.brokers[l.leader()].Address)
	must(l.t, err)
	defer func() { _ = conn.Close() }()
	start, err := conn.Offset(firstPartition, rawclient.Earliest)
	must(l.t, err)
	return start
}

func TestDeletedRecordsStayDeletedUnderAnotherLeader(t *testing.T) {
	l := retainingOn(t, 1)
	deleted := l.earliest()
	if deleted == 0 {
		t.Fatal("the leader deleted nothing")
	}
	l.lead(2, 3, 1)
	if start := l.earliest(); start < deleted {
		t.Errorf("the log began at %d, and under the next leader at %d", deleted, start)
	}

	// Without the first leader, only the others' disks can know.
	l.stop(1)
	l.stop(2)
	l.stop(3)
	l.start(2, 3)
	if start := l.earliest(); start < deleted {
		t.Errorf("the log began at %d, and after a restart at %d", deleted, start)
	}
}

func TestAFollowersRetentionDeletesOnlyItsOwnCopy(t *testing.T) {
	l := retainingOn(t, 2)
	// Without broker 3, the leader must hear from broker 2 to answer this.
	l.stop(3)
	_, err := l.produce(1, -1, oneRecord())
	must(t, err)
	if start := l.earliest(); start != 0 {
		t.Errorf("the leader's log begins at %d", start)
	}
}
