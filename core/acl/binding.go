// Package acl holds access control lists, and decides by them as Kafka's
// StandardAuthorizer does. It does no I/O, and its JSON forms are part of the
// data format.
//
// It is internal to Millrace and not offered as API.
package acl

import (
	"cmp"
	"net/netip"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/refusal"
)

// The protocol's enumerations.
type (
	// Operation is what a client wants to do.
	Operation = kmsg.ACLOperation
	// Kind is a type of resource.
	Kind = kmsg.ACLResourceType
	// Pattern says how a name is compared.
	Pattern = kmsg.ACLResourcePatternType
	// Permission allows or denies.
	Permission = kmsg.ACLPermissionType
)

// The operations.
const (
	All             = kmsg.ACLOperationAll
	Read            = kmsg.ACLOperationRead
	Write           = kmsg.ACLOperationWrite
	Create          = kmsg.ACLOperationCreate
	Delete          = kmsg.ACLOperationDelete
	Alter           = kmsg.ACLOperationAlter
	Describe        = kmsg.ACLOperationDescribe
	ClusterAction   = kmsg.ACLOperationClusterAction
	DescribeConfigs = kmsg.ACLOperationDescribeConfigs
	AlterConfigs    = kmsg.ACLOperationAlterConfigs
	IdempotentWrite = kmsg.ACLOperationIdempotentWrite

	// lastOperation is TWO_PHASE_COMMIT. ACLs may name what no request here needs.
	lastOperation Operation = 15
)

// The kinds of resource that requests use.
const (
	Topic           = kmsg.ACLResourceTypeTopic
	Group           = kmsg.ACLResourceTypeGroup
	Cluster         = kmsg.ACLResourceTypeCluster
	TransactionalID = kmsg.ACLResourceTypeTransactionalId

	lastKind = kmsg.ACLResourceTypeUser
)

// The patterns and permissions that a stored ACL can have.
const (
	Literal  = kmsg.ACLResourcePatternTypeLiteral
	Prefixed = kmsg.ACLResourcePatternTypePrefixed
	Allow    = kmsg.ACLPermissionTypeAllow
	Deny     = kmsg.ACLPermissionTypeDeny
)

const (
	// ClusterName is the name of the one resource of kind Cluster.
	ClusterName = "kafka-cluster"
	// Wildcard as a literal name is every resource of a kind, and as a host every address.
	Wildcard = "*"
	// Everyone is every principal.
	Everyone = "User:*"
	// Anonymous is the principal of a client that has not said who it is.
	Anonymous = "User:ANONYMOUS"
	// MaxText bounds an ACL's resource name, principal and host, each.
	MaxText = 2048
)

// Resource is the resources that an ACL is for.
type Resource struct {
	Kind    Kind
	Pattern Pattern
	Name    string
}

// Binding is one ACL.
type Binding struct {
	Resource
	Principal, Host string
	Operation       Operation
	Permission      Permission
}

func (b Binding) size() int { return len(b.Name) + len(b.Principal) + len(b.Host) }

func compare(a, b Binding) int {
	return cmp.Or(
		cmp.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name), cmp.Compare(a.Pattern, b.Pattern),
		strings.Compare(a.Principal, b.Principal), strings.Compare(a.Host, b.Host), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission),
	)
}

// Check refuses an ACL that cannot be stored.
func (b Binding) Check() error {
	invalid := func(format string, args ...any) error { return refusal.New(kerr.InvalidRequest, format, args...) }
	switch _, isRange := addresses(b.Host); {
	case b.Kind < Topic || b.Kind > lastKind:
		return invalid("an ACL needs one type of resource, and %d is none", b.Kind)
	case b.Pattern != Literal && b.Pattern != Prefixed:
		return invalid("an ACL's pattern is literal or prefixed")
	case b.Operation < All || b.Operation > lastOperation:
		return invalid("an ACL needs one operation, and %d is none", b.Operation)
	case b.Permission != Allow && b.Permission != Deny:
		return invalid("an ACL allows or denies")
	case max(len(b.Name), len(b.Principal), len(b.Host)) > MaxText || !utf8.ValidString(b.Name+" "+b.Principal+" "+b.Host):
		return invalid("an ACL's resource name, principal and host are each at most %d bytes of UTF-8", MaxText)
	case b.Name == "":
		return invalid("an ACL's resource needs a name")
	case b.Host == "":
		return invalid("an ACL needs a host, which is %s for all", Wildcard)
	case b.Kind == Cluster && b.Name != ClusterName:
		return invalid("the cluster's name in an ACL is %s", ClusterName)
	case !strings.Contains(b.Principal, ":"):
		return invalid("a principal is written TYPE:NAME, such as User:alice, and %q is not", b.Principal)
	case strings.Contains(b.Host, "/") && !isRange:
		return invalid("host %q is not a range of addresses, such as 10.0.0.0/8", b.Host)
	}
	return nil
}

// addresses reads a host that is an address or a range. Any other names no
// client: as in Kafka, names are not resolved.
func addresses(host string) (netip.Prefix, bool) {
	if address, err := netip.ParseAddr(host); err == nil {
		address = address.Unmap()
		return netip.PrefixFrom(address, address.BitLen()), true
	}
	prefix, err := netip.ParsePrefix(host)
	return prefix, err == nil && !prefix.Addr().Is4In6()
}

// Filter picks ACLs. A nil text, and the protocol's ANY, match everything.
type Filter struct {
	Kind                  Kind
	Pattern               Pattern
	Name, Principal, Host *string
	Operation             Operation
	Permission            Permission
}

// Check refuses a filter with a value that the protocol does not have.
func (f Filter) Check() error {
	if f.Kind < kmsg.ACLResourceTypeAny || f.Kind > lastKind || f.Pattern < kmsg.ACLResourcePatternTypeAny || f.Pattern > Prefixed ||
		f.Operation < kmsg.ACLOperationAny || f.Operation > lastOperation || f.Permission < kmsg.ACLPermissionTypeAny || f.Permission > Allow {
		return refusal.New(kerr.InvalidRequest, "the filter has an unknown type of resource, pattern, operation or permission")
	}
	return nil
}

// picksResource takes the pattern MATCH for every ACL that bears on the name.
func (f Filter) picksResource(r Resource) bool {
	switch {
	case f.Kind != kmsg.ACLResourceTypeAny && f.Kind != r.Kind:
		return false
	case f.Pattern != kmsg.ACLResourcePatternTypeMatch:
		return (f.Pattern == kmsg.ACLResourcePatternTypeAny || f.Pattern == r.Pattern) && picks(f.Name, r.Name)
	case r.Pattern == Prefixed:
		return f.Name == nil || strings.HasPrefix(*f.Name, r.Name)
	}
	return r.Name == Wildcard || picks(f.Name, r.Name)
}

func (f Filter) picksEntry(e entry) bool {
	return picks(f.Host, e.host) && (f.Operation == kmsg.ACLOperationAny || f.Operation == e.operation) &&
		(f.Permission == kmsg.ACLPermissionTypeAny || f.Permission == e.permission)
}

func picks(wanted *string, text string) bool { return wanted == nil || *wanted == text }
