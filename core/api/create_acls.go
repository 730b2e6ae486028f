package api

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
)

// maxCreatedACLs is Kafka's bound, and keeps the command within one message between brokers.
const maxCreatedACLs = 10_000

// createACLs commits the valid ones together, and answers once they are in force on this broker.
func (c call) createACLs(request *kmsg.CreateACLsRequest, response *kmsg.CreateACLsResponse) {
	var change acl.Change
	failure := c.checkAuthorizer()
	if failure == nil && len(request.Creations) > maxCreatedACLs {
		failure = refusal.New(kerr.PolicyViolation, "one request creates at most %d ACLs", maxCreatedACLs)
	}
	errs := each(request.Creations, func(asked kmsg.CreateACLsRequestCreation) error {
		b := acl.Binding{
			Resource:  acl.Resource{Kind: asked.ResourceType, Pattern: asked.ResourcePatternType, Name: asked.ResourceName},
			Principal: asked.Principal, Host: asked.Host, Operation: asked.Operation, Permission: asked.PermissionType,
		}
		err := cmp.Or(failure, b.Check())
		if err == nil {
			change.Create = append(change.Create, b)
		}
		return err
	})
	if len(change.Create) > 0 {
		failure = c.changeACLs(change)
	}
	response.Results = each(errs, func(err error) kmsg.CreateACLsResponseResult { return creationResult(cmp.Or(err, failure)) })
}

// changeACLs commits a change, with a deadline of its own.
func (c call) changeACLs(change acl.Change) error {
	ctx, cancel := context.WithTimeout(c.ctx, aclTimeout(len(change.Create)+len(change.Delete)))
	defer cancel()
	_, err := c.Cluster.Propose(ctx, metadata.Command{ACLs: &change})
	return err
}

// aclTimeout grows with the change, which a busy broker may take seconds to encode and apply.
func aclTimeout(acls int) time.Duration { return ownTimeout + time.Duration(acls)*2*time.Millisecond }

func creationResult(err error) kmsg.CreateACLsResponseResult {
	return kmsg.CreateACLsResponseResult{ErrorCode: refusal.Code(err), ErrorMessage: refusal.Message(err)}
}

func refuseCreateACLs(request *kmsg.CreateACLsRequest, response *kmsg.CreateACLsResponse, err error) {
	for range request.Creations {
		response.Results = append(response.Results, creationResult(err))
	}
}
