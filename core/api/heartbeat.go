package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/refusal"
)

func (c call) heartbeat(request *kmsg.HeartbeatRequest, response *kmsg.HeartbeatResponse) {
	shard, id, err := c.memberCoordinator(request.Group)
	if err == nil {
		err = shard.Heartbeat(c.ctx, id, classic.Identity{Member: request.MemberID, Instance: request.InstanceID}, request.Generation)
	}
	response.ErrorCode = refusal.Code(err)
}
