package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/refusal"
)

// describeQuotas finds none, since none can be set. kafka-configs asks for a
// user's quotas before its credentials, and gives up if that is not served.
func (c call) describeQuotas(request *kmsg.DescribeClientQuotasRequest, response *kmsg.DescribeClientQuotasResponse) {
	if err := checkQuotaFilter(request.Components); err != nil {
		refuseDescribeQuotas(request, response, err)
	} else {
		response.Entries = []kmsg.DescribeClientQuotasResponseEntry{}
	}
}

func checkQuotaFilter(components []kmsg.DescribeClientQuotasRequestComponent) error {
	named := map[string]bool{}
	for _, part := range components {
		switch kind := part.EntityType; {
		case kind == "" || named[kind]:
			return refusal.New(kerr.InvalidRequest, "each part of the filter needs a type of entity of its own")
		case kind != "user" && kind != "client-id" && kind != "ip":
			return refusal.New(kerr.UnsupportedVersion, "a quota is for a user, a client-id or an ip, and not for %q", kind)
		case part.MatchType < kmsg.QuotasMatchTypeExact || part.MatchType > kmsg.QuotasMatchTypeAny || (part.Match != nil) != (part.MatchType == kmsg.QuotasMatchTypeExact):
			return refusal.New(kerr.InvalidRequest, "the filter must ask for one %s by name, or without a name for the default or for any", kind)
		}
		named[part.EntityType] = true
	}
	if named["ip"] && len(named) > 1 {
		return refusal.New(kerr.InvalidRequest, "a filter for an ip cannot also be for a user or a client-id")
	}
	return nil
}

func refuseDescribeQuotas(_ *kmsg.DescribeClientQuotasRequest, response *kmsg.DescribeClientQuotasResponse, err error) {
	response.ErrorCode, response.ErrorMessage = refusal.Code(err), refusal.Message(err)
}
