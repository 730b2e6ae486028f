package api

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/refusal"
)

func (c call) syncGroup(request *kmsg.SyncGroupRequest, response *kmsg.SyncGroupResponse) {
	shard, id, err := c.memberCoordinator(request.Group)
	if request.Version >= 5 && (request.ProtocolType == nil || request.Protocol == nil) {
		err = kerr.InconsistentGroupProtocol
	}
	result := classic.SyncResult{Err: err}
	if err == nil {
		sync := classic.Sync{
			Identity: classic.Identity{Member: request.MemberID, Instance: request.InstanceID}, Generation: request.Generation,
			ProtocolType: request.ProtocolType, Protocol: request.Protocol, Assignments: map[string][]byte{},
		}
		for _, assigned := range request.GroupAssignment {
			sync.Assignments[assigned.MemberID] = bytes.Clone(assigned.MemberAssignment) // So that it does not keep the request.
		}
		result = shard.Sync(c.ctx, id, sync)
	}
	response.ErrorCode, response.MemberAssignment = refusal.Code(result.Err), result.Assignment
	response.ProtocolType, response.Protocol = optional(result.ProtocolType), optional(result.Protocol)
}
