package cleaner

import (
	"sort"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/partition/aborted"
)

// abortWindow is how many offsets' aborted transactions are held at once.
const abortWindow = 1 << 16

// aborts tells which batches were aborted.
type aborts struct {
	replica  Replica
	from, to batch.Offset
	// byProducer has each producer's transactions in order.
	byProducer map[batch.ProducerID][]aborted.Transaction
}

func (a *aborts) has(b batch.Batch) (bool, error) {
	if !b.Transactional() {
		return false, nil
	}
	offset := b.BaseOffset()
	if offset < a.from || offset >= a.to {
		found, err := a.replica.Aborted(offset, offset+abortWindow)
		if err != nil {
			return false, err
		}
		a.from, a.to, a.byProducer = offset, offset+abortWindow, map[batch.ProducerID][]aborted.Transaction{}
		for _, t := range found {
			a.byProducer[t.Producer] = append(a.byProducer[t.Producer], t)
		}
	}
	own := a.byProducer[b.ProducerID()]
	next := sort.Search(len(own), func(i int) bool { return own[i].Marker >= offset })
	return next < len(own) && own[next].First <= offset, nil
}
