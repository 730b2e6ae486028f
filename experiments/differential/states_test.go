package differential

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// states each bring a group to a state, and return the member that leads it, or did, or would.
var states = []struct {
	name  string
	enter func(c *client, m member) member
}{
	{"absent", func(_ *client, m member) member { return member{m.group, "stranger", m.instance, 1, m.topic} }},
	{"only offsets", func(c *client, m member) member {
		c.committed()
		return member{m.group, "stranger", m.instance, 0, m.topic}
	}},
	{"promised", func(c *client, m member) member {
		promised := c.identified(c.newMember())
		return member{m.group, promised.id, m.instance, 0, m.topic}
	}},
	{"emptied", func(c *client, m member) member {
		m = c.stable(m)
		c.do(m.commit(m.topic, 3))
		c.do(m.leave())
		return m
	}},
	{"completing", (*client).founder},
	{"stable", (*client).stable},
	{"preparing", func(c *client, m member) member {
		m = c.stable(m)
		c.start("never answered", c.identified(c.newMember()).join())
		c.awaitGroup("PreparingRebalance", 2)
		return m
	}},
}

// claims are the ways in which a request can say who sent it.
var claims = []struct {
	name   string
	static bool
	change func(*member)
}{
	{"the member", false, func(*member) {}},
	{"a stale generation", false, func(m *member) { m.generation-- }},
	{"no generation", false, func(m *member) { m.generation = -1 }},
	{"an unknown id", false, func(m *member) { m.id = "unknown" }},
	{"no member", false, func(m *member) { m.id, m.generation = "", -1 }},
	{"an instance that it is not", false, func(m *member) { m.instance = new("other") }},
	{"the instance", true, func(*member) {}},
	{"the instance with another id", true, func(m *member) { m.id = "unknown" }},
	{"the instance with no id", true, func(m *member) { m.id = "" }},
	{"the instance's id alone", true, func(m *member) { m.instance = nil }},
}

// stateCases send each request, under each claim, to a group in each state.
func stateCases() (cases []scenario) {
	for _, state := range states {
		cases = append(cases, scenario{name: "state " + state.name, run: func(c *client) {
			try := func(label string, static bool, request func(member) kmsg.Request) {
				c.within(label, func() {
					c.subscribed()
					m := c.newMember()
					if static {
						m = c.newStatic("i")
					}
					c.ask("answer", request(state.enter(c, m)))
					showGroup(c)
					showOffsets(c)
				})
			}
			for _, claim := range claims {
				claimed := func(m member) member { return *with(&m, claim.change) }
				try("join as "+claim.name, claim.static, func(m member) kmsg.Request { return claimed(m).join() })
				try("sync as "+claim.name, claim.static, func(m member) kmsg.Request { return claimed(m).sync(m) })
				try("heartbeat as "+claim.name, claim.static, func(m member) kmsg.Request { return claimed(m).heartbeat() })
				try("leave as "+claim.name, claim.static, func(m member) kmsg.Request { return claimed(m).leave() })
				try("commit as "+claim.name, claim.static, func(m member) kmsg.Request { return claimed(m).commit(m.topic, 5) })
			}
			try("join with another protocol", false, func(m member) kmsg.Request { return m.join("sticky") })
			try("join with one more protocol", false, func(m member) kmsg.Request { return m.join("range", "sticky") })
			try("delete", false, func(m member) kmsg.Request { return m.deleteGroup() })
			try("delete a subscribed offset", false, func(m member) kmsg.Request { return m.deleteOffset(m.topic) })
			try("delete another offset", false, func(m member) kmsg.Request { return m.deleteOffset(c.topic("other", 1)) })
			try("list", false, func(member) kmsg.Request { return &kmsg.ListGroupsRequest{Version: 5} })
		}})
	}
	return cases
}
