// Package rights lists a use of every API, with the ACLs that Kafka asks for it.
// The conformance tests hold the broker's dispatch table to the list, and the
// differential tests hold the list to Kafka.
//
// It is internal to Millrace and not offered as API.
package rights

import (
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/batch/batchtest"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
)

// long is a timeout, in milliseconds, that never runs out during a test.
const long = 600_000

var began = time.Now().UnixMilli()

// Scene is what a use acts on. Stage makes it.
type Scene struct {
	// Topic holds two records, and Fresh names nothing.
	Topic, Fresh string
	TopicID      [16]byte
	// Group is stable with one Member, Idle has only an offset, and Consumers follows KIP-848.
	Group, Member, Idle, Consumers string
	// Transaction is open, with Topic and Idle in it.
	Transaction string
	ProducerID  int64
	// User has a password and an ACL.
	User string
}

// Named returns a scene of which nothing exists yet.
func Named(prefix string) Scene {
	return Scene{
		Topic: prefix + "t", Fresh: prefix + "fresh", Group: prefix + "g", Idle: prefix + "idle", Consumers: prefix + "c", Transaction: prefix + "x", User: prefix + "u",
	}
}

// Stage makes a scene. must sends a request as a super user, until it has no error.
func Stage(prefix string, must func(kmsg.Request) kmsg.Response) Scene {
	s := Named(prefix)
	s.TopicID = must(createTopic(s.Topic)).(*kmsg.CreateTopicsResponse).Topics[0].TopicID
	must(s.partition().Produce(rawclient.AcksAll, batchtest.Encode(batchtest.New(began, []byte("a"), []byte("b")))))
	must(&kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: s.Group})
	must(s.commit(1))
	s.Member = must(s.join()).(*kmsg.JoinGroupResponse).MemberID
	must(s.sync())
	must(s.enter(s.Consumers))
	must(&kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: s.Transaction, CoordinatorType: 1})
	s.ProducerID = must(initialise(&s.Transaction)).(*kmsg.InitProducerIDResponse).ProducerID
	must(s.addPartition(0))
	must(s.addGroup())
	must(s.write(0))
	must(&kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{s.credential(rawclient.Scram256, 32)}})
	must(rawclient.CreateACLs(rawclient.Allow(s.User, read, topic, s.Topic)))
	return s
}

// Views are requests whose answers, to a super user, show all of a scene.
func (s Scene) Views() []kmsg.Request {
	groups := []string{s.Group, s.Idle, s.Consumers, s.Fresh}
	return []kmsg.Request{
		rawclient.Metadata(s.Topic, s.Fresh), s.partition().Fetch(0), s.describeConfigs(kmsg.ConfigResourceTypeTopic, s.Topic),
		s.describeConfigs(kmsg.ConfigResourceTypeGroupConfig, s.Group), s.describeConfigs(kmsg.ConfigResourceTypeBroker, ""),
		&kmsg.DescribeGroupsRequest{Version: 5, Groups: groups}, &kmsg.ConsumerGroupDescribeRequest{Groups: groups}, s.offsets(),
		&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{s.Transaction, s.Fresh}}, s.describeProducers(),
		rawclient.DescribeUsers(s.User), rawclient.DescribeACLs(s.User),
	}
}

// Codes lists a response's error codes, at any depth, but for 0.
func Codes(response kmsg.Response) []int16 { return codesIn(reflect.ValueOf(response).Elem()) }

func codesIn(v reflect.Value) (codes []int16) {
	switch {
	case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[kmsg.Tags]():
		if code := v.FieldByName("ErrorCode"); code.IsValid() && code.Int() != 0 {
			codes = append(codes, int16(code.Int()))
		}
		for i := range v.NumField() {
			codes = append(codes, codesIn(v.Field(i))...)
		}
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		for i := range v.Len() {
			codes = append(codes, codesIn(v.Index(i))...)
		}
	}
	slices.Sort(codes)
	return slices.Compact(codes)
}
