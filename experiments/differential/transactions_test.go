package differential

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

var transactionProbes = []probe{
	{api: kmsg.InitProducerID, name: " for transactions", effect: showTransaction, prepare: func(c *client) kmsg.Request {
		return producer{name: c.name("x")}.initialise()
	}},
	{api: kmsg.InitProducerID, name: " to resume", costly: true, effect: showTransaction, prepare: func(c *client) kmsg.Request {
		p := c.newProducer("x", "", false)
		p.learn(c.must(p.initialise()))
		return p.resume()
	}},
	{api: kmsg.AddPartitionsToTxn, effect: showTransaction, prepare: func(c *client) kmsg.Request { return c.newProducer("x", c.subscribed(), false).add(0) }},
	{api: kmsg.AddOffsetsToTxn, effect: showTransaction, prepare: func(c *client) kmsg.Request { return c.newProducer("x", "", false).addGroup(c.name("g")) }},
	{api: kmsg.TxnOffsetCommit, effect: showPending, prepare: func(c *client) kmsg.Request {
		p := c.newProducer("x", c.subscribed(), c.version >= 5)
		if !p.second {
			c.must(p.addGroup(c.name("g")))
		}
		return with(p.commitOffset(c.newMember(), 3), func(r *kmsg.TxnOffsetCommitRequest) { r.Topics[0].TopicID = c.topicID(p.topic) })
	}},
	{api: kmsg.EndTxn, effect: showPending, prepare: func(c *client) kmsg.Request {
		p := c.newProducer("x", c.subscribed(), c.version >= secondProtocol)
		c.writeOffset(p, c.newMember(), 3)
		return p.end(true)
	}},
	// Kafka never answers a partition that is named twice.
	{api: kmsg.WriteTxnMarkers, except: `(Topics|Partitions)=repeated`, costly: true, effect: showWrites, prepare: func(c *client) kmsg.Request {
		p := c.ongoing(false)
		return &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			ProducerID: p.id, ProducerEpoch: p.epoch, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: p.topic, Partitions: []int32{0}}},
		}}}
	}},
	{api: kmsg.DescribeTransactions, prepare: func(c *client) kmsg.Request { return c.ongoing(false).describe() }},
	{api: kmsg.DescribeProducers, prepare: func(c *client) kmsg.Request { return describeProducers(c.ongoing(false).topic, 0) }},
	// Whether a transaction is older than a millisecond or two depends on timing.
	{api: kmsg.ListTransactions, except: `^DurationFilterMillis=\d$`, prepare: func(c *client) kmsg.Request {
		c.newProducer("idle", "", false)
		p := c.ongoing(false)
		return &kmsg.ListTransactionsRequest{StateFilters: []string{"Ongoing"}, ProducerIDFilters: []int64{p.id}, DurationFilterMillis: -1, TransactionalIDPattern: new(".*x")}
	}},
}

func transactionCases() []scenario {
	return slices.Concat(
		atVersions("transactions in turn", transactionsInTurn, firstProtocol, secondProtocol),
		atVersions("transactions interleaved", interleaved, 4, 12, 16),
		atVersions("transactional batches", transactionalBatches, 3, 10, 11, 12),
		atVersions("transactional offsets", transactionalOffsets, firstProtocol, secondProtocol),
		atVersions("transactional members", transactionalMembers, 2, 3, 4, 5),
		atVersions("transaction fenced", fencedInEveryVersion, 0),
		atVersions("transaction changes protocol", changeOfProtocol, secondProtocol),
		atVersions("transaction on a deleted topic", onDeletedTopic, firstProtocol, secondProtocol),
		atVersions("transactions listed", listing, versionsOf(kmsg.ListTransactions)...),
	)
}

