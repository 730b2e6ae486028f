package api

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/partition/aborted"
	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/core/wire"
)

const (
	topicIDFetch  = 13
	readCommitted = 1
)

// topicKey is how a Fetch names a topic: by name, or from version 13 by id.
type topicKey struct {
	name string
	id   ident.UUID
}

// fetched is one partition of a Fetch.
type fetched struct {
	wanted
	assignment *metadata.Partition
	// source is nil if there is nothing to read.
	source *partition.Partition

	err     error
	view    partition.View
	records disk.Range
	// aborted is the aborted transactions among the records, under read_committed.
	aborted  []aborted.Transaction
	diverged kmsg.FetchResponseTopicPartitionDivergingEpoch
	// behind is set if more could be read at once than this response holds.
	behind bool
}

func (c call) fetch(e wire.Exchange, head header) {
	decoded, ok := decode(e, head)
	if !ok {
		return
	}
	request := decoded.(*kmsg.FetchRequest)
	response := request.ResponseKind().(*kmsg.FetchResponse)
	session, err := c.sessions.resume(request, c.client.Principal, c.Settings.FetchSessions)
	response.ErrorCode, response.SessionID = refusal.Code(err), session.id
	partitions := c.locate(session.partitions, request.Version)
	c.poll(request, partitions)
	c.sessions.remember(session, partitions, request.SessionEpoch != openingEpoch)
	if request.SessionEpoch > 0 {
		partitions = slices.DeleteFunc(partitions, (*fetched).unchanged)
	}
	e.Respond(encodeFetch(head, response, c.describeFetched(request, response, partitions)))
}

func (c call) locate(partitions []wanted, version int16) []*fetched {
	image, all, located := c.Cluster.Image(), make([]fetched, len(partitions)), make([]*fetched, len(partitions))
	var denied error
	for i, w := range partitions {
		topic, f := image.Topics[w.topic.name], &all[i]
		if version >= topicIDFetch {
			topic = image.TopicByID(w.topic.id)
		}
		f.wanted, f.assignment, located[i] = w, topic.Partition(w.partition), f
		f.source, f.err = c.partition(topic, w.partition)
		if f.existed = w.existed || topic != nil; !f.existed && version >= topicIDFetch {
			f.err = kerr.UnknownTopicID
		} else if errors.Is(f.err, errInternalTopic) {
			f.err = nil // It reads as empty.
		}
		if c.exempt || topic == nil && version >= topicIDFetch {
			continue
		}
		// A session's partitions are checked at every request, so a permission that is taken away ends the reading.
		if name := w.topic.name; i == 0 || w.topic != partitions[i-1].topic {
			if topic != nil {
				name = topic.Name
			}
			denied = c.checkTopic(name)
		}
		if denied != nil {
			f.assignment, f.source, f.err = nil, nil, denied
		}
	}
	return located
}

// marks is what a client is told of where a partition's records are.
type marks struct{ highWatermark, lastStable, start batch.Offset }

var noMarks = marks{batch.NoOffset, batch.NoOffset, batch.NoOffset}

func (f *fetched) marks() marks {
	if f.err != nil {
		return noMarks
	}
	return marks{f.view.HighWatermark(), f.view.LastStable(), f.view.Start}
}

func (f *fetched) unchanged() bool {
	return f.err == nil && f.records.Length == 0 && f.diverged.Epoch < 0 && f.marks() == f.told
}

// poll reads the partitions, again and again, until they have the bytes that the
// request waits for or its time is up.
func (c call) poll(request *kmsg.FetchRequest, partitions []*fetched) {
	if c.read(request, partitions) || request.MaxWaitMillis <= 0 {
		return
	}
	wake := make(chan struct{}, 1)
	for _, f := range partitions {
		if f.source != nil {
			f.source.Watch(wake)
			defer f.source.Unwatch(wake)
		}
	}
	timeout := time.NewTimer(min(time.Duration(request.MaxWaitMillis)*time.Millisecond, maxTimeout))
	defer timeout.Stop()
	for expired := false; !c.read(request, partitions) && !expired; {
		select {
		case <-wake:
		case <-timeout.C:
			expired = true
		case <-c.ctx.Done():
			expired = true
		}
	}
}

