package differential

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// transactionStates each bring producer "x" to a state, and return it as it last knew itself.
var transactionStates = []struct {
	name  string
	enter func(c *client, second bool) producer
}{
	{"absent", func(c *client, second bool) producer {
		return producer{name: c.name("x"), id: strangerID, epoch: 1, second: second, topic: c.topic("t", 1)}
	}},
	{"empty", (*client).veteran},
	{"ongoing", (*client).writing},
	{"committed", func(c *client, second bool) producer {
		return *with(new(c.writing(second)), func(p *producer) { c.finish(p, true) })
	}},
	{"aborted", func(c *client, second bool) producer {
		return *with(new(c.writing(second)), func(p *producer) { c.finish(p, false) })
	}},
	{"timed out", func(c *client, second bool) producer {
		p := c.newProducer("x", c.topic("t", 1), second)
		p.learn(c.must(with(p.initialise(), func(r *kmsg.InitProducerIDRequest) { r.TransactionTimeoutMillis = 1 })))
		// A write could lose the race with the timeout.
		c.must(p.add(0))
		await("the timeout", func() bool { return c.transactionState(p.name) == "CompleteAbort" })
		return p
	}},
}

// strangerID is a producer id that no broker has given out.
const strangerID = 1<<62 + 5

// veteran returns a producer that has had an epoch before its present one.
func (c *client) veteran(second bool) producer {
	p := c.newProducer("x", c.topic("t", 1), second)
	p.learn(c.must(p.initialise()))
	return p
}

func (c *client) writing(second bool) producer {
	return *with(new(c.veteran(second)), func(p *producer) { c.write(p, batchOf(0, "a", "b")) })
}

// producerClaims are the ways in which a request can say which producer sent it.
var producerClaims = []struct {
	name   string
	change func(*producer)
}{
	{"the producer", func(*producer) {}},
	{"the epoch before", func(p *producer) { p.epoch, p.sequence = p.epoch-1, 0 }},
	{"the epoch after", func(p *producer) { p.epoch, p.sequence = p.epoch+1, 0 }},
	{"another id", func(p *producer) { p.id, p.sequence = strangerID, 0 }},
}

// transactionStateCases send each request, under each claim, to a transaction in each state, in one of KIP-890's protocols.
func transactionStateCases(protocol int16) (cases []scenario) {
	second := protocol >= secondProtocol
	for _, state := range transactionStates {
		cases = append(cases, scenario{"transaction " + state.name, protocol, func(c *client) {
			try := func(label string, request func(producer) kmsg.Request) {
				c.within(label, func() {
					c.ask("answer", request(state.enter(c, second)))
					showWrites(c)
				})
			}
			try("initialise", func(p producer) kmsg.Request { return p.initialise() })
			for _, claim := range producerClaims {
				claimed := func(p producer) producer { return *with(&p, claim.change) }
				try("resume as "+claim.name, func(p producer) kmsg.Request { return claimed(p).resume() })
				try("commit as "+claim.name, func(p producer) kmsg.Request { return claimed(p).end(true) })
				try("abort as "+claim.name, func(p producer) kmsg.Request { return claimed(p).end(false) })
				if state.name == "timed out" && claim.name == "the epoch after" {
					continue // The rest would begin a transaction that races with the same timeout.
				}
				try("write as "+claim.name, func(p producer) kmsg.Request { return claimed(p).send(0, batchOf(10, "c")) })
				try("commit an offset as "+claim.name, func(p producer) kmsg.Request { return claimed(p).commitOffset(c.newMember(), 1) })
				if !second {
					try("add a partition as "+claim.name, func(p producer) kmsg.Request { return claimed(p).add(0) })
					try("add a group as "+claim.name, func(p producer) kmsg.Request { return claimed(p).addGroup(c.name("g")) })
				}
			}
			c.within("resume twice", func() {
				p := state.enter(c, second)
				c.ask("first", p.resume())
				c.ask("second", p.resume())
				showTransaction(c)
			})
		}})
	}
	return cases
}
