package acl

import (
	"net/netip"
	"slices"
)

// Client is who asks, and from where.
type Client struct {
	Principal string
	Address   netip.Addr
}

// Policy is what a broker's settings add to the ACLs.
type Policy struct {
	// Enforced is false where there is no authorizer, and everything is allowed.
	Enforced bool
	// SuperUsers may do everything, whatever denies it.
	SuperUsers []string
	// OpenWithoutACL allows everything on a resource that no ACL is for.
	OpenWithoutACL bool
}

// Exempts tells whether a principal may do everything.
func (p *Policy) Exempts(principal string) bool {
	return !p.Enforced || slices.Contains(p.SuperUsers, principal)
}

// Allows decides one operation on one resource. A denial outweighs any permission.
func (p *Policy) Allows(s *Set, client Client, operation Operation, kind Kind, name string) bool {
	if p.Exempts(client.Principal) {
		return true
	}
	if s == nil {
		return p.OpenWithoutACL
	}
	v := verdict{client: client, operation: operation}
	v.weigh(s.resources[Resource{kind, Literal, name}])
	v.weighWider(s, kind, name)
	return !v.denied && (v.allowed || !v.covered && p.OpenWithoutACL)
}

// AllowsSome tells whether any resource of a kind, existing or not, allows an operation.
func (p *Policy) AllowsSome(s *Set, client Client, operation Operation, kind Kind) bool {
	// No ACL has the empty name, so this one stands for those that only the wildcard covers.
	if p.Allows(s, client, operation, kind, "") {
		return true
	}
	if s == nil {
		return false
	}
	for resource, principals := range s.resources {
		if resource.Kind != kind {
			continue
		}
		v := verdict{client: client, operation: operation}
		if v.weigh(principals); v.allowed {
			if v.weighWider(s, kind, resource.Name); !v.denied {
				return true
			}
		}
	}
	return false
}

type verdict struct {
	client    Client
	operation Operation
	// covered is set once there is an ACL for the resource, whoever it is for.
	covered, allowed, denied bool
}

// weighWider takes in the wildcard, and every prefix of a name.
func (v *verdict) weighWider(s *Set, kind Kind, name string) {
	v.weigh(s.resources[Resource{kind, Literal, Wildcard}])
	for _, length := range s.prefixLengths[kind] {
		if length > len(name) {
			break
		}
		v.weigh(s.resources[Resource{kind, Prefixed, name[:length]}])
	}
}

func (v *verdict) weigh(principals byPrincipal) {
	if principals == nil {
		return
	}
	v.covered = true
	for _, principal := range [...]string{v.client.Principal, Everyone} {
		for _, e := range principals[principal] {
			if e.bearsOn(v.operation) && (e.host == Wildcard || e.addresses.Contains(v.client.Address.Unmap().WithZone(""))) {
				v.allowed, v.denied = v.allowed || e.permission == Allow, v.denied || e.permission == Deny
			}
		}
	}
}

// bearsOn knows that a permission, unlike a denial, extends to describing.
func (e *entry) bearsOn(operation Operation) bool {
	switch {
	case e.operation == operation || e.operation == All:
		return true
	case e.permission == Deny:
		return false
	case operation == Describe:
		return e.operation == Read || e.operation == Write || e.operation == Delete || e.operation == Alter
	}
	return operation == DescribeConfigs && e.operation == AlterConfigs
}
