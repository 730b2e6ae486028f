package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// witnessInterval is short beside a window, and too long to load the broker.
const witnessInterval = 25 * time.Millisecond

// sighting is how many records a topic had taken by a time.
type sighting struct {
	at      time.Time
	records float64
}

// testimony is a topic's growth as the broker told it, in order of time. It owes
// nothing to either tool's own counting.
type testimony []sighting

// witness follows a topic's end offsets while work runs. The topic need not exist throughout.
func witness(ctx context.Context, admin *kadm.Client, topic string, work func() error) (testimony, error) {
	ctx, stop := context.WithCancel(ctx)
	told := make(chan testimony)
	go func() {
		var seen testimony
		for ctx.Err() == nil {
			if ends, err := admin.ListEndOffsets(ctx, topic); err == nil && ends.Error() == nil && len(ends[topic]) > 0 {
				latest := sighting{at: time.Now()}
				ends.Each(func(end kadm.ListedOffset) { latest.records += float64(end.Offset) })
				seen = append(seen, latest)
			}
			time.Sleep(witnessInterval)
		}
		told <- seen
	}()
	err := work()
	stop()
	return <-told, err
}

var errUnseen = errors.New("the broker's end offsets were not seen throughout the window")

// rateDuring returns the records a second between the first and the last sighting in a window.
func (t testimony) rateDuring(from, to time.Time) (float64, error) {
	return t.rateWhere(func(s sighting) bool { return !s.at.Before(from) && !s.at.After(to) })
}

// rateBetween does the same for the time in which the topic grew from one size to another.
func (t testimony) rateBetween(from, to int64) (float64, error) {
	return t.rateWhere(func(s sighting) bool { return s.records >= float64(from) && s.records < float64(to) })
}

func (t testimony) rateWhere(inside func(sighting) bool) (float64, error) {
	seen := slices.DeleteFunc(slices.Clone(t), func(s sighting) bool { return !inside(s) })
	if len(seen) < 2 {
		return 0, errUnseen
	}
	first, last := seen[0], seen[len(seen)-1]
	return (last.records - first.records) / last.at.Sub(first.at).Seconds(), nil
}
