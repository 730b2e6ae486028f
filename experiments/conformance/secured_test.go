package conformance

import (
	"maps"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
	"github.com/millrace/millrace/experiments/conformance/rights"
)

// The broker's own users, whose logins cost no hashing. admin is a super user.
const admin, alice, bob = "admin", "alice", "bob"

const (
	onTopic, onGroup, onCluster = kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup, kmsg.ACLResourceTypeCluster
	toRead, toWrite, toDescribe = kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe
)

func passwordOf(user string) string { return user + "-secret" }

// securedConfig is for a broker that needs SASL and has an authorizer.
func securedConfig(more settings) millrace.Config {
	given := settings{
		"authorizer.class.name": "StandardAuthorizer", "super.users": "User:" + admin, "connection.failed.authentication.delay.ms": "0",
		"sasl.jaas.config":                 `PlainLoginModule required user_admin="admin-secret" user_alice="alice-secret" user_bob="bob-secret";`,
		"group.initial.rebalance.delay.ms": "0", "group.consumer.assignment.interval.ms": "0", "offsets.topic.num.partitions": "1",
	}
	maps.Copy(given, more)
	config := configFor("/data", given)
	config.Listen, config.HTTP = "SASL_PLAINTEXT://127.0.0.1:0", ""
	return config
}

// startSecured returns a broker for a parallel test, and its super user.
func startSecured(t *testing.T, more settings) (*broker, client) {
	t.Helper()
	t.Parallel()
	b := startOn(t, simdisk.New(), securedConfig(more))
	return b, b.as(t, admin)
}

func (b *broker) as(t *testing.T, user string) client {
	t.Helper()
	c := b.connect(t)
	check(t, c.login("PLAIN", user, passwordOf(user)))
	return c
}

func (c client) login(mechanism, user, password string) error {
	_, err := c.Login(rawclient.Account(mechanism, user, password), 2)
	return err
}

func (c client) ask(request kmsg.Request) kmsg.Response {
	c.t.Helper()
	return call[kmsg.Response](c, request)
}

func (c client) must(request kmsg.Request) kmsg.Response {
	c.t.Helper()
	response := c.ask(request)
	if codes := rights.Codes(response); len(codes) > 0 {
		c.t.Fatalf("%s: %v", kmsg.NameForKey(request.Key()), kerr.ErrorForCode(codes[0]))
	}
	return response
}

// wantOnly wants every error in the response to be one, and nil wants none.
func (c client) wantOnly(what string, request kmsg.Request, want *kerr.Error) {
	c.t.Helper()
	var wanted []int16
	if want != nil {
		wanted = append(wanted, want.Code)
	}
	equal(c.t, "error codes of "+what, rights.Codes(c.ask(request)), wanted)
}

func (c client) grant(acls ...rawclient.ACL) {
	c.t.Helper()
	c.must(rawclient.CreateACLs(acls...))
}
