package settings

import (
	"math"
	"time"
)

// Transactions is the settings of the transaction coordinator.
type Transactions struct {
	MaxTransactionMillis int32
	// A transactional id is forgotten once it has been unused for IDExpiry.
	IDExpiry time.Duration
	// How often to look for transactions that have timed out, and for such ids.
	AbortCheckInterval, IDCheckInterval time.Duration
}

var transactionSettings = []setting[Broker]{
	{"transaction.abort.timed.out.transaction.cleanup.interval.ms", "10000", millis(1, func(b *Broker) *time.Duration { return &b.AbortCheckInterval })},
	{"transaction.max.timeout.ms", "900000", number(1, math.MaxInt32, func(b *Broker) *int32 { return &b.MaxTransactionMillis })},
	{"transaction.remove.expired.transaction.cleanup.interval.ms", "3600000", millis(1, func(b *Broker) *time.Duration { return &b.IDCheckInterval })},
	{"transactional.id.expiration.ms", "604800000", millis(1, func(b *Broker) *time.Duration { return &b.IDExpiry })},
}
