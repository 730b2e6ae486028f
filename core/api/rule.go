package api

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/refusal"
)

// rule is who may use a row of the table. No rule runs for a client that is exempt.
type rule struct {
	// open lets in a client that has not logged in.
	open bool
	// screen is given the decoded request. It takes out what the client may not do,
	// puts the refusals in the response, and calls serve unless it refuses the whole.
	// Afterwards it takes out of the response what the client may not see.
	screen func(c call, request kmsg.Request, response kmsg.Response, serve func())
	// onTopics is instead for the two requests that have codecs of their own, and
	// ask checkTopic as they come to each topic.
	onTopics acl.Operation
}

// anyone is the rule of the requests that lead to a login.
var anyone = rule{open: true, screen: func(_ call, _ kmsg.Request, _ kmsg.Response, serve func()) { serve() }}

func onTopics(operation acl.Operation) rule { return rule{onTopics: operation} }

func screened[Request kmsg.Request, Response kmsg.Response](screen func(call, Request, Response, func())) rule {
	return rule{screen: func(c call, request kmsg.Request, response kmsg.Response, serve func()) {
		screen(c, request.(Request), response.(Response), serve)
	}}
}

// whole is the rule of a request that is allowed or refused as one.
func whole[Request kmsg.Request, Response kmsg.Response](check func(call, Request) error, refuse func(Request, Response, error)) rule {
	return screened(func(c call, request Request, response Response, serve func()) {
		if err := check(c, request); err != nil {
			refuse(request, response, err)
		} else {
			serve()
		}
	})
}

// onCluster is the rule of a request that is one operation on the cluster.
func onCluster[Request kmsg.Request, Response kmsg.Response](operation acl.Operation, refuse func(Request, Response, error)) rule {
	return whole(func(c call, _ Request) error { return c.need(operation, acl.Cluster, acl.ClusterName) }, refuse)
}

// denials say the same of every resource, whether or not it exists.
var denials = map[acl.Kind]struct {
	code     *kerr.Error
	resource string
}{
	acl.Topic:           {kerr.TopicAuthorizationFailed, "topic"},
	acl.Group:           {kerr.GroupAuthorizationFailed, "group"},
	acl.Cluster:         {kerr.ClusterAuthorizationFailed, "cluster"},
	acl.TransactionalID: {kerr.TransactionalIDAuthorizationFailed, "transactional id"},
}

// may tells whether an operation is allowed. It goes by the name as that would be stored.
func (c call) may(operation acl.Operation, kind acl.Kind, name string) bool {
	return c.exempt || c.Guard.WouldAllow(c.client, operation, kind, strings.ToValidUTF8(name, "\uFFFD"))
}

func (c call) mayOnCluster(operation acl.Operation) bool {
	return c.may(operation, acl.Cluster, acl.ClusterName)
}

// need refuses, counts and logs an operation that the client asked for and may not do.
func (c call) need(operation acl.Operation, kind acl.Kind, name string) error {
	if c.may(operation, kind, name) {
		return nil
	}
	c.Guard.Denied(c.client, operation, kind, name)
	return refusal.New(denials[kind].code, "the ACLs do not allow %s on the %s", operation, denials[kind].resource)
}

// checkTopic applies a rule that onTopics made.
func (c call) checkTopic(name string) error {
	if c.exempt {
		return nil
	}
	return c.need(c.route.rule.onTopics, acl.Topic, name)
}

// checkCreate lets a permission on the cluster stand for one on each topic.
func (c call) checkCreate(topic string) error {
	if c.mayOnCluster(acl.Create) {
		return nil
	}
	return c.need(acl.Create, acl.Topic, topic)
}

// allowedOf narrows a bit set of operations. One that was not asked for is negative, and stays.
func (c call) allowedOf(operations int32, kind acl.Kind, name string) int32 {
	for operation := acl.Operation(0); operations > 0 && operations>>operation > 0; operation++ {
		if operations&(1<<operation) != 0 && !c.may(operation, kind, name) {
			operations &^= 1 << operation
		}
	}
	return operations
}

// sift takes the items that fail a check out of a request, and has each refused.
// An empty list does not become nil, which often stands for everything.
func sift[T any](items *[]T, check func(T) error, refuse func(T, error)) {
	*items = slices.DeleteFunc(*items, func(item T) bool {
		err := check(item)
		if err != nil {
			refuse(item, err)
		}
		return err != nil
	})
}

// each maps a list.
func each[From, To any](items []From, to func(From) To) []To {
	mapped := make([]To, len(items))
	for i, item := range items {
		mapped[i] = to(item)
	}
	return mapped
}
