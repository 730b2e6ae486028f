package crash

import (
	"testing"

	"github.com/millrace/millrace/core/disk/simdisk"
)

var throughTheJournal = scenario{lives: 4, crashes: either, at: simdisk.Mutations, within: 250, journalled: true}

func TestCrashesWithTheJournal(t *testing.T) {
	eachSeed(t, 4, throughTheJournal.test)
}

func TestCrashDuringRetentionWithTheJournal(t *testing.T) {
	s := throughTheJournal
	s.retention = true
	eachSeed(t, 2, s.test)
}

func TestFailedOperationWithTheJournal(t *testing.T) {
	eachSeed(t, 3, scenario{lives: 3, crashes: powerLosses, at: simdisk.Mutations, within: 150, failFirst: true, journalled: true}.test)
}

// This shows that the scenarios above do rest on the journal.
func TestCheckerReportsLossesWithoutTheJournalsWrites(t *testing.T) {
	t.Parallel()
	broken := throughTheJournal
	broken.crashes, broken.always = powerLosses, simdisk.Skip(simdisk.On(".journal", simdisk.Write))
	for seed := range uint64(10) {
		if len(broken.run(t, seed)) > 0 {
			return
		}
	}
	t.Error("the checker found nothing")
}
