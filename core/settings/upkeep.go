package settings

import (
	"errors"
	"math"
	"strconv"
	"time"
)

// LogUpkeep is the settings of the work that is done on logs in the background.
type LogUpkeep struct {
	RetentionCheckInterval time.Duration
	VerifyBytesPerSecond   int64

	Cleaning       bool
	CleanerThreads int
	CleanerBackoff time.Duration
	// CleanerKeyBytes and CleanerBytesPerSecond are for all threads together.
	CleanerKeyBytes       int64
	CleanerBytesPerSecond float64
}

var logUpkeepSettings = []setting[Broker]{
	{"log.cleaner.backoff.ms", "15000", millis(0, func(b *Broker) *time.Duration { return &b.CleanerBackoff })},
	{"log.cleaner.dedupe.buffer.size", "134217728", number(1, math.MaxInt64, func(b *Broker) *int64 { return &b.CleanerKeyBytes })},
	{"log.cleaner.enable", "true", flag(func(b *Broker) *bool { return &b.Cleaning })},
	{"log.cleaner.io.max.bytes.per.second", "104857600", parseCleanerRate},
	{"log.cleaner.threads", "1", number(0, 1024, func(b *Broker) *int { return &b.CleanerThreads })},
	{"log.retention.check.interval.ms", "300000", millis(1, func(b *Broker) *time.Duration { return &b.RetentionCheckInterval })},
	{"log.verify.bytes.per.second", "16777216", number(0, math.MaxInt64, func(b *Broker) *int64 { return &b.VerifyBytesPerSecond })},
}

// parseCleanerRate takes a fraction or an exponent, since Kafka's default is the largest double.
func parseCleanerRate(b *Broker, text string) (err error) {
	if b.CleanerBytesPerSecond, err = strconv.ParseFloat(text, 64); err == nil && b.CleanerBytesPerSecond >= 1 {
		return nil
	}
	return errors.New("a number of at least 1")
}