// read reads every partition anew, and tells whether to answer now.
func (c call) read(request *kmsg.FetchRequest, partitions []*fetched) (enough bool) {
	limit, total := min(int64(request.MaxBytes), c.Settings.MaxFetchBytes), int64(0)
	for _, f := range partitions {
		// The first batch goes whole, so that no batch is too large to be consumed.
		f.read(min(int64(f.asked.PartitionMaxBytes), limit-total), total == 0, request.IsolationLevel == readCommitted)
		total += f.records.Length
		enough = enough || f.err != nil || f.diverged.Epoch >= 0 || f.behind
	}
	return enough || len(partitions) == 0 || total >= int64(request.MinBytes)
}

func (f *fetched) read(maxBytes int64, atLeastOne, committed bool) {
	f.records.Release()
	f.records, f.aborted, f.behind = disk.Range{}, nil, false
	f.diverged.Default()
	if f.source == nil {
		return
	}
	if f.view, f.err = f.source.View(batch.Epoch(f.asked.CurrentLeaderEpoch)); f.err != nil {
		return
	}
	offset := batch.Offset(f.asked.FetchOffset)
	if last := batch.Epoch(f.asked.LastFetchedEpoch); last >= 0 && offset >= f.view.Start {
		switch epoch, end := f.view.EndOfEpoch(last); {
		case end == batch.NoOffset:
			f.err = kerr.OffsetOutOfRange
			return
		case epoch < last || end < offset:
			f.diverged.Epoch, f.diverged.EndOffset = int32(epoch), int64(end)
			return
		}
	}
	var run segmentlog.Run
	end := f.view.HighWatermark()
	if committed {
		end = f.view.LastStable()
		run, f.aborted, f.err = f.view.ReadCommitted(offset, maxBytes, atLeastOne)
	} else {
		run, f.err = f.view.Read(offset, maxBytes, atLeastOne)
	}
	f.records, f.behind = run.Range, run.Length > 0 && run.To.Offset < end
}

// describeFetched fills in the response, with one entry for each topic, and
// returns the records of its partitions in their order there.
func (c call) describeFetched(request *kmsg.FetchRequest, response *kmsg.FetchResponse, partitions []*fetched) [][]disk.Range {
	var records [][]disk.Range
	var moved []metadata.Broker
	places := map[topicKey]int{}
	for _, f := range partitions {
		place, known := places[f.topic]
		if !known {
			place, places[f.topic] = len(records), len(records)
			response.Topics, records = append(response.Topics, kmsg.FetchResponseTopic{Topic: f.topic.name, TopicID: f.topic.id}), append(records, nil)
		}
		p := kmsg.NewFetchResponseTopicPartition()
		p.Partition, p.ErrorCode, p.HighWatermark, p.DivergingEpoch = f.asked.Partition, refusal.Code(f.err), int64(batch.NoOffset), f.diverged
		c.Refusals.Add(kmsg.Fetch.Int16(), p.ErrorCode)
		switch {
		case f.err == nil:
			p.HighWatermark, p.LastStableOffset, p.LogStartOffset = int64(f.view.HighWatermark()), int64(f.view.LastStable()), int64(f.view.Start)
			if request.IsolationLevel == readCommitted {
				p.AbortedTransactions = make([]kmsg.FetchResponseTopicPartitionAbortedTransaction, len(f.aborted))
			}
			for i, t := range f.aborted {
				p.AbortedTransactions[i].ProducerID, p.AbortedTransactions[i].FirstOffset = int64(t.Producer), int64(t.First)
			}
		case f.assignment == nil:
			p.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
		case request.Version >= 16:
			p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = c.redirect(f.err, f.assignment, &moved)
		}
		response.Topics[place].Partitions, records[place] = append(response.Topics[place].Partitions, p), append(records[place], f.records)
	}
	for _, broker := range moved {
		described := kmsg.FetchResponseBroker{NodeID: int32(broker.ID), Rack: optional(broker.Rack)}
		described.Host, described.Port = c.endpoint(broker)
		response.Brokers = append(response.Brokers, described)
	}
	return records
}
