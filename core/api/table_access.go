package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/acl"
)

// accessRoutes is the rows of the table for logins, users and ACLs.
func accessRoutes() []route {
	return []route{
		{kmsg.SASLHandshake, 0, 1, smallRequest, answer(call.saslHandshake), anyone},
		{kmsg.SASLAuthenticate, 0, 2, smallRequest, answer(call.saslAuthenticate), anyone},
		{kmsg.DescribeACLs, 1, 3, smallRequest, answer(call.describeACLs), onCluster(acl.Describe, refuseDescribeACLs)},
		{kmsg.CreateACLs, 1, 3, listRequest, answer(call.createACLs), onCluster(acl.Alter, refuseCreateACLs)},
		{kmsg.DeleteACLs, 1, 3, listRequest, answer(call.deleteACLs), onCluster(acl.Alter, refuseDeleteACLs)},
		{kmsg.DescribeUserSCRAMCredentials, 0, 0, listRequest, answer(call.describeUsers), onCluster(acl.Describe, refuseDescribeUsers)},
		{kmsg.AlterUserSCRAMCredentials, 0, 0, listRequest, answer(call.alterUsers), onCluster(acl.Alter, refuseAlterUsers)},
		{kmsg.DescribeClientQuotas, 0, 1, smallRequest, answer(call.describeQuotas), onCluster(acl.DescribeConfigs, refuseDescribeQuotas)},
	}
}
