package api

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/refusal"
)

// maxDeletedACLs bounds what one request's filters may pick, as in Kafka, and so the command and the response.
const maxDeletedACLs = 10_000

var errManyACLs = refusal.New(kerr.InvalidRequest, "one request deletes at most %d ACLs: use narrower filters", maxDeletedACLs)

// catchUp returns an image with every change that was answered before the call, by any broker.
func (c call) catchUp() (*metadata.Image, error) {
	_, err := c.Cluster.Propose(c.ctx, metadata.Command{Sync: true})
	return c.Cluster.Image(), err
}

func (c call) deleteACLs(request *kmsg.DeleteACLsRequest, response *kmsg.DeleteACLsResponse) {
	search, cancel := c.within(0)
	defer cancel()
	var image *metadata.Image
	err := c.checkAuthorizer()
	if err == nil {
		image, err = search.catchUp()
	}
	var change acl.Change
	for i := 0; err == nil && i < len(request.Filters); i++ {
		asked := request.Filters[i]
		filter := acl.Filter{
			Kind: asked.ResourceType, Pattern: asked.ResourcePatternType, Name: asked.ResourceName,
			Principal: asked.Principal, Host: asked.Host, Operation: asked.Operation, Permission: asked.PermissionType,
		}
		var found []acl.Binding
		invalid := filter.Check()
		if invalid == nil {
			found = image.ACLs.Find(filter)
		}
		response.Results = append(response.Results, kmsg.DeleteACLsResponseResult{ErrorCode: refusal.Code(invalid), ErrorMessage: refusal.Message(invalid), MatchingACLs: each(found, describeDeleted)})
		if change.Delete = append(change.Delete, found...); len(change.Delete) > maxDeletedACLs {
			err = errManyACLs
		}
		err = cmp.Or(err, search.ctx.Err())
	}
	if err == nil && len(change.Delete) > 0 {
		err = c.changeACLs(change)
	}
	if err != nil {
		refuseDeleteACLs(request, response, err)
	}
}

func describeDeleted(b acl.Binding) kmsg.DeleteACLsResponseResultMatchingACL {
	return kmsg.DeleteACLsResponseResultMatchingACL{
		ResourceType: b.Kind, ResourceName: b.Name, ResourcePatternType: b.Pattern, Principal: b.Principal, Host: b.Host, Operation: b.Operation, PermissionType: b.Permission,
	}
}

func refuseDeleteACLs(request *kmsg.DeleteACLsRequest, response *kmsg.DeleteACLsResponse, err error) {
	response.Results = each(request.Filters, func(kmsg.DeleteACLsRequestFilter) kmsg.DeleteACLsResponseResult {
		return kmsg.DeleteACLsResponseResult{ErrorCode: refusal.Code(err), ErrorMessage: refusal.Message(err)}
	})
}
