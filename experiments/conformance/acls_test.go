package conformance

import (
	"crypto/tls"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/certs/certstest"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
	"github.com/millrace/millrace/experiments/conformance/rights"
)

func changed(acl rawclient.ACL, change func(*rawclient.ACL)) rawclient.ACL {
	change(&acl)
	return acl
}

func denial(acl rawclient.ACL) rawclient.ACL {
	return changed(acl, func(a *rawclient.ACL) { a.PermissionType = kmsg.ACLPermissionTypeDeny })
}

func prefixed(acl rawclient.ACL) rawclient.ACL {
	return changed(acl, func(a *rawclient.ACL) { a.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed })
}

func TestACLsAreCreatedFoundAndDeletedAtEveryVersion(t *testing.T) {
	b, _ := startSecured(t, nil)
	for version := int16(1); version <= 3; version++ {
		read := rawclient.Allow(alice, toRead, onTopic, "orders")
		results := call[*kmsg.CreateACLsResponse](b.as(t, admin), at(version, rawclient.CreateACLs(
			read, read, changed(read, func(a *rawclient.ACL) { a.Principal = "alice" }),
			prefixed(rawclient.Allow(alice, toWrite, onTopic, "ord")), denial(rawclient.Allow(alice, toRead, onTopic, "*")), rawclient.Allow(alice, toRead, onGroup, "orders"),
		))).Results
		for i, result := range results {
			wantCode(t, fmt.Sprint("creation ", i), result.ErrorCode, map[int]*kerr.Error{2: kerr.InvalidRequest}[i])
		}
		b = b.restart()
		root := b.as(t, admin)
		find := func(pattern kmsg.ACLResourcePatternType) (found []string) {
			request := at(version, rawclient.DescribeACLs(alice))
			request.ResourceType, request.ResourceName, request.ResourcePatternType = onTopic, new("orders"), pattern
			for _, resource := range call[*kmsg.DescribeACLsResponse](root, request).Resources {
				for _, acl := range resource.ACLs {
					found = append(found, fmt.Sprint(resource.ResourceName, " ", resource.ResourcePatternType, acl.PermissionType, acl.Operation))
				}
			}
			return found
		}
		equal(t, "by name", find(kmsg.ACLResourcePatternTypeLiteral), []string{"orders LITERAL ALLOW READ"})
		equal(t, "all that bear on it", find(kmsg.ACLResourcePatternTypeMatch), []string{"* LITERAL DENY READ", "ord PREFIXED ALLOW WRITE", "orders LITERAL ALLOW READ"})
		for _, want := range []int{4, 0} {
			equal(t, "deleted", len(call[*kmsg.DeleteACLsResponse](root, at(version, rawclient.DeleteACLs(alice))).Results[0].MatchingACLs), want)
		}
	}
}

func TestOneRequestCreatesALimitedNumberOfACLs(t *testing.T) {
	_, root := startSecured(t, nil)
	var acls []rawclient.ACL
	for i := range 10_001 {
		acls = append(acls, rawclient.Allow(alice, toRead, onTopic, fmt.Sprint(i)))
	}
	root.wantOnly("one too many", rawclient.CreateACLs(acls...), kerr.PolicyViolation)
	root.grant(acls[1:]...)
	equal(t, "deleted", len(call[*kmsg.DeleteACLsResponse](root, rawclient.DeleteACLs(alice)).Results[0].MatchingACLs), 10_000)
}

func TestNoGroupCanMakeTheListOfGroupsUnreadable(t *testing.T) {
	_, root := startSecured(t, nil)
	// It fits a request, and has 32,768 bytes once it is stored as UTF-8.
	long := strings.Repeat("\xffx", 1<<13)
	p, m := root.newTopic(1, nil), root.outsider()
	commit := m.commitRequest(8, p, 1)
	commit.Group = long
	root.wantOnly("a commit for a long id", commit, kerr.InvalidGroupID)
	for name, test := range map[string]struct {
		spoil func(*kmsg.JoinGroupRequest)
		want  *kerr.Error
	}{
		"id":            {func(r *kmsg.JoinGroupRequest) { r.Group = long }, kerr.InvalidGroupID},
		"instance id":   {func(r *kmsg.JoinGroupRequest) { r.InstanceID = &long }, kerr.InvalidRequest},
		"protocol type": {func(r *kmsg.JoinGroupRequest) { r.ProtocolType = long }, kerr.InvalidRequest},
		"protocol name": {func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Name = long }, kerr.InvalidRequest},
	} {
		join := &kmsg.JoinGroupRequest{
			Version: 9, Group: "g", InstanceID: new("i"), SessionTimeoutMillis: 60_000, ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}},
		}
		test.spoil(join)
		root.wantOnly("a join with a long "+name, join, test.want)
	}
	equal(t, "groups", len(call[*kmsg.ListGroupsResponse](root, &kmsg.ListGroupsRequest{}).Groups), 0)
}

