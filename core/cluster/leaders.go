package cluster

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/ident"
)

// retellInterval is how often a broker repeats all that it leads, since notices can be lost.
const retellInterval = time.Second

// Lead is what is known of a partition's leadership.
type Lead struct {
	Group ident.Group `json:"g"`
	// Leader is NoBroker if there is none that serves. Epoch and InSync are then
	// the last that were known.
	Leader ident.Broker   `json:"l"`
	Epoch  batch.Epoch    `json:"e"`
	InSync []ident.Broker `json:"s"`
	// Generation is the partition's. A founder that lost its data may not know the last epoch.
	Generation uint32 `json:"n,omitempty"`
}

// Request is something that one broker asks of another's replica.
type Request uint8

const (
	// Elect asks a leader to hand over to the preferred replica.
	Elect Request = 1 << iota
	// Rescue is the operator's word to found the group again, if it has no leader.
	Rescue
	// Survive tells one of two voters that the other has lost its data.
	Survive
)

// Requests has what was asked, by group.
type Requests map[ident.Group]Request

// Add notes a request.
func (r Requests) Add(group ident.Group, request Request) { r[group] |= request }

// Has tells whether a request was made.
func (r Requests) Has(group ident.Group, request Request) bool { return r[group]&request != 0 }

// notice is what a broker tells the others.
type notice struct {
	// Serving is set between the broker's start and the beginning of its shutdown.
	Serving bool `json:"serving"`
	Room    room `json:"room,omitzero"`
	// Whole says that Leads is all that the broker leads.
	Whole bool   `json:"whole,omitempty"`
	Leads []Lead `json:"leads,omitempty"`
	// Request is made of the receiver, for each of Groups.
	Request Request       `json:"request,omitempty"`
	Groups  []ident.Group `json:"groups,omitempty"`
}

// Leaders is this broker's table of who leads each partition. Leaders tell every
// broker themselves, so a failover needs no controller and no metadata write.
// The later generation wins, and within one the higher epoch.
type Leaders struct {
	cluster *Cluster

	mu      sync.RWMutex
	leads   map[ident.Group]Lead
	serving map[ident.Broker]bool
	room    map[ident.Broker]room
	// open and full make up this broker's own entry in serving.
	open, full bool
	// told is when each broker that is alive was last told everything.
	told  map[ident.Broker]time.Time
	asked Requests
}

func newLeaders(c *Cluster) *Leaders {
	return &Leaders{
		cluster: c, leads: map[ident.Group]Lead{}, serving: map[ident.Broker]bool{}, told: map[ident.Broker]time.Time{},
		asked: Requests{}, room: map[ident.Broker]room{},
	}
}

// Of returns what is known of a group. A leader that has gone silent is none.
func (l *Leaders) Of(group ident.Group) Lead {
	l.mu.RLock()
	lead, known := l.leads[group]
	l.mu.RUnlock()
	if !known {
		return Lead{Group: group, Leader: ident.NoBroker, Epoch: batch.NoEpoch}
	}
	if lead.Leader != ident.NoBroker && !l.cluster.Alive(lead.Leader) {
		lead.Leader = ident.NoBroker
	}
	return lead
}

// Serving tells whether a broker takes clients, and so may be given leadership.
func (l *Leaders) Serving(broker ident.Broker) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.serving[broker] && l.cluster.Alive(broker)
}

// SetServing says whether this broker takes clients.
func (l *Leaders) SetServing(serving bool) { l.setOwn(&l.open, serving) }

// SetFull says whether this broker's disk is too full for it to be given leadership.
func (l *Leaders) SetFull(full bool) { l.setOwn(&l.full, full) }

func (l *Leaders) setOwn(flag *bool, value bool) {
	l.mu.Lock()
	*flag = value
	l.serving[l.cluster.Self()] = l.open && !l.full
	clear(l.told)
	l.mu.Unlock()
	l.Publish(nil)
}

