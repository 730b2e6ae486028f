package api

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/refusal"
)

// checkAuthorizer refuses to keep ACLs that would protect nothing.
func (c call) checkAuthorizer() error {
	if c.Settings.Policy.Enforced {
		return nil
	}
	return refusal.New(kerr.SecurityDisabled, "the broker has no authorizer: start it with authorizer.class.name=StandardAuthorizer")
}

func (c call) describeACLs(request *kmsg.DescribeACLsRequest, response *kmsg.DescribeACLsResponse) {
	filter := acl.Filter{
		Kind: request.ResourceType, Pattern: request.ResourcePatternType, Name: request.ResourceName,
		Principal: request.Principal, Host: request.Host, Operation: request.Operation, Permission: request.PermissionType,
	}
	if err := cmp.Or(c.checkAuthorizer(), filter.Check()); err != nil {
		refuseDescribeACLs(request, response, err)
		return
	}
	var last acl.Resource
	for _, b := range c.Cluster.Image().ACLs.Find(filter) {
		if b.Resource != last {
			last = b.Resource
			response.Resources = append(response.Resources, kmsg.DescribeACLsResponseResource{ResourceType: b.Kind, ResourceName: b.Name, ResourcePatternType: b.Pattern})
		}
		resource := &response.Resources[len(response.Resources)-1]
		resource.ACLs = append(resource.ACLs, kmsg.DescribeACLsResponseResourceACL{Principal: b.Principal, Host: b.Host, Operation: b.Operation, PermissionType: b.Permission})
	}
}

func refuseDescribeACLs(_ *kmsg.DescribeACLsRequest, response *kmsg.DescribeACLsResponse, err error) {
	response.ErrorCode, response.ErrorMessage = refusal.Code(err), refusal.Message(err)
}
