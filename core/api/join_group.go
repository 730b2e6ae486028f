package api

import (
	"bytes"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/groups/classic"
	"github.com/millrace/millrace/core/groups/records"
	"github.com/millrace/millrace/core/refusal"
)

func (c call) joinGroup(request *kmsg.JoinGroupRequest, response *kmsg.JoinGroupResponse) {
	result := c.join(request)
	response.ErrorCode, response.MemberID, response.Generation = refusal.Code(result.Err), result.Member, -1
	if result.Err != nil {
		if request.Version < 7 {
			response.Protocol = new("")
		}
		return
	}
	response.Generation, response.ProtocolType, response.Protocol = result.Generation, &result.ProtocolType, &result.Protocol
	if request.Version >= 7 {
		response.Protocol = optional(result.Protocol)
	}
	response.LeaderID, response.SkipAssignment = result.Leader, result.SkipAssignment
	for _, m := range result.Members {
		response.Members = append(response.Members, kmsg.JoinGroupResponseMember{MemberID: m.ID, InstanceID: m.Instance, ProtocolMetadata: classic.Metadata(m, result.Protocol)})
	}
}

// clientHost is the client's address as Java writes it.
func (c call) clientHost() string { return "/" + c.client.Address.String() }

// storedLength is a name's bytes once the next coordinator has read it from JSON,
// in which each byte that is not UTF-8 becomes three.
func storedLength(name string) (length int) {
	for _, r := range name {
		length += utf8.RuneLen(r)
	}
	return length
}

func (c call) join(request *kmsg.JoinGroupRequest) classic.JoinResult {
	shard, id, err := c.memberCoordinator(request.Group)
	if session := request.SessionTimeoutMillis; request.Group != "" && (session < c.Settings.MinSessionMillis || session > c.Settings.MaxSessionMillis) {
		err = kerr.InvalidSessionTimeout
	}
	if err != nil {
		return classic.JoinResult{Err: err, Member: request.MemberID}
	}
	join := classic.Join{
		Member: records.Member{
			ID: request.MemberID, Instance: request.InstanceID, ClientID: c.clientID, ClientHost: c.clientHost(),
			SessionMillis: request.SessionTimeoutMillis, RebalanceMillis: request.RebalanceTimeoutMillis,
		},
		ProtocolType: request.ProtocolType, NeedsID: request.Version >= 4, MaySkipAssignment: request.Version >= 9,
	}
	if request.Version == 0 {
		join.RebalanceMillis = join.SessionMillis
	}
	longest := storedLength(request.ProtocolType)
	if request.InstanceID != nil {
		longest = max(longest, storedLength(*request.InstanceID))
	}
	for _, protocol := range request.Protocols {
		// The group keeps the metadata, and must not keep the whole request with it.
		join.Protocols = append(join.Protocols, records.Protocol{Name: protocol.Name, Metadata: bytes.Clone(protocol.Metadata)})
		longest = max(longest, storedLength(protocol.Name))
	}
	if longest > maxName {
		return classic.JoinResult{Err: kerr.InvalidRequest, Member: request.MemberID}
	}
	return shard.Join(c.ctx, id, join)
}
