package api

import "github.com/twmb/franz-go/pkg/kmsg"

// groupRoutes is the rows of the table that a group coordinator answers.
func groupRoutes() []route {
	return []route{
		{kmsg.OffsetCommit, 2, 9, listRequest, call.offsetCommit, screened(call.screenOffsetCommit)},
		{kmsg.OffsetFetch, 1, 9, listRequest, answer(call.offsetFetch), screened(call.screenOffsetFetch)},
		{kmsg.JoinGroup, 0, 9, listRequest, answer(call.joinGroup), screened(call.screenJoinGroup)},
		{kmsg.Heartbeat, 0, 4, smallRequest, answer(call.heartbeat), screened(call.screenHeartbeat)},
		{kmsg.LeaveGroup, 0, 5, listRequest, answer(call.leaveGroup), screened(call.screenLeaveGroup)},
		{kmsg.SyncGroup, 0, 5, listRequest, answer(call.syncGroup), screened(call.screenSyncGroup)},
		{kmsg.DescribeGroups, 0, 6, listRequest, answer(call.describeGroups), screened(call.screenDescribeGroups)},
		{kmsg.ListGroups, 0, 5, smallRequest, answer(call.listGroups), screened(call.screenListGroups)},
		{kmsg.DeleteGroups, 0, 2, listRequest, answer(call.deleteGroups), screened(call.screenDeleteGroups)},
		{kmsg.OffsetDelete, 0, 0, listRequest, answer(call.offsetDelete), screened(call.screenOffsetDelete)},
		{kmsg.ConsumerGroupHeartbeat, 0, 1, listRequest, answer(call.consumerGroupHeartbeat), screened(call.screenConsumerHeartbeat)},
		{kmsg.ConsumerGroupDescribe, 0, 1, listRequest, answer(call.consumerGroupDescribe), screened(call.screenConsumerDescribe)},
	}
}
