package api

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/transactions"
)

// listTransactions lists the ids that this broker coordinates. Clients ask every broker.
func (c call) listTransactions(request *kmsg.ListTransactionsRequest, response *kmsg.ListTransactionsResponse) {
	c, cancel := c.within(0)
	defer cancel()
	passes, err := transactionFilter(request, time.Now())
	if err != nil {
		response.ErrorCode = kerr.InvalidRegularExpression.Code
		return
	}
	for _, state := range slices.Compact(slices.Sorted(slices.Values(request.StateFilters))) {
		if !transactions.State(state).Named() {
			response.UnknownStateFilters = append(response.UnknownStateFilters, state)
		}
	}
	for _, replica := range c.Replicas.All() {
		if replica.Coordinator == nil || !replica.Coordinator.Leads() {
			continue
		}
		for _, t := range replica.Coordinator.Table.All() {
			// A pattern can be costly.
			if c.ctx.Err() != nil {
				response.ErrorCode, response.TransactionStates = kerr.RequestTimedOut.Code, nil
				return
			}
			if passes(t) {
				response.TransactionStates = append(response.TransactionStates,
					kmsg.ListTransactionsResponseTransactionState{TransactionalID: t.ID, ProducerID: int64(t.Producer.ID), TransactionState: string(t.State)})
			}
		}
	}
	slices.SortFunc(response.TransactionStates, func(a, b kmsg.ListTransactionsResponseTransactionState) int {
		return strings.Compare(a.TransactionalID, b.TransactionalID)
	})
}

func transactionFilter(request *kmsg.ListTransactionsRequest, now time.Time) (passes func(*transactions.Transaction) bool, err error) {
	var pattern *regexp.Regexp
	if given := request.TransactionalIDPattern; given != nil && *given != "" {
		if pattern, err = regexp.Compile(*given); err != nil {
			return nil, err
		}
		pattern.Longest()
	}
	states, producers := slices.Sorted(slices.Values(request.StateFilters)), slices.Sorted(slices.Values(request.ProducerIDFilters))
	return func(t *transactions.Transaction) bool {
		_, hasState := slices.BinarySearch(states, string(t.State))
		_, hasProducer := slices.BinarySearch(producers, int64(t.Producer.ID))
		return (hasState || len(states) == 0) && (hasProducer || len(producers) == 0) &&
			(request.DurationFilterMillis < 0 || now.UnixMilli()-int64(t.Started) > request.DurationFilterMillis) &&
			(pattern == nil || pattern.FindString(t.ID) == t.ID)
	}, nil
}
