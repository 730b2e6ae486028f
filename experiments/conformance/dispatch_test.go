package conformance

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/api"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
	"github.com/millrace/millrace/experiments/conformance/rights"
)

var authorizationErrors = []int16{
	kerr.TopicAuthorizationFailed.Code, kerr.GroupAuthorizationFailed.Code, kerr.ClusterAuthorizationFailed.Code, kerr.TransactionalIDAuthorizationFailed.Code,
}

// TestEveryRowOfTheDispatchTableIsGuarded fails for a row that rights.Scene.Uses does not have.
func TestEveryRowOfTheDispatchTableIsGuarded(t *testing.T) {
	b, _ := startSecured(t, nil)
	for _, row := range api.Advertised() {
		key, used := kmsg.Key(row.ApiKey), false
		for i, use := range rights.Named("").Uses() {
			if use.Request.Key() != row.ApiKey {
				continue
			}
			used = true
			t.Run(strings.TrimSpace(key.Name()+" "+use.Name), func(t *testing.T) {
				g := guarded{b: b, t: t, root: b.as(t, admin), user: b.as(t, alice), index: i}
				for version := max(row.MinVersion, use.Since); version <= row.MaxVersion; version++ {
					g.versions = append(g.versions, version)
				}
				g.scene = rights.Stage(newName(), g.root.must)
				g.use = g.scene.Uses()[i]
				g.refusesStrangers()
				g.refusesWithoutEachRight()
				g.servesWithAllRights()
			})
		}
		if used == slices.Contains(rights.Open, key) {
			t.Errorf("%s is in the dispatch table, and must either have a use or be open", key.Name())
		}
	}
}

// guarded is one use of one row, in a scene of its own.
type guarded struct {
	b          *broker
	t          *testing.T
	root, user client
	scene      rights.Scene
	index      int
	use        rights.Use
	versions   []int16
}

// changes tells whether a super user can see that something was done.
func (g guarded) changes(do func()) bool {
	view := func() (all []byte) {
		for _, request := range g.scene.Views() {
			all = g.root.ask(request).AppendTo(all)
		}
		return all
	}
	before := view()
	do()
	return !bytes.Equal(view(), before)
}

func (g guarded) refusesStrangers() {
	stages := map[string]func(c client){
		"before a login": func(client) {},
		"in the middle of one": func(c client) {
			c.must(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-256"})
			c.must(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("n,,n=admin,r=nonce")})
		},
	}
	// With this, only the want of a login can be the cause.
	for _, right := range g.use.Needs {
		g.root.grant(right.For("*"))
	}
	defer g.root.must(rawclient.DeleteACLs("*"))
	for name, reach := range stages {
		if g.changes(func() {
			for _, version := range g.versions {
				c := g.b.connect(g.t)
				reach(c)
				check(g.t, c.Send(at(version, g.use.Request)))
				c.wantClosed()
				_ = c.Close()
			}
		}) {
			g.t.Errorf("a request %s had an effect", name)
		}
	}
}

// refusesWithoutEachRight gives every other operation that does not imply the
// one that is missing, and that one to another user and on another resource.
func (g guarded) refusesWithoutEachRight() {
	for _, missing := range g.use.Needs {
		acls := []rawclient.ACL{missing.For(bob)}
		if missing.Kind != onCluster {
			acls = append(acls, rights.Right{Operation: missing.Operation, Kind: missing.Kind, Name: missing.Name + "x"}.For(alice))
		}
		for operation := toRead; operation <= kmsg.ACLOperationIdempotentWrite; operation++ {
			if !standsFor(operation, missing.Operation) {
				acls = append(acls, rights.Right{Operation: operation, Kind: missing.Kind, Name: missing.Name}.For(alice))
			}
		}
		for _, right := range g.use.Needs {
			if right != missing {
				acls = append(acls, right.For(alice))
			}
		}
		g.root.grant(acls...)
		if g.changes(func() {
			for _, version := range g.versions {
				g.wantRefused(fmt.Sprintf("v%d without %v", version, missing), g.user.ask(at(version, g.use.Request)), missing)
			}
		}) {
			g.t.Errorf("a request without %v had an effect", missing)
		}
		g.root.must(rawclient.DeleteACLs(alice))
	}
	absent := rights.Named(newName())
	absent.TopicID = g.scene.TopicID
	for _, version := range g.versions {
		equal(g.t, "errors for what is not there, against those for what is hidden",
			rights.Codes(g.user.ask(at(version, absent.Uses()[g.index].Request))), rights.Codes(g.user.ask(at(version, g.use.Request))))
	}
}

func standsFor(held, wanted kmsg.ACLOperation) bool {
	return held == wanted || slices.Contains(map[kmsg.ACLOperation][]kmsg.ACLOperation{
		toDescribe:                       {toRead, toWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter},
		kmsg.ACLOperationDescribeConfigs: {kmsg.ACLOperationAlterConfigs},
		kmsg.ACLOperationAlter:           {kmsg.ACLOperationClusterAction}, // For WriteTxnMarkers.
	}[wanted], held)
}

func (g guarded) wantRefused(what string, response kmsg.Response, missing rights.Right) {
	g.t.Helper()
	if g.use.Shows == nil {
		equal(g.t, what, rights.Codes(response), []int16{missing.Refusal().Code})
	} else if g.use.Shows(response) {
		g.t.Errorf("%s: the response shows what it should not: %+v", what, response)
	}
}

// servesWithAllRights wants success of the newest version. The others may find the work done.
func (g guarded) servesWithAllRights() {
	for _, right := range g.use.Needs {
		g.root.grant(right.For(alice))
	}
	defer g.root.must(rawclient.DeleteACLs(alice))
	newest := slices.Max(g.versions)
	changed := g.changes(func() { g.user.wantOnly("a request with all rights", at(newest, g.use.Request), g.use.Outcome) })
	equal(g.t, "the scene has changed", changed, g.use.Changes)
	for _, version := range g.versions {
		response := g.user.ask(at(version, g.use.Request))
		refused := slices.ContainsFunc(rights.Codes(response), func(code int16) bool { return slices.Contains(authorizationErrors, code) })
		if refused || g.use.Shows != nil && !g.use.Shows(response) {
			g.t.Errorf("v%d with all rights: %+v", version, response)
		}
	}
}