func TestARequestIsServedForTheTopicsThatAreAllowed(t *testing.T) {
	b, root := startSecured(t, nil)
	open, shut := root.namedTopic("team.open", 1, nil), root.namedTopic("team.shut", 1, nil)
	root.grant(
		prefixed(rawclient.Allow(alice, kmsg.ACLOperationAll, onTopic, "team.")), denial(rawclient.Allow("*", kmsg.ACLOperationAll, onTopic, shut.Topic)),
		rawclient.Allow(alice, toRead, onGroup, "*"),
	)
	user := b.as(t, alice)
	request := shut.Produce(acksAll, batchOf("a"))
	request.Topics = append(request.Topics, open.Produce(acksAll, batchOf("b")).Topics...)
	user.wantOnly("Produce", request, kerr.TopicAuthorizationFailed)
	root.wantValues(open, "b")
	root.wantValues(shut)

	m := user.outsider()
	commit := m.commitRequest(8, shut, 1)
	commit.Topics = append(commit.Topics, m.commitRequest(8, open, 1).Topics...)
	user.wantOnly("OffsetCommit", commit, kerr.TopicAuthorizationFailed)
	m.client = root
	equal(t, "offsets", []int64{m.committed(8, open), m.committed(8, shut)}, []int64{1, -1})

	// A permission to write anywhere is enough for an idempotent producer.
	user.must(rawclient.InitProducerID())
	b.as(t, bob).wantOnly("InitProducerId", rawclient.InitProducerID(), kerr.ClusterAuthorizationFailed)
	check(t, user.Send(shut.Produce(0, batchOf("unanswered"))))
	user.wantClosed()
	root.wantValues(shut)
}

func TestHostsAndTheDefaultForResourcesWithoutACLs(t *testing.T) {
	b, root := startSecured(t, settings{"allow.everyone.if.no.acl.found": "true"})
	user := b.as(t, alice)
	for host, want := range map[string]*kerr.Error{
		"": nil, "127.0.0.1": nil, "127.0.0.0/8": nil, "127.0.0.2": kerr.TopicAuthorizationFailed, "localhost": kerr.TopicAuthorizationFailed,
	} {
		p := root.newTopic(1, nil)
		if host != "" {
			root.grant(changed(rawclient.Allow(alice, toRead, onTopic, p.Topic), func(a *rawclient.ACL) { a.Host = host }))
		}
		user.wantOnly("a Fetch with an ACL for host "+host, p.Fetch(0), want)
	}
}

func TestATopicIDDoesNotCarryANamePastTheRule(t *testing.T) {
	b, root := startSecured(t, nil)
	root.grant(rawclient.Allow(alice, kmsg.ACLOperationCreate, onCluster, "kafka-cluster"))
	request := &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{TopicID: [16]byte{1}, Topic: new("smuggled")}}}
	b.as(t, alice).wantOnly("Metadata", request, kerr.UnknownTopicID)
	root.wantOnly("the topic", rawclient.Metadata("smuggled"), kerr.UnknownTopicOrPartition)
}

func TestAFetchSessionIsItsOwnersAndEndsWithThePermission(t *testing.T) {
	b, root := startSecured(t, nil)
	p, user, other := root.newTopic(1, nil), b.as(t, alice), b.as(t, bob)
	root.grant(rawclient.Allow(alice, toRead, onTopic, p.Topic))
	opening := p.Fetch(0)
	opening.SessionEpoch = 0
	id := call[*kmsg.FetchResponse](user, opening).SessionID
	next := func(epoch int32) *kmsg.FetchRequest {
		request := p.Fetch(0)
		request.Topics, request.SessionID, request.SessionEpoch = nil, id, epoch
		return request
	}
	root.append(p, batchOf("a"))
	other.wantOnly("another's use of the session", next(1), kerr.FetchSessionIDNotFound)
	other.must(next(-1))
	equal(t, "the owner gets records", len(user.fetch(next(1)).RecordBatches) > 0, true)
	root.must(rawclient.DeleteACLs(alice))
	result := user.fetch(next(2))
	wantCode(t, "without the permission", result.ErrorCode, kerr.TopicAuthorizationFailed)
	equal(t, "records and watermark", []int64{int64(len(result.RecordBatches)), result.HighWatermark}, []int64{0, -1})
}

