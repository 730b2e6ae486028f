package rawclient

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The SCRAM mechanisms on the wire.
const (
	Scram256 int8 = 1
	Scram512 int8 = 2
)

// SetPassword asks to give a user a credential for each mechanism.
func SetPassword(user, password string, mechanisms ...int8) *kmsg.AlterUserSCRAMCredentialsRequest {
	const iterations = 4096
	request := kmsg.NewPtrAlterUserSCRAMCredentialsRequest()
	for _, mechanism := range mechanisms {
		hash, salt := sha256.New, []byte("0123456789abcdefghijklmnop")
		if mechanism == Scram512 {
			hash = sha512.New
		}
		salted, _ := pbkdf2.Key(hash, password, salt, iterations, hash().Size()) // It fails only for other sizes.
		request.Upsertions = append(request.Upsertions,
			kmsg.AlterUserSCRAMCredentialsRequestUpsertion{Name: user, Mechanism: mechanism, Iterations: iterations, Salt: salt, SaltedPassword: salted})
	}
	return request
}

// DescribeUsers asks about the named users, or about all if there are none.
func DescribeUsers(names ...string) *kmsg.DescribeUserSCRAMCredentialsRequest {
	request := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest()
	for _, name := range names {
		request.Users = append(request.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: name})
	}
	return request
}

// DescribeQuotas asks for a user's quotas.
func DescribeQuotas(user string) *kmsg.DescribeClientQuotasRequest {
	return &kmsg.DescribeClientQuotasRequest{Components: []kmsg.DescribeClientQuotasRequestComponent{{EntityType: "user", Match: &user}}}
}

// ACL is one to create.
type ACL = kmsg.CreateACLsRequestCreation

// Allow lets a user do an operation on one resource, from anywhere.
func Allow(user string, operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) ACL {
	return ACL{
		ResourceType: kind, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:" + user, Host: "*", Operation: operation, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
}

// CreateACLs asks to create ACLs.
func CreateACLs(acls ...ACL) *kmsg.CreateACLsRequest {
	return &kmsg.CreateACLsRequest{Version: 3, Creations: acls}
}

// DescribeACLs asks for all of a user's ACLs.
func DescribeACLs(user string) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		Version: 3, Principal: new("User:" + user), ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

// DeleteACLs asks to delete all of a user's ACLs.
func DeleteACLs(user string) *kmsg.DeleteACLsRequest {
	return &kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{{
		Principal: new("User:" + user), ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}}}
}
