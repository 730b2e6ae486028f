package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/groups"
	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/refusal"
)

// groupOperations is what a client may do where there are no ACLs.
const groupOperations = 0b1101_0100_1000

func (c call) describeGroups(request *kmsg.DescribeGroupsRequest, response *kmsg.DescribeGroupsResponse) {
	answered := map[string]bool{}
	for _, group := range request.Groups {
		// Each copy could be as large as the whole group.
		if answered[group] {
			continue
		}
		answered[group] = true
		var g groups.Description
		shard, id, err := c.coordinator(group)
		if err == nil {
			g, err = shard.Describe(id)
		}
		described := kmsg.NewDescribeGroupsResponseGroup()
		if errors.Is(err, kerr.GroupIDNotFound) {
			if g.State = "Dead"; request.Version < 6 {
				err = nil
			}
		}
		described.Group, described.ErrorCode, described.ErrorMessage = group, refusal.Code(err), refusal.Message(err)
		described.State, described.ProtocolType = string(g.State), g.ProtocolType
		if request.IncludeAuthorizedOperations && err == nil {
			described.AuthorizedOperations = groupOperations
		}
		for _, m := range g.Members {
			member := kmsg.DescribeGroupsResponseGroupMember{MemberID: m.ID, InstanceID: m.Instance, ClientID: m.ClientID, ClientHost: m.ClientHost, MemberAssignment: m.Assignment}
			if g.State == classic.Stable {
				described.Protocol, member.ProtocolMetadata = g.Protocol, classic.Metadata(m, g.Protocol)
			}
			described.Members = append(described.Members, member)
		}
		response.Groups = append(response.Groups, described)
	}
}
