// Package aborted is a partition's list of aborted transactions, by which a
// read_committed consumer leaves out their records. The list is a function of the
// log. Its newest entries are in memory and in the checkpoint, and the rest in files.
//
// It is internal to Millrace and not offered as API.
package aborted

import (
	"slices"
	"sort"

	"github.com/millrace/millrace/core/batch"
)

// maxRecent is how many entries a checkpoint holds itself. With few aborts a
// partition therefore needs no file, and with many one flush covers at least so many.
const maxRecent = 128

// Transaction is one that was aborted. Its JSON form is part of the data format.
type Transaction struct {
	Producer batch.ProducerID `json:"p"`
	// First is the offset of its first record, and Marker that of its marker.
	First  batch.Offset `json:"f"`
	Marker batch.Offset `json:"m"`
	// Stable is an offset below which no transaction that ends later has records.
	Stable batch.Offset `json:"s"`
}

// List is in the order of the markers. The zero List is empty. A List is a value
// that stays as it is, provided that Add is called on each at most once, or else
// on a Fork. Its JSON form is part of the data format.
type List struct {
	// Entries are numbered from the replica's first. The files hold those from
	// From to before To, and the last of them has a marker below StoredBefore.
	From         int64        `json:"from,omitempty"`
	To           int64        `json:"to,omitempty"`
	StoredBefore batch.Offset `json:"stored_before,omitempty"`
	// Recent follows them.
	Recent []Transaction `json:"recent,omitempty"`
	// Floor hides the entries whose markers are below it.
	Floor batch.Offset `json:"floor,omitempty"`
}

// Add returns the list with a transaction whose marker is the newest.
func (l List) Add(t Transaction) List {
	l.Recent = append(l.Recent, t)
	return l
}

// Fork returns the same list, to which entries can be added without harm to l's successors.
func (l List) Fork() List {
	l.Recent = slices.Clip(l.Recent)
	return l
}

// Over returns the list with the files of another that it once was, or grew from,
// and that has since been stored or pruned.
func (l List) Over(stored List) List {
	stored.Floor = max(stored.Floor, l.Floor)
	stored.Recent = l.recentFrom(max(stored.StoredBefore, stored.Floor))
	if len(stored.Recent) < len(l.Recent) {
		stored.Recent = append([]Transaction(nil), stored.Recent...)
	}
	return stored
}

func (l List) recentFrom(marker batch.Offset) []Transaction {
	return l.Recent[sort.Search(len(l.Recent), func(i int) bool { return l.Recent[i].Marker >= marker }):]
}

// Between returns the transactions that may have records from an offset to before
// another, or a marker there. A damaged file is segmentlog.ErrDamaged, and one that
// is not there is also fs.ErrNotExist.
func (l List) Between(folder Folder, from, to batch.Offset) (found []Transaction, err error) {
	from = max(from, l.Floor)
	more := true
	visit := func(t Transaction) bool {
		if t.First < to {
			found = append(found, t)
		}
		more = t.Stable < to
		return more
	}
	if from < l.StoredBefore {
		if err := folder.scan(l.From, l.To, from, visit); err != nil {
			return nil, err
		}
	}
	for recent := l.recentFrom(from); more && len(recent) > 0; recent = recent[1:] {
		visit(recent[0])
	}
	return found, nil
}

// Store returns the list with its recent entries moved durably to the files, if
// they are many. No truncation may reach their markers afterwards.
func (l List) Store(folder Folder) (List, error) {
	if len(l.Recent) <= maxRecent {
		return l, nil
	}
	if err := folder.write(l.To, l.Recent); err != nil {
		return l, err
	}
	l.To, l.StoredBefore, l.Recent = l.To+int64(len(l.Recent)), l.Recent[len(l.Recent)-1].Marker+1, nil
	return l, nil
}

// Prune returns the list without the full files that have only markers below its
// floor. Once that list is durable, Sweep deletes them.
func (l List) Prune(folder Folder) (List, error) {
	r := reader{Folder: folder}
	defer r.close()
	for end := fileEnd(l.From); end <= l.To; end = fileEnd(l.From) {
		last, err := r.read(end-1, 1)
		if err != nil || last[0].Marker >= l.Floor {
			return l, err
		}
		l.From = end
	}
	return l, nil
}
