package conformance

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

func TestUsersAndACLsReachEveryBrokerAndOutliveOne(t *testing.T) {
	t.Parallel()
	brokers := startThreeWith(t, securedConfig(withCarol))
	for _, b := range brokers {
		check(t, b.connect(t).login("SCRAM-SHA-256", carol, carolsPassword))
	}
	root := brokers[0].as(t, admin)
	root.must(rawclient.SetPassword("dave", "password", rawclient.Scram512))
	root.grant(rawclient.Allow("dave", toDescribe, onTopic, "t"), rawclient.Allow(alice, toDescribe, onTopic, "t"))
	// Whichever broker is asked, a deletion finds what another has just answered for.
	equal(t, "deleted", len(call[*kmsg.DeleteACLsResponse](brokers[1].as(t, admin), rawclient.DeleteACLs(alice)).Results[0].MatchingACLs), 1)
	check(t, brokers[0].Close())
	for _, b := range brokers[1:] {
		user := b.as(t, alice)
		eventually(t, "the broker has the deletion", func() bool {
			return len(call[*kmsg.DescribeACLsResponse](b.as(t, admin), rawclient.DescribeACLs("dave")).Resources) == 1 &&
				user.describe("t").ErrorCode == kerr.TopicAuthorizationFailed.Code
		})
		dave := b.connect(t)
		check(t, dave.login("SCRAM-SHA-512", "dave", "password"))
		wantCode(t, "a topic that he may see", dave.describe("t").ErrorCode, kerr.UnknownTopicOrPartition)
	}
}

// logins counts a franz-go client's connections and logins, to tell when one connection has had two.
type logins struct{ connections, logins atomic.Int32 }

func (l *logins) OnBrokerConnect(kgo.BrokerMetadata, time.Duration, net.Conn, error) {
	l.connections.Add(1)
}

func TestFranzGoWorksWithTheLeastRightsAndRenewsItsLogins(t *testing.T) {
	b, root := startSecured(t, settings{"sasl.initial.user": carol, "sasl.initial.password": carolsPassword, "connections.max.reauth.ms": "1500"})
	in, out := root.newTopic(1, nil), root.newTopic(1, nil)
	root.append(in, batchOf("a"))
	root.grant(
		rawclient.Allow(carol, toRead, onTopic, in.Topic), rawclient.Allow(carol, toWrite, onTopic, out.Topic),
		rawclient.Allow(carol, toRead, onGroup, "copiers"), rawclient.Allow(carol, toWrite, kmsg.ACLResourceTypeTransactionalId, "copier"),
	)
	var counted logins
	session, err := kgo.NewGroupTransactSession(
		kgo.SeedBrokers(b.address), kgo.ConsumerGroup("copiers"), kgo.ConsumeTopics(in.Topic), kgo.TransactionalID("copier"), kgo.WithHooks(&counted),
		kgo.SASL(scram.Sha512(func(context.Context) (scram.Auth, error) {
			counted.logins.Add(1)
			return scram.Auth{User: carol, Pass: carolsPassword}, nil
		})),
	)
	check(t, err)
	defer session.Close()
	ctx := patiently(t)
	fetches := session.PollFetches(ctx)
	check(t, errors.Join(fetches.Err(), session.Begin()))
	check(t, session.ProduceSync(ctx, &kgo.Record{Topic: out.Topic, Value: fetches.Records()[0].Value}).FirstErr())
	committed, err := session.End(ctx, kgo.TryCommit)
	equal(t, "the transaction", fmt.Sprint(committed, err), "true <nil>")
	eventually(t, "a connection has logged in again", func() bool {
		check(t, session.Client().Ping(ctx))
		return counted.logins.Load() > counted.connections.Load()
	})
	b.as(t, admin).wantCommitted(out, "a")
}
