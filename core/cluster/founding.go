package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
)

const (
	// patience is how long a majority of new voters waits for the rest.
	patience = 3 * time.Second
	// promiseTime is how long a new voter keeps itself for one founder.
	promiseTime = 5 * time.Second
	// inquiryInterval paces the search for the cluster.
	inquiryInterval = 50 * time.Millisecond
	// complaintInterval paces the log lines of a broker that cannot start yet.
	complaintInterval = 5 * time.Second
)

// Identity is who a data folder is. Its JSON form is part of the data format.
type Identity struct {
	Broker ident.Broker `json:"broker"`
	Folder ident.UUID   `json:"folder"`
	// Founding and Member are zero until the broker has a cluster.
	Founding Founding      `json:"founding"`
	Member   ident.Replica `json:"member"`
}

// Founding is the record from which every founder makes the same first image.
//
// It names the founders' data folders. So a voter that comes back with an empty
// disk is no founder, and cannot vote again as the replica that it was.
type Founding struct {
	Cluster  ident.UUID        `json:"cluster"`
	Founders []metadata.Broker `json:"founders"`
	Voters   int               `json:"voters"`
}

type founding struct {
	sync.Mutex
	identity      Identity
	promisedTo    ident.UUID
	promisedUntil time.Time
}

// inquiry asks a broker what cluster it has. With a Claim, which is the asker's
// folder, it also asks a broker that has none to be founded with no one else.
type inquiry struct {
	Claim ident.UUID `json:"claim"`
}

type standing struct {
	Broker   metadata.Broker `json:"broker"`
	Founding *Founding       `json:"founding,omitempty"`
	Promised bool            `json:"promised,omitempty"`
	address  string
}

func (c *Cluster) answerInquiry(ask inquiry) standing {
	f, now := &c.founding, time.Now()
	f.Lock()
	defer f.Unlock()
	answer := standing{Broker: c.config.Self}
	if f.identity.Member != 0 {
		answer.Founding = new(f.identity.Founding)
	} else if ask.Claim != (ident.UUID{}) && (ask.Claim == f.promisedTo || now.After(f.promisedUntil)) {
		f.promisedTo, f.promisedUntil, answer.Promised = ask.Claim, now.Add(promiseTime), true
	}
	return answer
}

// inquire asks every seed, this broker included if it is one, and returns the
// answers in order of id.
func (c *Cluster) inquire(ctx context.Context, ask inquiry) (answers []standing, failure error) {
	var mu sync.Mutex
	var calls sync.WaitGroup
	for id, address := range c.config.Seeds {
		calls.Go(func() {
			var answer reply
			var err error
			if id == c.Self() {
				answer.Standing = c.answerInquiry(ask)
			} else if answer, err = c.call(ctx, address, request{Inquiry: &ask}); err == nil && answer.Standing.Broker.ID != id {
				err = fmt.Errorf("%s is broker %d, not %d", address, answer.Standing.Broker.ID, id)
			}
			mu.Lock()
			defer mu.Unlock()
			if answer.Standing.address = address; err != nil {
				failure = err
			} else {
				answers = append(answers, answer.Standing)
			}
		})
	}
	calls.Wait()
	slices.SortFunc(answers, func(a, b standing) int { return int(a.Broker.ID - b.Broker.ID) })
	return answers, failure
}

// findCluster returns the broker's identity once it has a cluster.
func (c *Cluster) findCluster(ctx context.Context) (Identity, error) {
	identity := c.config.Identity
	if identity.Member != 0 {
		return identity, nil
	}
	if len(c.config.Seeds) == 0 {
		return c.adopt(Founding{Cluster: ident.NewUUID(), Founders: []metadata.Broker{c.config.Self}, Voters: 1}, 0)
	}
	registration := metadata.Command{ID: ident.NewUUID(), Register: c.registration()}
	for began, complained := time.Now(), time.Now(); ; {
		answers, failure := c.inquire(ctx, inquiry{})
		answers, formed := splitFormed(answers)
		for _, other := range formed {
			if slices.ContainsFunc(other.Founding.Founders, func(b metadata.Broker) bool { return b.Folder == identity.Folder }) {
				return c.adopt(*other.Founding, 0)
			}
			answer, err := c.call(ctx, other.address, request{Command: &registration, Relay: true})
			if failure = err; err == nil && answer.Result.Refusal != nil {
				return identity, answer.Result.Refusal
			} else if err == nil {
				return c.adopt(*other.Founding, answer.Result.Member)
			}
		}
		if enough := len(answers) == len(c.config.Seeds) || time.Since(began) > patience; enough && len(formed) == 0 {
			if record, founded := c.tryFounding(ctx, answers); founded {
				return c.adopt(record, 0)
			}
		}
		if time.Since(complained) > complaintInterval {
			complained = time.Now()
			c.config.Logger.Warn("waiting for a majority of the voters", "voters", slices.Sorted(maps.Keys(c.config.Seeds)), "error", failure)
		}
		select {
		case <-time.After(inquiryInterval):
		case <-ctx.Done():
			return identity, context.Cause(ctx)
		}
	}
}

func splitFormed(answers []standing) (fresh, formed []standing) {
	for _, answer := range answers {
		if answer.Founding == nil {
			fresh = append(fresh, answer)
		} else {
			formed = append(formed, answer)
		}
	}
	return fresh, formed
}

// tryFounding is for the lowest of the new voters that can reach one another.
// It needs the promise of a majority, so that two cannot both succeed.
func (c *Cluster) tryFounding(ctx context.Context, fresh []standing) (Founding, bool) {
	record := Founding{Cluster: ident.NewUUID(), Voters: len(c.config.Seeds)}
	if len(fresh) <= record.Voters/2 || fresh[0].Broker.ID != c.Self() {
		return record, false
	}
	answers, _ := c.inquire(ctx, inquiry{Claim: c.config.Self.Folder})
	for _, answer := range answers {
		if !answer.Promised {
			return record, false
		}
		record.Founders = append(record.Founders, answer.Broker)
	}
	return record, len(record.Founders) > record.Voters/2
}

// adopt makes a cluster this broker's, as a founder if member is zero.
func (c *Cluster) adopt(record Founding, member ident.Replica) (Identity, error) {
	if member == 0 {
		member = metadata.Found(record.Cluster, record.Founders, record.Voters).Brokers[c.Self()].Member
	}
	f := &c.founding
	f.Lock()
	defer f.Unlock()
	identity := f.identity
	identity.Founding, identity.Member = record, member
	if err := c.config.Save(identity); err != nil {
		return identity, err
	}
	f.identity = identity
	return identity, nil
}
