package differential

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/experiments/conformance/rawclient"
	"github.com/millrace/millrace/experiments/conformance/rights"
)

// The users of a secured broker, who share a password. admin is a super user.
const admin, alice, password = "admin", "alice", "secret"

// securedSettings make the listener named PLAINTEXT ask for SASL. Kafka's broker is anonymous to its controller.
var securedSettings = with(maps.Clone(commonSettings), func(s map[string]string) {
	maps.Copy(s, map[string]string{
		"listener.security.protocol.map": "PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT", "sasl.enabled.mechanisms": strings.Join(rawclient.Mechanisms, ","),
		"listener.name.plaintext.plain.sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required ` +
			`username="admin" password="secret" user_admin="secret" user_alice="secret";`,
		"listener.name.plaintext.scram-sha-256.sasl.jaas.config": "org.apache.kafka.common.security.scram.ScramLoginModule required;",
		"listener.name.plaintext.scram-sha-512.sasl.jaas.config": "org.apache.kafka.common.security.scram.ScramLoginModule required;",
		"sasl.mechanism.inter.broker.protocol":                   "PLAIN", "connection.failed.authentication.delay.ms": "0", "connections.max.reauth.ms": "3600000",
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:admin;User:ANONYMOUS",
	})
})

func (c *client) readACL() rawclient.ACL {
	return rawclient.Allow(c.name("u"), kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, c.name("t"))
}

// unsecuredCases ask a broker that has neither SASL nor an authorizer.
func unsecuredCases() (cases []scenario) {
	for key, request := range map[kmsg.Key]func(c *client) kmsg.Request{
		kmsg.SASLHandshake:                func(*client) kmsg.Request { return &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"} },
		kmsg.SASLAuthenticate:             func(*client) kmsg.Request { return &kmsg.SASLAuthenticateRequest{} },
		kmsg.CreateACLs:                   func(c *client) kmsg.Request { return rawclient.CreateACLs(c.readACL()) },
		kmsg.DescribeACLs:                 func(c *client) kmsg.Request { return rawclient.DescribeACLs(c.name("u")) },
		kmsg.DeleteACLs:                   func(c *client) kmsg.Request { return rawclient.DeleteACLs(c.name("u")) },
		kmsg.DescribeUserSCRAMCredentials: func(c *client) kmsg.Request { return rawclient.DescribeUsers(c.name("u")) },
		kmsg.AlterUserSCRAMCredentials:    func(c *client) kmsg.Request { return rawclient.SetPassword(c.name("u"), password, rawclient.Scram256) },
	} {
		cases = append(cases, atVersions(key.Name(), func(c *client) { c.ask("unsecured", at(c.version, request(c))) }, versionsOf(key)...)...)
	}
	return cases
}

func showACLs(c *client)  { c.ask("ACLs", rawclient.DescribeACLs(c.name("u"))) }
func showUsers(c *client) { c.ask("the user", rawclient.DescribeUsers(c.name("u"))) }

// withACLs gives a user three that bear on one topic.
func (c *client) withACLs() {
	literal, prefixed, denied := c.readACL(), c.readACL(), c.readACL()
	prefixed.ResourceName, prefixed.ResourcePatternType = c.name(""), kmsg.ACLResourcePatternTypePrefixed
	denied.ResourceName, denied.PermissionType, denied.Host = "*", kmsg.ACLPermissionTypeDeny, "10.0.0.1"
	c.must(rawclient.CreateACLs(literal, prefixed, denied))
}

// A filter without a principal would find the ACLs of other cases.
var securedProbes = []probe{
	{api: kmsg.CreateACLs, costly: true, effect: showACLs, prepare: func(c *client) kmsg.Request { return rawclient.CreateACLs(c.readACL()) }},
	{api: kmsg.DescribeACLs, except: `^Principal=null`, prepare: func(c *client) kmsg.Request {
		c.withACLs()
		return with(rawclient.DescribeACLs(c.name("u")), func(r *kmsg.DescribeACLsRequest) { r.ResourceName = new(c.name("t")) })
	}},
	{api: kmsg.DeleteACLs, except: `Principal=null`, costly: true, effect: showACLs, prepare: func(c *client) kmsg.Request {
		c.withACLs()
		return with(rawclient.DeleteACLs(c.name("u")), func(r *kmsg.DeleteACLsRequest) { r.Filters[0].ResourceName = new(c.name("t")) })
	}},
	{api: kmsg.AlterUserSCRAMCredentials, effect: showUsers, prepare: func(c *client) kmsg.Request {
		return rawclient.SetPassword(c.name("u"), password, rawclient.Scram256)
	}},
	{api: kmsg.AlterUserSCRAMCredentials, name: " to delete", effect: showUsers, prepare: func(c *client) kmsg.Request {
		c.must(rawclient.SetPassword(c.name("u"), password, rawclient.Scram256))
		return &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: c.name("u"), Mechanism: rawclient.Scram256}}}
	}},
	{api: kmsg.DescribeUserSCRAMCredentials, prepare: func(c *client) kmsg.Request {
		c.must(rawclient.SetPassword(c.name("u"), password, rawclient.Scram512))
		return rawclient.DescribeUsers(c.name("u"))
	}},
}

