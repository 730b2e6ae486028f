package differential

import "github.com/twmb/franz-go/pkg/kmsg"

// Parts of patterns.
const (
	aclField = `(ResourceType|ResourcePatternType|Operation|PermissionType)`
	// refusedWhole matches an answer that has INVALID_REQUEST in it.
	refusedWhole   = `\{.*ErrorCode:INVALID_REQUEST.*\}`
	unfitToLogInBy = `^AlterUserSCRAMCredentials/Upsertions\[0\]\.(Mechanism=2|Salt=null|SaltedPassword=(null|repeated))/`
)

// SecuredDeliberates lists the ways in which Millrace is meant to differ that show only with SASL and ACLs.
var SecuredDeliberates = []Deliberate{
	{
		"An ACL or a filter with an unknown resource type, pattern, operation or permission gets `INVALID_REQUEST`, and so does an ACL with `ANY` or `MATCH`.",
		"Kafka closes the connection, fails with `UNKNOWN_SERVER_ERROR`, or finds nothing.",
		[]Matcher{
			match(kmsg.CreateACLs, aclField+`=0/`, `^`, Closed, refusedWhole),
			match(kmsg.CreateACLs, aclField+`=[12]/|/to match$`, `ErrorCode`, unhandled, `INVALID_REQUEST`),
			match(kmsg.DescribeACLs, aclField+`=0$`, `^`, Closed, refusedWhole),
			match(kmsg.DescribeACLs, aclField+`=(least|-2|-1|most)$`, `^\.ErrorCode`, `0`, `INVALID_REQUEST`),
			match(kmsg.DeleteACLs, aclField+`=0/`, `^`, Closed, refusedWhole),
		},
	},
	{
		"A SCRAM credential without a salt, or whose salted password has the wrong length, gets `UNACCEPTABLE_CREDENTIAL`.",
		"Kafka stores most of them. No password fits a hash of the wrong length, and one without a salt is easier to guess.",
		[]Matcher{
			match(kmsg.AlterUserSCRAMCredentials, unfitToLogInBy, `ErrorCode`, `0|`+unhandled, `UNACCEPTABLE_CREDENTIAL`),
			match(kmsg.DescribeUserSCRAMCredentials, unfitToLogInBy, `ErrorCode|CredentialInfos\[0\]`, `0|`+anItem, `RESOURCE_NOT_FOUND|absent`),
		},
	},
	{
		"One AlterUserScramCredentials can change both of a user's mechanisms.",
		"Kafka says `DUPLICATE_RESOURCE`, so the old password stays valid for one of them until a second request.",
		[]Matcher{match(kmsg.AlterUserSCRAMCredentials, `/both mechanisms$`, `ErrorCode`, `DUPLICATE_RESOURCE`, `0`)},
	},
	{
		"Of the requests that come out of turn in a login, only SASL's own are answered, with `ILLEGAL_SASL_STATE`, before the connection is closed.",
		"No other request is decoded before a login. Kafka answers any that follows a handshake, and no SaslAuthenticate before one.",
		[]Matcher{
			match(kmsg.DescribeUserSCRAMCredentials, `^logins/unfinished 1$`, `^`, `\{ErrorCode:ILLEGAL_SASL_STATE .*`, Closed),
			match(kmsg.SASLAuthenticate, `^logins/no handshake 0$`, `^`, Closed, `\{ErrorCode:ILLEGAL_SASL_STATE .*`),
		},
	},
}
