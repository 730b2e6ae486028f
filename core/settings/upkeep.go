package settings

import (
	"math"
	"time"
)

// LogUpkeep is the settings of the work that is done on logs in the background.
type LogUpkeep struct {
	RetentionCheckInterval time.Duration
	VerifyBytesPerSecond   int64
}

var logUpkeepSettings = []setting[Broker]{
	{"log.retention.check.interval.ms", "300000", millis(1, func(b *Broker) *time.Duration { return &b.RetentionCheckInterval })},
	{"log.verify.bytes.per.second", "16777216", number(0, math.MaxInt64, func(b *Broker) *int64 { return &b.VerifyBytesPerSecond })},
}
