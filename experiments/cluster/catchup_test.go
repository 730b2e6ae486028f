package main

import (
	"bytes"
	"os"
	"testing"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

func TestAnAbsentFollowerCopiesOnlyWhatItLacks(t *testing.T) {
	for name, meanwhile := range map[string]func(*lab){
		"from the same leader": func(*lab) {},
		"after the others restarted": func(l *lab) {
			l.stop(1)
			l.stop(2)
			l.start(1, 2)
		},
		"after the others were killed": func(l *lab) {
			l.kill(1, 2)
			l.start(1, 2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, 3, fixedLeaders).startAll()
			l.createOn(settings{"segment.bytes": "4000000"}, 1, 2, 3)
			d := l.newLoad(1)
			d.write(20_000)
			l.awaitSameLogs()
			l.stop(3)
			had := int64(len(l.stored(3, 0)))
			d.write(1000)
			meanwhile(l)
			l.start(3)
			l.awaitSameLogs()

			lacked := int64(len(l.stored(3, 0))) - had
			l.awaitTrue("the copy to be counted", func() bool { return l.metric(3, "millrace_appended_bytes_total") >= lacked })
			if appended := l.metric(3, "millrace_appended_bytes_total"); appended != lacked {
				t.Errorf("it lacked %d bytes, and appended %d", lacked, appended)
			}
			// This would show a copy of whole segments, which is no append.
			if usage, known := l.brokers[3].Usage(); known && usage.WrittenBytes > had/2 {
				t.Errorf("it had %d bytes and lacked %d, and wrote %d", had, lacked, usage.WrittenBytes)
			}
			l.lead(3, 1, 2)
			d.audit()
		})
	}
}

func TestAFollowerBehindRetentionIsRebuilt(t *testing.T) {
	l := newLab(t, 3, settings{"log.retention.check.interval.ms": "100", "auto.leader.rebalance.enable": "false"}).startAll()
	l.createOn(settings{"segment.bytes": "1100000", "retention.bytes": "3000000"}, 1, 2, 3)
	d := l.newLoad(1)
	d.expires = true
	const had = 100
	d.write(had)
	l.awaitSameLogs()
	l.stop(3)
	d.write(8000)
	conn, err := rawclient.Dial(l.brokers[l.leader()].Address)
	must(t, err)
	defer func() { _ = conn.Close() }()
	l.awaitTrue("retention to pass the follower's end", func() bool {
		start, err := conn.Offset(firstPartition, rawclient.Earliest)
		return err == nil && start > had
	})

	d.during(testRate/10, func() {
		l.start(3)
		l.lead(3, 1, 2)
	})
	if report := d.audit(); report.Consumed*recordSize < 2_500_000 {
		t.Errorf("retention keeps 3 MB, and the rebuilt replica has only %d records", report.Consumed)
	}
	l.awaitTrue("the logs to end alike", func() bool {
		rebuilt, other := l.stored(3, 0), l.stored(1, 0)
		return bytes.HasSuffix(rebuilt, other) || bytes.HasSuffix(other, rebuilt)
	})
}

func TestAWipedBrokerIsRebuilt(t *testing.T) {
	l := newLab(t, 3, fixedLeaders).startAll()
	l.create(3, 3)
	d := l.newLoad(3)
	d.write(3000)
	d.during(testRate, func() {
		l.kill(1)
		must(t, os.RemoveAll(l.launches[1].DataDir))
		l.awaitBrokers()
		l.start(1)
		l.awaitPreferred()
	})
	l.awaitSameLogs()
	// Its copies and its vote now have to count.
	l.kill(2)
	d.write(30)
	d.audit()
	l.awaitBrokers()
	l.expectMetadataWrite()
}
