package api

import "github.com/twmb/franz-go/pkg/kmsg"

// groupRoutes is the rows of the table that a group coordinator answers.
func groupRoutes() []route {
	return []route{
		{kmsg.OffsetCommit, 2, 9, listRequest, call.offsetCommit},
		{kmsg.OffsetFetch, 1, 9, listRequest, answer(call.offsetFetch)},
		{kmsg.JoinGroup, 0, 9, listRequest, answer(call.joinGroup)},
		{kmsg.Heartbeat, 0, 4, smallRequest, answer(call.heartbeat)},
		{kmsg.LeaveGroup, 0, 5, listRequest, answer(call.leaveGroup)},
		{kmsg.SyncGroup, 0, 5, listRequest, answer(call.syncGroup)},
		{kmsg.DescribeGroups, 0, 6, listRequest, answer(call.describeGroups)},
		{kmsg.ListGroups, 0, 5, smallRequest, answer(call.listGroups)},
		{kmsg.DeleteGroups, 0, 2, listRequest, answer(call.deleteGroups)},
		{kmsg.OffsetDelete, 0, 0, listRequest, answer(call.offsetDelete)},
		{kmsg.ConsumerGroupHeartbeat, 0, 1, listRequest, answer(call.consumerGroupHeartbeat)},
		{kmsg.ConsumerGroupDescribe, 0, 1, listRequest, answer(call.consumerGroupDescribe)},
	}
}
