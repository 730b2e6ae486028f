package rawdriver

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// abortedList follows the list that a fetch at read_committed gives with a lane's batches.
type abortedList struct {
	// ahead has the transactions that begin after the last batch, in order.
	ahead []kmsg.FetchResponseTopicPartitionAbortedTransaction
	// within has the producers whose batches are aborted, until their markers.
	within map[int64]bool
}

// reset sorts the list in place.
func (a *abortedList) reset(list []kmsg.FetchResponseTopicPartitionAbortedTransaction) {
	clear(a.within)
	if a.ahead = list; len(list) > 0 && a.within == nil {
		a.within = map[int64]bool{}
	}
	slices.SortFunc(list, func(x, y kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(x.FirstOffset, y.FirstOffset)
	})
}

// covers reports whether a transactional batch is of an aborted transaction. It must be
// given every such batch in order, markers too.
func (a *abortedList) covers(producerID, lastOffset int64) bool {
	for ; len(a.ahead) > 0 && a.ahead[0].FirstOffset <= lastOffset; a.ahead = a.ahead[1:] {
		a.within[a.ahead[0].ProducerID] = true
	}
	return a.within[producerID]
}

// end follows covers for an abort marker.
func (a *abortedList) end(producerID int64) { delete(a.within, producerID) }