func TestAPatternMatchesWhatEachMemberMayDescribe(t *testing.T) {
	b, root := startSecured(t, nil)
	names := map[[16]byte]string{}
	for _, name := range []string{"logs.a", "logs.b", "logs.c"} {
		names[root.describe(root.namedTopic(name, 1, nil).Topic).TopicID] = name
	}
	root.grant(rawclient.Allow("*", toRead, onGroup, "*"), rawclient.Allow(alice, toRead, onTopic, "logs.a"), rawclient.Allow(bob, toRead, onTopic, "logs.b"))
	group, members := root.outsider(), map[string]*consumer{}
	for _, user := range []string{alice, bob} {
		members[user] = group.consumer(user)
		members[user].client, members[user].pattern = b.as(t, user), new(`logs\..*`)
	}
	settleOn := func(want string) {
		t.Helper()
		var has []string
		for range 3 { // To give up, to be seen to, and to take.
			has = nil
			for _, user := range slices.Sorted(maps.Keys(members)) {
				members[user].beat()
				for _, topic := range members[user].owned {
					has = append(has, user+":"+names[topic.TopicID])
				}
			}
		}
		slices.Sort(has)
		equal(t, "assignments", fmt.Sprint(has), want)
	}
	settleOn("[alice:logs.a bob:logs.b]")
	// The group's topics stay the same, and only who may see them changes.
	root.must(rawclient.DeleteACLs(alice))
	root.grant(rawclient.Allow(bob, toRead, onTopic, "logs.a"))
	settleOn("[bob:logs.a bob:logs.b]")
	root.grant(rawclient.Allow(alice, toDescribe, onTopic, "logs.c"))
	settleOn("[alice:logs.c bob:logs.a bob:logs.b]")

	epoch := members[bob].generation
	b = b.restart()
	for user, m := range members {
		m.client = b.as(t, user)
	}
	b.as(t, admin).namedTopic("logs.d", 1, nil)
	settleOn("[alice:logs.c bob:logs.a bob:logs.b]")
	equal(t, "the epoch, after a restart and a new topic that nobody may see", members[bob].generation, epoch)
}

func TestAuthorisedOperationsAreThoseThatTheACLsAllow(t *testing.T) {
	b, root := startSecured(t, nil)
	scene, user := rights.Stage(newName(), root.must), b.as(t, alice)
	root.grant(rawclient.Allow(alice, toWrite, onTopic, scene.Topic), rawclient.Allow(alice, toRead, onGroup, scene.Group), rawclient.Allow(alice, kmsg.ACLOperationAlter, onCluster, "kafka-cluster"))
	request := at(10, rawclient.Metadata(scene.Topic))
	request.IncludeTopicAuthorizedOperations, request.IncludeClusterAuthorizedOperations = true, true
	metadata := call[*kmsg.MetadataResponse](user, request)
	group := call[*kmsg.DescribeGroupsResponse](user, &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{scene.Group}, IncludeAuthorizedOperations: true}).Groups[0]
	equal(t, "on the topic, the group and the cluster", []int32{metadata.Topics[0].AuthorizedOperations, group.AuthorizedOperations, metadata.AuthorizedOperations},
		[]int32{1<<toWrite | 1<<toDescribe, 1<<toRead | 1<<toDescribe, 1<<kmsg.ACLOperationAlter | 1<<toDescribe})
}

func TestACertificateIsAPrincipal(t *testing.T) {
	t.Parallel()
	authority := certstest.NewAuthority(t, "authority")
	config := securedConfig(settings{"ssl.client.auth": "requested", "ssl.principal.mapping.rules": `RULE:^CN=(A\w+)$/$1/L`})
	maps.Copy(config.Settings, authority.Settings(authority.Issue("broker")))
	config.Listen = "SSL://127.0.0.1:0"
	b := startOn(t, simdisk.New(), config)
	connect := func(config *tls.Config) client {
		conn, err := tls.Dial("tcp", b.address, config)
		check(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return client{&rawclient.Conn{Conn: conn}, t}
	}
	root, user, anonymous := connect(authority.Client(authority.Issue("ADMIN"))), connect(authority.Client(authority.Issue("Alice"))), connect(authority.Client())
	p := root.newTopic(1, nil)
	root.grant(rawclient.Allow(alice, toWrite, onTopic, p.Topic), rawclient.Allow("ANONYMOUS", toRead, onTopic, p.Topic))
	user.append(p, batchOf("a"))
	user.wantOnly("her Fetch", p.Fetch(0), kerr.TopicAuthorizationFailed)
	anonymous.wantValues(p, "a")
	anonymous.wantOnly("a Produce without a certificate", p.Produce(acksAll, batchOf("b")), kerr.TopicAuthorizationFailed)
	unmapped := connect(authority.Client(authority.Issue("bob")))
	check(t, unmapped.Send(p.Fetch(0)))
	unmapped.wantClosed()
}
