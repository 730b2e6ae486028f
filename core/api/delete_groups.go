package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/refusal"
)

func (c call) deleteGroups(request *kmsg.DeleteGroupsRequest, response *kmsg.DeleteGroupsResponse) {
	c, cancel := c.within(0)
	defer cancel()
	answered := map[string]bool{}
	for _, group := range request.Groups {
		if answered[group] {
			continue
		}
		answered[group] = true
		shard, id, err := c.coordinator(group)
		if err == nil {
			err = shard.Delete(c.ctx, id)
		}
		response.Groups = append(response.Groups, kmsg.DeleteGroupsResponseGroup{Group: group, ErrorCode: refusal.Code(err)})
	}
}
