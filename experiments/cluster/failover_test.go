package main

import "testing"

// testRate is the records a second of a test's load.
const testRate = 1000

func TestAFollowerTakesOverAndNothingIsLost(t *testing.T) {
	for name, prepare := range map[string]func(*lab) fault{"kill": killing, "pause": pausing, "partition": partitioning} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, 3, fixedLeaders)
			f := prepare(l)
			l.startAll().createOn(nil, 1, 2, 3)
			before, d := l.awaitSettled()[0], l.newLoad(1)
			d.during(testRate, func() {
				f.begin(1)
				if after := l.awaitSettled()[0]; after.LeaderEpoch <= before.LeaderEpoch {
					t.Errorf("broker %d leads in epoch %d, after epoch %d", after.Leader, after.LeaderEpoch, before.LeaderEpoch)
				}
				f.end(1)
			})
			l.awaitSameLogs()
			l.awaitPreferred()
			d.audit()
		})
	}
}

func TestAnIsolatedLeadersUnreplicatedRecordsAreReplaced(t *testing.T) {
	l := newLab(t, 3, fixedLeaders)
	r := l.relayPeers()
	l.startAll().createOn(nil, 1, 2, 3)
	r.isolate(1)
	_, err := l.produce(1, 1, oneRecord())
	must(t, err)
	l.awaitSettled()
	d := l.newLoad(1)
	d.write(100)
	// What the relay holds dies with the connection, as in a partition that outlasts TCP's patience.
	l.kill(1)
	r.heal(1)
	l.start(1)
	l.awaitSameLogs()
	l.awaitPreferred()
	d.audit()
}

func TestARollingRestartGivesClientsNoError(t *testing.T) {
	l := newLab(t, 3, nil).startAll()
	rollingRestart(l, testRate)
	l.awaitSameLogs()
}

func TestLeadersReturnToPreferredReplicasUnasked(t *testing.T) {
	l := newLab(t, 3, settings{"leader.imbalance.check.interval.seconds": "1"}).startAll()
	l.expectEven(l.create(6, 3))
	l.kill(1)
	l.awaitSettled()
	l.start(1)
	l.awaitPartitions("the preferred leaders", ledByPreferred)
}