// transactionsInTurn has one producer commit, abort and commit, with the late and repeated requests of each in the next.
func transactionsInTurn(c *client) {
	p := producer{name: c.name("x"), topic: c.topic("t", 2), second: c.version >= secondProtocol}
	p.learn(c.ask("initialise", p.initialise()))
	var earlier *producer
	for i, commit := range []bool{true, false, true} {
		ask := func(label string, request kmsg.Request) kmsg.Response {
			return c.ask(fmt.Sprint(i, " ", label), request)
		}
		if !p.second {
			ask("add", p.add(0, 1))
			ask("add again", p.add(0))
		}
		request := p.send(0, batchOf(int64(10*i), "a", "b"))
		ask("write", request)
		ask("write again", request)
		p.sequence += 2
		// In the first protocol this would end the wrong transaction, which is why there is a second.
		if earlier != nil && p.second {
			ask("a late commit", earlier.end(true))
			ask("a late abort", earlier.end(false))
			ask("a late write", earlier.send(0, batchOf(0, "late")))
			ask("a late write elsewhere", with(new(*earlier), func(p *producer) { p.sequence = 0 }).send(1, batchOf(0, "late")))
		}
		ask("open", p.describe())
		ask("open producers", describeProducers(p.topic, 0, 1))
		earlier = new(p)
		p.learn(ask("end", p.end(commit)))
		c.awaitMarkers(p.name)
		ask("end again", earlier.end(commit))
		ask("end the other way", earlier.end(!commit))
		ask("a write after the end", earlier.send(0, batchOf(0, "late")))
		ask("ended", p.describe())
		ask("ended producers", describeProducers(p.topic, 0, 1))
	}
	showWrites(c)
	c.ask("the other partition", committedOnly(part(p.topic, 1).Fetch(0)))
}

// interleaved reads a log in which transactions overlap each other and plain records.
func interleaved(c *client) {
	topic := c.topic("t", 1)
	x, y, z := c.newProducer("x", topic, false), c.newProducer("y", topic, true), c.newProducer("z", topic, true)
	look := func(label string, end int64) {
		for offset := range end + 2 {
			c.ask(fmt.Sprint(label, ", committed from ", offset), committedOnly(c.fetch(topic, offset)))
		}
		c.ask(label+", all", c.fetch(topic, 0))
		// The last stable offset came with version 2.
		for _, version := range []int16{2, 7} {
			for name, timestamp := range map[string]int64{"latest": rawclient.Latest, "earliest": rawclient.Earliest, "early": began, "late": began + 30} {
				c.ask(fmt.Sprint(label, ", committed ", name, " v", version), committedOnly(at(version, part(topic, 0).ListOffsets(timestamp))))
			}
		}
		c.ask(label+", latest", part(topic, 0).ListOffsets(rawclient.Latest))
	}
	c.must(produce(topic, 0, batchOf(0, "plain")))
	c.write(&x, batchOf(10, "x1", "x2"))
	c.write(&y, batchOf(20, "y1"))
	c.must(produce(topic, 0, batchOf(30, "plain")))
	look("two open", 5)
	c.ask("the latest time of what is committed", committedOnly(part(topic, 0).ListOffsets(rawclient.MaxTimestamp)))
	c.finish(&y, false)
	look("the later aborted", 6)
	c.write(&z, batchOf(40, "z1"))

	woken := c.start("woken by a marker", with(committedOnly(c.fetch(topic, 1)), func(r *kmsg.FetchRequest) { r.MinBytes, r.MaxWaitMillis = 1, 10*patience }))
	c.finish(&x, true)
	woken()
	look("the earlier committed", 8)
	c.write(&y, batchOf(50, "y2"))
	c.finish(&z, false)
	c.finish(&y, false)
	look("all ended", 11)
	c.ask("the producers", describeProducers(topic, 0))
	c.ask("trim into an aborted transaction", deleteRecords(topic, 7))
	c.ask("after the trim", committedOnly(c.fetch(topic, 7)))

	c.write(&x, batchOf(60, "x3", "x4"))
	c.ask("trim into an open transaction", deleteRecords(topic, 12))
	c.ask("the stable offset after that", committedOnly(part(topic, 0).ListOffsets(rawclient.Latest)))
	c.finish(&x, false)
	c.ask("what is left of it", committedOnly(c.fetch(topic, 12)))
}