// securedLanes are for a broker with securedSettings. The cases that change alice's ACLs share a lane.
func securedLanes() [][]scenario {
	var uses []scenario
	for i, use := range rights.Named("").Uses() {
		name := strings.TrimSpace("rights to " + kmsg.NameForKey(use.Request.Key()) + " " + use.Name)
		uses = append(uses, scenario{name: name, run: func(c *client) { tryRights(c, i) }})
	}
	return [][]scenario{
		slices.Concat(uses, atVersions("wider rights", widerRights, 0)),
		slices.Concat(probing(securedProbes), atVersions("logins", logins, 0, 1, 2), atVersions("odd ACLs and users", oddities, 0)),
	}
}

// askAs records the answer that another user gets.
func (c *client) askAs(conn *rawclient.Conn, label string, request kmsg.Request) {
	if c.unsettled {
		c.settle()
	}
	c.note(label, request, receive(conn, request, conn.Send(c.inOwnEpochs(request))))
	c.unsettled = c.lags && slices.Contains(controllerAPIs, kmsg.Key(request.Key()))
}

func (c *client) giveAlice(acls ...rawclient.ACL) {
	if c.must(rawclient.DeleteACLs(alice)); len(acls) > 0 {
		c.must(rawclient.CreateACLs(acls...))
	}
}

func (c *client) stage() rights.Scene {
	return rights.Stage(c.name(""), func(request kmsg.Request) (response kmsg.Response) {
		await(kmsg.NameForKey(request.Key()), func() bool {
			response = as[kmsg.Response](c.do(request))
			return len(rights.Codes(response)) == 0
		})
		return response
	})
}

// tryRights sends a use in every version without each right, and in the newest with all.
func tryRights(c *client, index int) {
	use, conn := c.stage().Uses()[index], c.dialAs(alice)
	versions := slices.DeleteFunc(versionsOf(kmsg.Key(use.Request.Key())), func(v int16) bool { return v < use.Since })
	for missing := -1; missing <= len(use.Needs); missing++ {
		var acls []rawclient.ACL
		for i, right := range use.Needs {
			if i != missing && missing >= 0 {
				acls = append(acls, right.For(alice))
			}
		}
		c.giveAlice(acls...)
		if missing == len(use.Needs) {
			c.askAs(conn, "with all", at(slices.Max(versions), use.Request))
		} else if missing < 0 || len(use.Needs) > 1 {
			for _, version := range versions {
				c.askAs(conn, fmt.Sprintf("without %d, v%d", missing, version), at(version, use.Request))
			}
		}
	}
}

