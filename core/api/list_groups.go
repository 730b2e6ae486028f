package api

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// listGroups lists the groups that this broker coordinates. Clients ask every broker.
func (c call) listGroups(request *kmsg.ListGroupsRequest, response *kmsg.ListGroupsResponse) {
	for i, state := range request.StatesFilter {
		request.StatesFilter[i] = strings.TrimSpace(state)
	}
	passes := func(filter []string, value string) bool {
		return len(filter) == 0 || slices.ContainsFunc(filter, func(wanted string) bool { return strings.EqualFold(wanted, value) })
	}
	for _, replica := range c.Replicas.All() {
		if replica.Shard == nil {
			continue
		}
		for _, g := range replica.Shard.List() {
			if passes(request.StatesFilter, g.State) && passes(request.TypesFilter, g.Type) {
				response.Groups = append(response.Groups, kmsg.ListGroupsResponseGroup{Group: g.ID, ProtocolType: g.ProtocolType, GroupState: g.State, GroupType: g.Type})
			}
		}
	}
	slices.SortFunc(response.Groups, func(a, b kmsg.ListGroupsResponseGroup) int { return strings.Compare(a.Group, b.Group) })
}
