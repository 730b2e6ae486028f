package crash

import (
	"testing"

	"github.com/millrace/millrace/core/disk/simdisk"
)

var (
	powerLosses = []crash{cutPower}
	either      = []crash{cutPower, kill}
	inPebble    = simdisk.Match(simdisk.Mutations).In("raft")

	powerLoss = scenario{lives: 4, crashes: powerLosses, at: simdisk.Mutations, within: 250}
)

func TestPowerLoss(t *testing.T) { eachSeed(t, 8, powerLoss.test) }

// A kill leaves writes in the cache, which the next broker must flush before it vouches for them.
func TestKillsAndPowerLosses(t *testing.T) {
	eachSeed(t, 3, scenario{lives: 5, crashes: either, at: simdisk.Mutations, within: 150}.test)
}

func TestKillUnderWriteCaching(t *testing.T) {
	eachSeed(t, 2, scenario{lives: 3, crashes: []crash{kill}, at: simdisk.Mutations, within: 150, writeCaching: true}.test)
}

func TestPowerLossAfterACleanStop(t *testing.T) {
	eachSeed(t, 2, scenario{lives: 2, crashes: powerLosses, at: simdisk.Mutations, within: 150, writeCaching: true, stopFirst: true}.test)
}

func TestCrashDuringACheckpoint(t *testing.T) {
	eachSeed(t, 1, scenario{lives: 2, crashes: either, at: inPebble, within: 4}.test)
}

func TestCrashDuringRetention(t *testing.T) {
	at := func(op simdisk.Op) bool { return inPebble(op) || op.Kind == simdisk.Remove }
	eachSeed(t, 3, scenario{lives: 4, crashes: either, at: at, within: 30, retention: true}.test)
}

func TestFailedOperationThenPowerLoss(t *testing.T) {
	eachSeed(t, 3, scenario{lives: 3, crashes: powerLosses, at: simdisk.Mutations, within: 150, failFirst: true}.test)
}

func TestFailedPebbleThenPowerLoss(t *testing.T) {
	eachSeed(t, 2, scenario{lives: 2, crashes: powerLosses, at: inPebble, within: 6, failFirst: true, retention: true}.test)
}
