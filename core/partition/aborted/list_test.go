package aborted

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/core/segmentlog"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// filled returns a list over three files, as a power loss leaves it.
func filled(t *testing.T) (list List, all []Transaction, d *simdisk.Disk) {
	d = simdisk.New()
	must(t, disk.MkdirDurable(d, "/p"))
	for i := range batch.Offset(2*fileEntries + 1100) {
		all = append(all, Transaction{Producer: batch.ProducerID(i % 3), First: 10*i - 25, Marker: 10 * i, Stable: 10*i - 15})
		if list = list.Add(all[i]); i%1000 == 999 {
			var err error
			list, err = list.Store(Folder{d, "/p"})
			must(t, err)
			if len(list.Recent) > maxRecent {
				t.Fatalf("%d entries stay in memory", len(list.Recent))
			}
		}
	}
	return list, all, d.PowerLoss(nil)
}

func TestBetweenFindsWhatAScanOfEverythingWould(t *testing.T) {
	list, all, d := filled(t)
	folder, rng := Folder{d, "/p"}, rand.New(rand.NewPCG(1, 2))
	for _, floor := range []batch.Offset{0, 10*fileEntries + 5} {
		list.Floor = floor
		list, err := list.Prune(folder)
		must(t, errors.Join(err, list.Sweep(folder), list.Check(folder)))
		if names, _ := d.List("/p"); len(names) != 3-int(floor/10/fileEntries) {
			t.Errorf("with floor %d the files are %v", floor, names)
		}
		for range 100 {
			from := []batch.Offset{0, 10 * fileEntries, 20 * fileEntries, list.StoredBefore}[rng.IntN(4)] + batch.Offset(rng.IntN(3000)) - 1500
			to := from + 1 + batch.Offset(rng.IntN(3000))
			got, err := list.Between(folder, from, to)
			must(t, err)
			want := slices.DeleteFunc(slices.Clone(all), func(a Transaction) bool { return a.Marker < max(from, floor) || a.First >= to })
			if !slices.Equal(got, want) {
				t.Fatalf("from %d to %d: got %d transactions, want %d", from, to, len(got), len(want))
			}
		}
	}
}

func TestDamageIsReportedAndNeverTakenForNoAborts(t *testing.T) {
	list, _, d := filled(t)
	folder := Folder{d, "/p"}
	must(t, d.FlipBit(folder.path(0), 5*entrySize+9, 0))
	if _, err := list.Between(folder, 0, 100); !errors.Is(err, segmentlog.ErrDamaged) {
		t.Errorf("a flipped bit gave %v", err)
	}
	file, err := d.Open(folder.path(list.To))
	must(t, err)
	must(t, errors.Join(file.Truncate(entrySize), file.Close()))
	if err := list.Check(folder); !errors.Is(err, segmentlog.ErrDamaged) {
		t.Errorf("a short file gave %v", err)
	}
	must(t, d.Remove(folder.path(fileEntries)))
	if _, err := list.Between(folder, 15*fileEntries, 16*fileEntries); !errors.Is(err, segmentlog.ErrDamaged) {
		t.Errorf("a missing file gave %v", err)
	}
}
