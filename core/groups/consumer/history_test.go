package consumer

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/records"
)

// history runs clients of both protocols against a coordinator that fails. It
// judges by what the clients read, and not by what the group believes.
type history struct {
	*world
	*rand.Rand
	clients [6]*client
	calm    bool
	// hasty plants a fault: the coordinator answers though it could not store.
	hasty bool
}

var topicNames = []string{"t", "u", "v"}

func (h *history) subscription() (topics []string) {
	return slices.DeleteFunc(slices.Clone(topicNames), func(string) bool { return h.IntN(3) == 0 })
}

// start replaces the process in a slot. Those in odd slots are static members.
func (h *history) start(slot int) {
	c := newClient(h.newID())
	c.topics, c.assignor = h.subscription(), h.environment.Assignors[h.IntN(2)]
	if slot%2 == 1 {
		c.Instance = new(fmt.Sprint(slot))
	}
	if c.isClassic = h.IntN(3) == 0; c.isClassic {
		c.Member, c.mustJoin = "", true
	} else if h.IntN(4) == 0 {
		c.pattern = "[uv]"
	}
	h.clients[slot] = c
}

// answered ends a request, and tells whether its client hears the answer.
func (h *history) answered() bool {
	switch choice := h.IntN(24); {
	case h.calm || choice > 4:
		h.save()
		return true
	case choice == 0:
		h.failOver()
		return h.hasty
	case choice == 1:
		h.Changes()
		h.Rewrite()
		return false
	case choice == 2:
		h.save()
		h.failOver()
	}
	h.save()
	return false
}

// step sends a client's next request.
func (h *history) step(c *client) {
	var err error
	switch {
	case !c.isClassic:
		var answer Answer
		if answer, err = h.Heartbeat(c.heartbeat(), h.now); !h.answered() {
			return
		} else if err == nil {
			c.learn(answer.Epoch, answer.Assigned)
		}
	case c.mustJoin:
		joined := h.Join(c.join(h.catalog), h.now)
		if err = joined.Err; !h.answered() {
			return
		} else if err == nil {
			c.Member, c.epoch = joined.Member, joined.Generation
			if synced := h.Sync(classic.Sync{Identity: c.Identity, Generation: c.epoch}, h.now); h.answered() && synced.Err == nil {
				c.learn(c.epoch, h.read(synced.Assignment))
				c.mustJoin = false
			}
		}
	default:
		if err = h.ClassicHeartbeat(c.Identity, c.epoch, h.now); !h.answered() {
			return
		}
	}
	switch {
	case errors.Is(err, kerr.RebalanceInProgress):
		c.mustJoin = true
	case errors.Is(err, kerr.UnreleasedInstanceID), errors.Is(err, kerr.GroupMaxSizeReached):
	case err != nil && !h.hasty:
		h.Fatalf("%s did no wrong, and was told: %v", c.Member, err)
	}
}

// stop ends a process, which may or may not say so.
func (h *history) stop(slot int) {
	c := h.clients[slot]
	if c.epoch = Leaving; c.Instance != nil {
		c.epoch = Pausing
	}
	if h.clients[slot] = nil; h.IntN(3) > 0 && c.isClassic {
		h.Leave([]classic.Identity{c.Identity}, h.now)
	} else if h.IntN(3) > 0 && !c.isClassic {
		_, _ = h.Heartbeat(c.heartbeat(), h.now)
	}
	h.answered()
}

// round lets every process be heard, and half a session pass.
func (h *history) round() {
	defer func(calm bool) { h.calm = calm }(h.calm)
	h.calm = true
	for _, c := range h.clients {
		if c != nil {
			c.revoke()
			h.step(c)
		}
	}
	h.pass(session / 2)
}

func (h *history) act() {
	slot := h.IntN(len(h.clients))
	switch c, choice := h.clients[slot], h.IntN(100); {
	case c == nil:
		h.start(slot)
	case choice < 3:
		h.stop(slot)
	case choice < 6:
		c.topics, c.mustJoin = h.subscription(), true
	case choice < 9:
		h.setTopic(topicNames[h.IntN(len(topicNames))], h.Int32N(7))
	case choice < 11:
		h.round()
	case choice < 35:
		c.revoke()
	default:
		h.step(c)
	}
}

// readers returns who reads each partition, and an error if two do.
func (h *history) readers() (map[records.Partition]*client, error) {
	readers := map[records.Partition]*client{}
	for _, c := range h.clients {
		for i := 0; c != nil && i < len(c.using); i++ {
			p := c.using[i]
			if h.catalog.names[p.Topic] == "" {
				continue // Nobody can read a topic that has been deleted.
			} else if readers[p] != nil {
				return nil, fmt.Errorf("%s and %s both read %v", readers[p].Member, c.Member, p)
			}
			readers[p] = c
		}
	}
	return readers, nil
}

func (c *client) wants(topic string) bool {
	return c != nil && (slices.Contains(c.topics, topic) || c.pattern != "" && topic != "t")
}

func runHistory(t *testing.T, seed uint64, hasty bool) error {
	h := &history{world: newWorld(t), Rand: rand.New(rand.NewPCG(seed, 0)), hasty: hasty}
	h.save()
	for step := range 300 {
		h.act()
		if _, err := h.readers(); err != nil {
			return fmt.Errorf("step %d: %w", step, err)
		}
	}
	if hasty {
		return nil
	}
	for range 16 {
		h.round()
	}
	readers, err := h.readers()
	if err != nil || h.State() != Stable && h.State() != Empty {
		return fmt.Errorf("left in peace, the group is %s (%w)", h.State(), err)
	}
	for _, topic := range h.catalog.topics {
		wanted := slices.ContainsFunc(h.clients[:], func(c *client) bool { return c.wants(topic.Name) })
		for index := range topic.Partitions {
			if reader := readers[records.Partition{Topic: topic.ID, Index: index}]; reader.wants(topic.Name) != wanted || reader != nil && !wanted {
				return fmt.Errorf("%s-%d is read by %+v", topic.Name, index, reader)
			}
		}
	}
	live, owners := h.Describe(), h.owners
	if h.failOver(); !reflect.DeepEqual(live, h.Describe()) || !reflect.DeepEqual(owners, h.owners) {
		return fmt.Errorf("the group is\n%+v, and is stored as\n%+v", live, h.Describe())
	}
	return nil
}

func TestNoPartitionEverHasTwoReadersAndAllGetOne(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			if err := runHistory(t, seed, false); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestAnsweringBeforeStoringIsCaught(t *testing.T) {
	for seed := range uint64(100) {
		if runHistory(t, seed, true) != nil {
			return
		}
	}
	t.Error("no history had two readers of a partition")
}