// widerRights sends every use that changes nothing, and a few that do, under ACLs that are not the plain ones.
func widerRights(c *client) {
	scene, conn := c.stage(), c.dialAs(alice)
	everywhere := func(operation kmsg.ACLOperation) (acls []rawclient.ACL) {
		for _, kind := range []kmsg.ACLResourceType{kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup, kmsg.ACLResourceTypeTransactionalId} {
			acl := rawclient.Allow(alice, operation, kind, c.name(""))
			acl.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed
			acls = append(acls, acl)
		}
		return acls
	}
	onCluster := func(operation kmsg.ACLOperation) rawclient.ACL {
		return rawclient.Allow(alice, operation, kmsg.ACLResourceTypeCluster, "kafka-cluster")
	}
	try := func(label string, acls ...rawclient.ACL) {
		c.giveAlice(acls...)
		for _, use := range scene.Uses() {
			if key := kmsg.Key(use.Request.Key()); !use.Changes {
				c.askAs(conn, fmt.Sprint(label, "/", key.Name(), " ", use.Name), at(slices.Max(versionsOf(key)), use.Request))
			}
		}
		absent := rawclient.DeleteTopic(scene.Fresh)
		absent.TimeoutMillis = patience
		c.askAs(conn, label+"/delete what is not there", absent)
		c.askAs(conn, label+"/try a creation", with(createTopic(scene.Fresh, 1), func(r *kmsg.CreateTopicsRequest) { r.ValidateOnly = true }))
	}
	for operation := kmsg.ACLOperationAll; operation <= kmsg.ACLOperationIdempotentWrite; operation++ {
		try(operation.String()+" by prefix", everywhere(operation)...)
		try(operation.String()+" on the cluster", onCluster(operation))
		denied := append(everywhere(operation), onCluster(operation))
		for i := range denied {
			denied[i].PermissionType = kmsg.ACLPermissionTypeDeny
		}
		try("all but "+operation.String(), slices.Concat(denied, everywhere(kmsg.ACLOperationAll), []rawclient.ACL{onCluster(kmsg.ACLOperationAll)})...)
	}
	for _, host := range []string{"127.0.0.1", "127.0.0.2", "127.0.0.0/8", "10.0.0.0/8", "localhost"} {
		acl := onCluster(kmsg.ACLOperationDescribe)
		acl.Host = host
		c.giveAlice(acl)
		c.askAs(conn, "from "+host, rawclient.DescribeUsers(scene.User))
	}
}

// logins has each transcript on a connection of its own, and ends it with a request that needs a login.
func logins(c *client) {
	handshake := func(mechanism string) kmsg.Request {
		return &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism}
	}
	say := func(message string) kmsg.Request {
		return &kmsg.SASLAuthenticateRequest{Version: c.version, SASLAuthBytes: []byte(message)}
	}
	plain, right := handshake("PLAIN"), say("\x00admin\x00secret")
	for label, requests := range map[string][]kmsg.Request{
		"none": {}, "right": {plain, right}, "unfinished": {plain}, "no handshake": {right}, "two handshakes": {plain, plain},
		"an unknown mechanism": {handshake("GSSAPI")}, "a wrong password": {plain, say("\x00admin\x00wrong")}, "an unknown user": {plain, say("\x00nobody\x00secret")},
		"for oneself": {plain, say("admin\x00admin\x00secret")}, "for another": {plain, say("admin\x00alice\x00secret")}, "empty": {plain, say("")},
		"renewed": {plain, right, plain, right}, "renewed by another": {plain, right, plain, say("\x00alice\x00secret")}, "proved twice": {plain, right, right},
		"malformed SCRAM": {handshake("SCRAM-SHA-256"), say("n,,")},
	} {
		conn := c.dialAs("")
		for i, request := range append(requests, rawclient.DescribeUsers(c.name("u"))) {
			c.askAs(conn, fmt.Sprint(label, " ", i), request)
		}
	}
}

func oddities(c *client) {
	for label, change := range map[string]func(*rawclient.ACL){
		"another cluster": func(a *rawclient.ACL) { a.ResourceType = kmsg.ACLResourceTypeCluster },
		"to match":        func(a *rawclient.ACL) { a.ResourcePatternType = kmsg.ACLResourcePatternTypeMatch },
		"a group's":       func(a *rawclient.ACL) { a.Principal = "Group:" + c.name("u") },
		"a bad range":     func(a *rawclient.ACL) { a.Host = "10.0.0.0/33" },
		"two phases":      func(a *rawclient.ACL) { a.Operation = 15 },
		"of a user":       func(a *rawclient.ACL) { a.ResourceType = kmsg.ACLResourceTypeUser },
	} {
		c.ask(label, rawclient.CreateACLs(*with(new(c.readACL()), change)))
	}
	c.ask("both mechanisms", rawclient.SetPassword(c.name("u"), password, rawclient.Scram256, rawclient.Scram512))
}
