package metadata

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/sasl"
)

func TestUsersAndACLsAreInTheSnapshot(t *testing.T) {
	c := newCluster(t)
	reading := acl.Binding{Resource: acl.Resource{Kind: acl.Topic, Pattern: acl.Prefixed, Name: "t"}, Principal: "User:a", Host: "*", Operation: acl.Read, Permission: acl.Allow}
	for _, name := range []string{"a", "b"} {
		c.apply(Command{Users: sasl.NewChange([]sasl.Edit{{Name: name, Mechanism: sasl.ScramSHA256, Credential: &sasl.Credential{Salt: []byte{0xff}}}})}, nil)
		c.apply(Command{ACLs: &acl.Change{Create: []acl.Binding{reading}}}, nil)
	}
	c.apply(Command{ACLs: &acl.Change{Delete: []acl.Binding{reading}, Create: []acl.Binding{{}}}}, kerr.InvalidRequest)
	if c.image.Users.Len() != 2 || c.image.ACLs.Len() != 1 {
		t.Errorf("there are %d users and %d ACLs", c.image.Users.Len(), c.image.ACLs.Len())
	}
	c.apply(Command{ACLs: &acl.Change{Delete: []acl.Binding{reading}}}, nil)
	c.apply(Command{TakeProducers: true}, nil)
}

func TestAClusterHasALimitOnPartitions(t *testing.T) {
	image := Found(ident.NewUUID(), []Broker{{ID: 1}}, 1)
	for i := range MaxClusterPartitions / MaxPartitions {
		image.Topics[fmt.Sprint(i)] = &Topic{Partitions: make([]Partition, MaxPartitions-max(1-i, 0))}
	}
	for i, want := range []error{nil, kerr.PolicyViolation} {
		var result Result
		image, result = image.After(Command{ID: ident.NewUUID(), CreateTopic: &CreateTopic{Name: fmt.Sprint("t", i), Layout: Layout{Assignment: [][]ident.Broker{{1}}}}})
		if !errors.Is(result.Err(), want) {
			t.Errorf("got %v, want %v", result.Err(), want)
		}
	}
}