// transactionalBatches sends batches that do not fit their transaction, in a version of Produce.
func transactionalBatches(c *client) {
	second := c.version >= 12
	try := func(label string, open bool, request func(p producer) *kmsg.ProduceRequest) {
		c.within(label, func() {
			p := c.newProducer("x", c.topic("t", 1), second)
			if open {
				c.write(&p, batchOf(0, "a", "b"))
			} else if !second {
				c.must(p.add(0))
			}
			c.ask("produce", at(c.version, request(p)))
			showWrites(c)
		})
	}
	next := func(p producer) *kmsg.ProduceRequest { return p.send(0, batchOf(10, "c")) }
	changed := func(change func(*producer)) func(producer) *kmsg.ProduceRequest {
		return func(p producer) *kmsg.ProduceRequest { return next(*with(&p, change)) }
	}
	for when, open := range map[string]bool{"first ": false, "later ": true} {
		try(when+"with a gap", open, changed(func(p *producer) { p.sequence += 5 }))
		try(when+"of a later epoch", open, changed(func(p *producer) { p.epoch, p.sequence = p.epoch+1, 0 }))
		try(when+"under an unknown name", open, changed(func(p *producer) { p.name += "?" }))
		try(when+"under no name", open, func(p producer) *kmsg.ProduceRequest {
			return with(next(p), func(r *kmsg.ProduceRequest) { r.TransactionID = nil })
		})
		try(when+"outside the transaction", open, func(p producer) *kmsg.ProduceRequest {
			return produce(p.topic, 0, sequenced(p.id, p.epoch, p.sequence, "c"))
		})
	}
	try("under an empty name", false, changed(func(p *producer) { p.name = "" }))
	try("without a producer id", false, changed(func(p *producer) { p.id = -1 }))
	try("to an unknown partition", false, func(p producer) *kmsg.ProduceRequest { return p.send(1, batchOf(0, "a")) })
	try("a forged marker", true, func(p producer) *kmsg.ProduceRequest {
		return p.send(0, *with(new(keyed(10, "\x00\x00\x00\x01=\x00\x00\x00\x00\x00\x00")), func(b *kmsg.RecordBatch) { b.Attributes = controlFlag }))
	})
	c.within("to a partition that was not added", func() {
		p := c.newProducer("x", c.topic("t", 2), second)
		c.ask("with no transaction", at(c.version, p.send(1, batchOf(0, "a"))))
		c.must(p.add(0))
		p.sequence++
		c.ask("in a transaction", at(c.version, p.send(1, batchOf(1, "b"))))
		c.ask("add one good and one bad", p.add(1, 2))
		c.ask("add the offsets topic", producer{name: p.name, id: p.id, epoch: p.epoch, topic: offsetsTopic}.add(0))
		showTransaction(c)
	})
}

// transactionalOffsets follows offsets from pending to committed or dropped.
func transactionalOffsets(c *client) {
	topic, m := c.subscribed(), c.newMember()
	x, y := c.newProducer("x", topic, c.version >= secondProtocol), c.newProducer("y", topic, c.version >= secondProtocol)
	look := func(label string) {
		c.ask(label, m.offsets(topic))
		c.ask(label+", all", m.offsets())
		for _, version := range []int16{7, 8, 9} {
			c.ask(fmt.Sprint(label, ", stable v", version), at(version, m.stableOffsets(topic)))
		}
		c.ask(label+", all stable", m.stableOffsets())
	}
	c.ask("without AddOffsetsToTxn", x.commitOffset(m, 1))
	c.writeOffset(x, m, 2)
	look("pending")
	c.ask("another partition is stable", with(m.stableOffsets(topic), func(r *kmsg.OffsetFetchRequest) { r.Groups[0].Topics[0].Partitions = []int32{0, 1} }))
	showGroup(c)
	c.finish(&x, true)
	look("committed")
	c.writeOffset(x, m, 3)
	look("pending over committed")
	c.finish(&x, false)
	look("aborted")

	c.writeOffset(x, m, 4)
	c.must(m.commit(topic, 5))
	c.finish(&x, true)
	look("overtaken by a plain commit")

	c.writeOffset(x, m, 6)
	c.writeOffset(y, m, 7)
	c.finish(&y, true)
	look("one of two committed")
	c.finish(&x, true)
	look("the earlier committed later")

	c.writeOffset(x, m, 8)
	c.ask("delete a pending offset", m.deleteOffset(topic))
	look("deleted")
	c.finish(&x, true)
	look("committed after its deletion")

	c.writeOffset(x, m, 9)
	c.ask("delete a group with a pending offset", m.deleteGroup())
	c.finish(&x, true)
	look("committed after the group's deletion")

	c.writeOffset(x, m, 10)
	c.must(x.initialise())
	look("fenced")
	c.ask("a fenced commit", x.commitOffset(m, 11))
}

