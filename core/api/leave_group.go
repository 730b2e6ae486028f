package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/refusal"
)

func (c call) leaveGroup(request *kmsg.LeaveGroupRequest, response *kmsg.LeaveGroupResponse) {
	var leaving []classic.Identity
	if request.Version < 3 {
		leaving = append(leaving, classic.Identity{Member: request.MemberID})
	}
	for _, m := range request.Members {
		leaving = append(leaving, classic.Identity{Member: m.MemberID, Instance: m.InstanceID})
	}
	var errs []error
	shard, id, err := c.memberCoordinator(request.Group)
	if err == nil {
		errs, err = shard.Leave(c.ctx, id, leaving)
	}
	if request.Version < 3 && err == nil {
		err = errs[0]
	}
	response.ErrorCode = refusal.Code(err)
	for i, err := range errs {
		response.Members = append(response.Members, kmsg.LeaveGroupResponseMember{MemberID: leaving[i].Member, InstanceID: leaving[i].Instance, ErrorCode: refusal.Code(err)})
	}
}
