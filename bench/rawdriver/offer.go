package rawdriver

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/bench/audit"
	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/bench/payload"
)

// offer is one call of Fill or Send: the application's side of a producer. It
// has no goroutine. Whichever one frees room or finds a record due offers more,
// under the producer's mutex, as does everything in this file.
type offer struct {
	origin  time.Time // of every time in the producer
	backlog int64     // records left to offer; negative for a schedule
	rated   bool
	turn    int64 // the next record of the schedule, if rated
	sync    bool
	sticky  bool // a lane gets a full batch in its turn

	active   bool // there is more to offer
	blocked  bool // a record is due and has no room, or the transaction must end
	finished chan struct{}
}

// router chooses each record's lane.
type router struct {
	source       *payload.Source
	upcoming     entry                  // the next record, but for its due time
	own          []*lane                // the producer's, topic by topic
	partitioners []kgo.TopicPartitioner // for each of its topics
	specimen     kgo.Record             // stands for the next record before a partitioner
	topicTurn    int
	laneTurn     int // when sticky
}

func newRouter(p *producer) router {
	load := p.run.Workload
	r := router{source: p.stock.records.Source(p.id)}
	for _, topic := range load.ProducerTopics(p.id) {
		for partition := range load.Partitions {
			r.own = append(r.own, &p.lanes[topic*load.Partitions+partition])
		}
		r.partitioners = append(r.partitioners, p.run.Client.NewPartitioner(load.Seed*audit.MaxProducers+uint64(p.id)).ForTopic(p.run.Topics[topic]))
	}
	r.laneTurn = p.id * len(r.own) / load.Producers // Producers in step would all load one partition at once.
	r.draw(p.stock)
	return r
}

// begin starts an offer of a backlog or, if that is negative, of the schedule.
func (p *producer) begin(backlog int64) {
	config := p.run.Client
	p.offer = offer{origin: time.Now(), backlog: backlog, active: true, finished: make(chan struct{})}
	if backlog < 0 {
		p.origin, p.rated, p.turn = p.run.Schedule.Start, p.run.Schedule.Rate > 0, int64(p.id)
		p.sync = config.ProducerType == clientprops.Sync
	}
	p.sticky = !p.rated && !p.sync && !p.stock.byKey && (config.Partitioner == "default" || config.Partitioner == "sticky")
}

// offerDue buffers the records that are due, for as long as there is room.
func (p *producer) offerDue(now time.Duration) {
	switch {
	case !p.active:
	case p.rated:
		p.offerAtRate(now)
	case p.backlog >= 0:
		p.backlog -= p.offerFlatOut(driver.BacklogDue, now, p.backlog)
		p.active = p.backlog > 0
	case now < p.run.Schedule.To:
		offered := p.offerFlatOut(now, now, p.room(now))
		if p.out.Buffered(now, now, offered); p.transactions != nil {
			p.transactions.Add(offered, now)
		}
	default:
		p.active = false
	}
}

func (p *producer) offerAtRate(now time.Duration) {
	plan := p.run.Schedule
	for ; ; p.turn += int64(p.run.Workload.Producers) {
		due := plan.Due(p.turn)
		p.active = due < plan.To && now < p.run.LastSend()
		p.blocked = due <= now && !p.hasRoom(p.largest) || p.room(now) == 0
		if !p.active || p.blocked || due > now {
			return
		}
		p.out.Offered(due, now)
		p.out.Buffered(due, now, 1)
		if p.offerRecord(due, now); p.transactions != nil {
			p.transactions.Add(1, now)
		}
	}
}

// offerFlatOut fills the buffer with at most that many records, and returns how many.
func (p *producer) offerFlatOut(due, now time.Duration, most int64) (offered int64) {
	p.blocked = true
	for p.sticky && offered < most && p.hasRoom(p.stock.fullBatch) {
		offered += p.offerBatch(due, now, most-offered)
	}
	for ; !p.sticky && offered < most && p.hasRoom(p.largest); offered++ {
		p.offerRecord(due, now)
	}
	return offered
}

func (p *producer) hasRoom(bytes int) bool {
	return p.buffered == 0 || !p.sync && p.buffered+bytes <= p.run.Client.BufferMemory
}

// offerBatch gives the next lane a full batch, of at most that many records, and returns how many.
func (p *producer) offerBatch(due, now time.Duration, most int64) int64 {
	to := p.own[p.laneTurn]
	p.laneTurn = (p.laneTurn + 1) % len(p.own)
	b := p.openBatch(to, due, now)
	if ends := p.stock.ends; len(ends) > 0 {
		b.count = int(min(int64(len(ends)), most))
		b.bytes, b.valueBytes = int(ends[b.count-1]), b.count*p.largest
		p.buffered += b.valueBytes
	} else {
		for room := true; room && int64(b.count) < most; {
			room = p.hasRoom(p.largest) && p.addUpcoming(b, due)
		}
	}
	b.sequence, b.closed = p.out.Ledger.Take(to.id, int64(b.count)), true
	p.enlist(to)
	return int64(b.count)
}

func (p *producer) offerRecord(due, now time.Duration) {
	to := p.route()
	sequence := p.out.Ledger.Next(to.id)
	if b := to.tail; b != nil && !b.closed {
		if p.addUpcoming(b, due) {
			return
		}
		b.closed = true
	}
	b := p.openBatch(to, due, now)
	b.sequence, p.lingerEnds = sequence, min(p.lingerEnds, due+p.linger)
	p.addUpcoming(b, due)
	p.enlist(to)
}

// addUpcoming moves the upcoming record into a batch, unless that is full.
func (p *producer) addUpcoming(b *batch, due time.Duration) bool {
	size := p.stock.shelves[p.upcoming.shelf].size
	bytes := b.bytes + recordBytes(b.count, p.stock.keyBytes, size)
	if bytes > p.run.Client.BatchSize && b.count > 0 {
		return false
	}
	p.spares.add(b, entry{due, p.upcoming.key, p.upcoming.shelf})
	b.count, b.bytes, b.valueBytes, b.lastDue = b.count+1, bytes, b.valueBytes+size, due
	p.buffered += p.stock.keyBytes + size
	p.draw(p.stock)
	return true
}

func (r *router) draw(from *stock) {
	r.upcoming.key, r.upcoming.shelf = int32(r.source.NextKeyIndex()), from.shelfOf(r.source.NextSize())
}

// route returns the upcoming record's lane. A producer's topics take records in turn.
func (p *producer) route() *lane {
	record, topic, partitions := p.upcoming, p.topicTurn, p.run.Workload.Partitions
	if p.topicTurn++; p.topicTurn == len(p.partitioners) {
		p.topicTurn = 0
	}
	if p.stock.byKey {
		return p.own[topic*partitions+int(p.stock.keys[record.key].partition)]
	}
	if p.specimen.Value = p.stock.shelves[record.shelf].value(0); record.key >= 0 {
		p.specimen.Key = p.source.Key(int(record.key))
	}
	return p.own[topic*partitions+p.partitioners[topic].Partition(&p.specimen, partitions)]
}

// openBatch queues an empty batch, whose records will all have the time of the first.
func (p *producer) openBatch(to *lane, due, now time.Duration) *batch {
	b := p.spares.batch()
	*b = batch{
		lane: to, bytes: batchHeaderBytes, firstDue: due, lastDue: due, opened: now,
		timestamp: p.origin.Add(now).UnixMilli(), identity: anonymous,
	}
	if to.push(b); p.transactions != nil {
		p.transactions.join(to)
	}
	return b
}
