package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func rebalanceCases() []scenario {
	return slices.Concat(
		atVersions("two members", twoMembers, 4, 9),
		atVersions("static members", staticMembers, 5, 8, 9),
		atVersions("fencing", fencing, 9),
		atVersions("voting", voting, 9),
		atVersions("timeouts", timeouts, 9),
		atVersions("not consumers", notConsumers, 9),
	)
}

// admit takes a group of one through a rebalance with a second member, up to the syncs.
func (c *client) admit(leader, follower *member) {
	*follower = c.identified(*follower)
	joined := c.start("the follower joins", at(c.version, follower.join()))
	c.awaitGroup("PreparingRebalance", 2)
	c.ask("the leader hears of it", leader.heartbeat())
	leader.learn(c.ask("the leader joins", at(c.version, leader.join())))
	follower.learn(joined())
}

func twoMembers(c *client) {
	topic := c.subscribed()
	a, b := c.stable(c.newMember()), c.newMember()
	old := a
	c.admit(&a, &b)
	c.ask("the follower joins again", at(c.version, b.join()))
	c.ask("a commit of the old generation", old.commit(topic, 1))
	synced := c.start("the follower syncs", b.sync(b))
	c.ask("the leader leaves the follower out", a.sync(a))
	synced()
	c.ask("the leader syncs again", a.sync(b, a))
	c.ask("the follower joins a stable group", at(c.version, b.join()))
	showGroup(c)

	b.topic += "2"
	joined := c.start("the follower changes its subscription", at(c.version, b.join()))
	c.awaitGroup("PreparingRebalance", 2)
	c.ask("a commit before rejoining", a.commit(topic, 2))
	c.ask("the leader leaves", a.leave())
	b.learn(joined())
	c.ask("the heir syncs", b.sync(b))
	c.ask("the heir leaves, with a stranger", with(b.leave(), func(r *kmsg.LeaveGroupRequest) { r.Members = append(r.Members, a.leave().Members...) }))
	c.ask("the next founder", at(3, c.newMember().join()))
}

func staticMembers(c *client) {
	a, b := c.stable(c.newStatic("a")), c.newStatic("b")
	c.admit(&a, &b)
	c.ask("the leader syncs", a.sync(a, b))
	c.ask("the follower syncs", b.sync())
	for i, m := range []*member{&b, &a} {
		who, old := []string{"the follower", "the leader"}[i], *m
		m.id = ""
		m.learn(c.ask(who+" returns", at(c.version, m.join())))
		c.ask(who+" syncs anew", m.sync())
		c.ask(who+"'s old heartbeat", old.heartbeat())
		c.ask(who+"'s old join", at(c.version, old.join()))
	}
	b.id, b.topic = "", b.topic+"2"
	b.learn(c.ask("a return with another subscription", at(c.version, b.join())))
	showGroup(c)
	c.ask("an operator removes one", c.newStatic("b").leave())
	c.ask("the other hears of it", a.heartbeat())
}

func fencing(c *client) {
	a := c.stable(c.newStatic("a"))
	first := c.start("a join that is overtaken", c.newStatic("b").join())
	c.awaitGroup("PreparingRebalance", 2)
	second := c.start("the join that overtakes it", c.newStatic("b").join())
	first()
	a.learn(c.ask("the leader joins", a.join()))
	b := c.newStatic("b")
	b.learn(second())

	third := c.start("a return before the syncs", c.newStatic("b").join())
	c.awaitGroup("PreparingRebalance", 2)
	c.ask("the fenced member syncs", b.sync())
	c.ask("the leader syncs too late", a.sync(a, b))
	c.ask("the waiting member is removed", c.newStatic("b").leave())
	third()
}

func voting(c *client) {
	a := c.identified(c.newMember())
	a.learn(c.ask("the founder", a.join("range", "sticky", "own")))
	c.ask("nothing in common", c.newStatic("x").join("other"))
	c.ask("another type", with(c.newStatic("x").join(), func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" }))
	b, d := c.identified(c.newMember()), c.identified(c.newMember())
	second, third := c.start("the second", b.join("sticky", "range")), c.start("the third", d.join("other", "sticky", "range"))
	c.awaitGroup("PreparingRebalance", 3)
	c.ask("the founder is outvoted", a.join("range", "sticky", "own"))
	second()
	third()
}

// timeouts only waits for them to run out, and never needs to be quicker than one.
func timeouts(c *client) {
	const short = 200
	c.within("session", func() {
		m := c.newStatic("a")
		m.learn(c.ask("join", with(m.join(), func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = short })))
		c.awaitGroup("Empty", 0)
		c.ask("heartbeat", m.heartbeat())
		c.ask("the next founder", c.newStatic("a").join())
	})
	c.within("sync", func() {
		m := c.newStatic("a")
		m.learn(c.ask("join", with(m.join(), func(r *kmsg.JoinGroupRequest) { r.RebalanceTimeoutMillis = short })))
		c.awaitGroup("Empty", 0)
		c.ask("sync", m.sync(m))
	})
	c.within("join", func() {
		hasty := func(m member) *kmsg.JoinGroupRequest {
			return with(m.join(), func(r *kmsg.JoinGroupRequest) { r.RebalanceTimeoutMillis = short })
		}
		// A static member's return shortens its timeout without a rebalance to be late for.
		c.stable(c.newStatic("a"))
		c.ask("return", hasty(c.newStatic("a")))
		c.ask("a rebalance without it", hasty(c.newStatic("b")))
	})
	c.within("promise", func() {
		a := c.stable(c.newMember())
		c.ask("an id that is never used", with(c.newMember().join(), func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = short }))
		c.ask("the rebalance outwaits it", a.join())
	})
}

func notConsumers(c *client) {
	topic := c.subscribed()
	c.ask("join", with(c.newStatic("a").join(), func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" }))
	c.ask("delete an offset", c.newMember().deleteOffset(topic))
	c.within("unreadable subscription", func() {
		c.subscribed()
		c.ask("join", with(c.newStatic("a").join(), func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Metadata = []byte("x") }))
		c.ask("delete an offset", c.newMember().deleteOffset(topic))
	})
}
