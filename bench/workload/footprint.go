package workload

import (
	"maps"
	"math"
	"strconv"
	"time"
)

const (
	minSegmentBytes = 1 << 20 // the least that Kafka takes
	maxSegmentBytes = 128 << 20

	// recordOverhead is about what a batch adds to each record's key and value.
	recordOverhead = 12
	// assumedBytesPerSecond is the pace at which an estimate fills and drains a backlog.
	assumedBytesPerSecond = 200e6
)

// Topic returns the settings that the run's topics are created with. Small
// segments that are deleted at once keep a long run from filling the disk.
func (w *Workload) Topic() map[string]string {
	settings := map[string]string{}
	if w.RetainBytes > 0 {
		lanes := int64(w.Lanes())
		retention := max(w.RetainBytes/lanes, minSegmentBytes)
		// Kafka refuses a batch that is larger than a segment.
		segment := max(min((retention+w.Backlog/lanes)/4, maxSegmentBytes), minSegmentBytes, int64(2*w.RecordSize))
		// Retention must not take a backlog. Keys may put all of it in one lane.
		if backlog := int64(w.stored(float64(w.Backlog) / w.MeanSize())); w.Keys.Keyed() {
			retention += backlog
		} else {
			retention += min(2*backlog/lanes, backlog)
		}
		settings["retention.bytes"] = strconv.FormatInt(retention, 10)
		settings["segment.bytes"] = strconv.FormatInt(segment, 10)
		settings["file.delete.delay.ms"] = "0"
	}
	maps.Copy(settings, w.TopicSettings)
	return settings
}

// stored returns about the bytes that records take in a log, uncompressed.
func (w *Workload) stored(records float64) float64 {
	return records * (w.MeanSize() + float64(w.Keys.Bytes()+recordOverhead))
}

// ExpectedBytes returns about the most that all replicas together store at one
// time: what the run writes, or what retention keeps if that is less. It is
// +Inf for a flat-out run that retention does not bound.
func (w *Workload) ExpectedBytes() float64 {
	written := math.Inf(1)
	if w.Rate > 0 || w.Backlog > 0 {
		written = w.stored(float64(w.Backlog)/w.MeanSize() + w.Rate*w.ExpectedTime().Seconds())
	}
	settings := w.Topic()
	if retention, err := strconv.ParseFloat(settings["retention.bytes"], 64); err == nil && retention >= 0 {
		segment, _ := strconv.ParseFloat(settings["segment.bytes"], 64)
		written = min(written, (retention+segment)*float64(w.Lanes()))
	}
	return written * float64(w.Replicas)
}

// ExpectedTime returns about how long one run is under load, without starting
// brokers. How fast a backlog is filled and drained is a guess.
func (w *Workload) ExpectedTime() time.Duration {
	if w.Backlog == 0 {
		return w.Warmup + w.Duration
	}
	seconds := float64(w.Backlog) * float64(w.Replicas+w.Groups) / assumedBytesPerSecond
	return time.Duration(min(seconds, 365*MaxDuration.Seconds()) * float64(time.Second))
}
