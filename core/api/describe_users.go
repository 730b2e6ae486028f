package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/refusal"
	"github.com/millrace/millrace/core/sasl"
)

type describedUser = kmsg.DescribeUserSCRAMCredentialsResponseResult

// describeUsers answers DescribeUserScramCredentials, for all users if it names none.
func (c call) describeUsers(request *kmsg.DescribeUserSCRAMCredentialsRequest, response *kmsg.DescribeUserSCRAMCredentialsResponse) {
	users := c.Cluster.Image().Users
	names := each(request.Users, func(u kmsg.DescribeUserSCRAMCredentialsRequestUser) string { return u.Name })
	if len(names) == 0 {
		names = users.Names()
	}
	twice := repeated(names, func(name string) string { return name })
	for _, name := range names {
		again, unanswered := twice[name]
		if delete(twice, name); !unanswered {
			continue
		}
		result := describedUser{User: name}
		for i, m := range sasl.Scrams {
			if credential, has := users.Credential(name, m); has && !again {
				result.CredentialInfos = append(result.CredentialInfos,
					kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{Mechanism: int8(i + 1), Iterations: int32(credential.Iterations)})
			}
		}
		if again {
			result.ErrorCode, result.ErrorMessage = kerr.DuplicateResource.Code, new("the request names the user more than once")
		} else if result.CredentialInfos == nil {
			result.ErrorCode, result.ErrorMessage = kerr.ResourceNotFound.Code, new("there is no such user")
		}
		response.Results = append(response.Results, result)
	}
}

// refuseDescribeUsers gives a result for each user, and like Kafka names none.
func refuseDescribeUsers(request *kmsg.DescribeUserSCRAMCredentialsRequest, response *kmsg.DescribeUserSCRAMCredentialsResponse, err error) {
	response.ErrorCode, response.ErrorMessage = refusal.Code(err), refusal.Message(err)
	for range request.Users {
		response.Results = append(response.Results, describedUser{ErrorCode: response.ErrorCode, ErrorMessage: response.ErrorMessage})
	}
}