// transactionalMembers commits in a version of TxnOffsetCommit, under each claim of membership.
func transactionalMembers(c *client) {
	for _, claim := range claims {
		c.within(claim.name, func() {
			p, m := c.newProducer("x", c.subscribed(), c.version >= 5), c.newMember()
			if claim.static {
				m = c.newStatic("i")
			}
			m = c.stable(m)
			claim.change(&m)
			c.must(p.addGroup(m.group))
			c.ask("commit", at(c.version, p.commitOffset(m, 3)))
			c.finish(&p, true)
			showOffsets(c)
		})
	}
}

// fencedInEveryVersion shows which error a fenced producer gets, since old versions know fewer.
func fencedInEveryVersion(c *client) {
	p := c.ongoing(false)
	c.ask("a successor", p.initialise())
	for _, request := range []kmsg.Request{p.resume(), p.add(0), p.addGroup(c.name("g")), p.commitOffset(c.newMember(), 1), p.send(0, batchOf(0, "c")), p.end(true)} {
		key := kmsg.Key(request.Key())
		for _, version := range versionsOf(key) {
			// Before version 3, InitProducerId cannot say who sends it, and Produce is not served.
			if version >= 3 || key != kmsg.InitProducerID && key != kmsg.Produce {
				c.ask(fmt.Sprint(key.Name(), " v", version), at(version, request))
			}
		}
	}
	showWrites(c)
}

// changeOfProtocol has a producer change protocol between transactions, and within one.
func changeOfProtocol(c *client) {
	p := c.ongoing(false)
	for i, second := range []bool{true, false, false, true} {
		p.second = second
		p.learn(c.ask(fmt.Sprint("end ", i), p.end(i != 1)))
		c.awaitMarkers(p.name)
		p.second = i%2 == 0
		c.write(&p, batchOf(int64(i), "c"))
	}
	showWrites(c)
}

func onDeletedTopic(c *client) {
	p := c.ongoing(c.version >= secondProtocol)
	c.must(deleteTopic(p.topic))
	c.ask("write", p.send(0, batchOf(0, "c")))
	c.ask("add", p.add(0))
	p.learn(c.ask("commit", p.end(true)))
	showTransaction(c)
}

func listing(c *client) {
	topic := c.topic("t", 1)
	var ids []int64
	for _, name := range []string{"idle", "open", "committed", "aborted"} {
		p := c.newProducer(name, topic, true)
		if ids = append(ids, p.id); name != "idle" {
			c.write(&p, batchOf(0, "a"))
		}
		if name == "committed" || name == "aborted" {
			c.finish(&p, name == "committed")
		}
	}
	list := func(label string, change func(*kmsg.ListTransactionsRequest)) {
		c.ask(label, with(at(c.version, kmsg.NewPtrListTransactionsRequest()), change))
	}
	list("all", func(*kmsg.ListTransactionsRequest) {})
	for _, states := range [][]string{
		{"Empty"}, {"CompleteCommit", "CompleteAbort"}, {"ongoing"}, {"Ongoing", "nonsense"}, {"Dead", "PrepareCommit", "PrepareAbort", "PrepareEpochFence"},
	} {
		list(fmt.Sprint("states ", states), func(r *kmsg.ListTransactionsRequest) { r.StateFilters = states })
	}
	list("two producers", func(r *kmsg.ListTransactionsRequest) { r.ProducerIDFilters = ids[1:3] })
	list("older than an hour", func(r *kmsg.ListTransactionsRequest) { r.DurationFilterMillis = 3_600_000 })
	for label, pattern := range map[string]string{"whole": regexp.QuoteMeta(c.name("")) + ".*ted", "part": "open", "malformed": "("} {
		list("pattern "+label, func(r *kmsg.ListTransactionsRequest) { r.TransactionalIDPattern = &pattern })
	}
}