// Publish records changes in what this broker leads, and tells the others. It
// must be called often, with or without changes.
func (l *Leaders) Publish(leads []Lead) {
	self, image, now := l.cluster.Self(), l.cluster.Image(), time.Now()
	l.mu.Lock()
	leads = slices.DeleteFunc(leads, func(lead Lead) bool { return !l.record(self, lead) })
	changes := sync.OnceValue(func() []byte { return l.encode(notice{Leads: leads}) })
	whole := sync.OnceValue(func() []byte {
		own := notice{Whole: true}
		for _, lead := range l.leads {
			if lead.Leader == self {
				own.Leads = append(own.Leads, lead)
			}
		}
		return l.encode(own)
	})
	for id := range image.Brokers {
		switch {
		case id == self:
		case !l.cluster.Alive(id):
			delete(l.told, id)
			delete(l.serving, id)
			delete(l.room, id)
		case now.Sub(l.told[id]) >= retellInterval:
			if l.cluster.config.Peers.Tell(id, whole()) {
				l.told[id] = now
			}
		case len(leads) > 0:
			l.cluster.config.Peers.Tell(id, changes())
		}
	}
	l.mu.Unlock()
	if len(leads) > 0 {
		l.cluster.Changes.Fire()
	}
}

func (l *Leaders) encode(n notice) []byte {
	n.Serving, n.Room = l.serving[l.cluster.Self()], l.ownRoom()
	encoded, _ := json.Marshal(n)
	return encoded
}

// record takes a broker's word on a group, and tells whether that changed the table.
func (l *Leaders) record(from ident.Broker, lead Lead) bool {
	old, known := l.leads[lead.Group]
	switch {
	case lead.Leader != from && (!known || old.Leader != from):
		return false
	case lead.Leader != from:
		lead, lead.Leader = old, ident.NoBroker
	case known && lead.Generation != old.Generation:
		if lead.Generation < old.Generation {
			return false
		}
	case known && (lead.Epoch < old.Epoch || lead.Epoch == old.Epoch && old.Leader == from && slices.Equal(lead.InSync, old.InSync)):
		return false
	}
	l.leads[lead.Group] = lead
	return true
}

// Hear takes in another broker's notice.
func (l *Leaders) Hear(from ident.Broker, encoded []byte) {
	var n notice
	if json.Unmarshal(encoded, &n) != nil {
		return
	}
	l.mu.Lock()
	changed := l.serving[from] != n.Serving || len(n.Groups) > 0
	l.serving[from], l.room[from] = n.Serving, n.Room
	listed := make(map[ident.Group]bool, len(n.Leads))
	for _, lead := range n.Leads {
		listed[lead.Group], changed = true, l.record(from, lead) || changed
	}
	if n.Whole {
		for group, lead := range l.leads {
			if lead.Leader == from && !listed[group] {
				changed = l.record(from, Lead{Group: group, Leader: ident.NoBroker}) || changed
			}
		}
	}
	l.note(n)
	l.mu.Unlock()
	if changed {
		l.cluster.Changes.Fire()
	}
}

func (l *Leaders) note(n notice) {
	for _, group := range n.Groups {
		l.asked.Add(group, n.Request)
	}
}

// Ask makes a request of a broker, which may be this one, and may not hear.
func (l *Leaders) Ask(broker ident.Broker, request Request, groups ...ident.Group) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := (notice{Request: request, Groups: groups}); broker == l.cluster.Self() {
		l.note(n)
	} else {
		l.cluster.config.Peers.Tell(broker, l.encode(n))
	}
}

// Asked returns what has been asked of this broker since the last call.
func (l *Leaders) Asked() Requests {
	l.mu.Lock()
	defer l.mu.Unlock()
	asked := l.asked
	l.asked = Requests{}
	return asked
}

// Forget drops the groups up to last that no longer exist. Later ones may be
// newer than this broker's image.
func (l *Leaders) Forget(last ident.Group, exists func(ident.Group) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.leads, func(group ident.Group, _ Lead) bool { return group <= last && !exists(group) })
}
