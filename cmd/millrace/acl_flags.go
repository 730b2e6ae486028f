package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	wildcard    = "*"
	anyUser     = "User:" + wildcard
	clusterName = "kafka-cluster"

	// maxRules is the most in one request. Kafka takes ten times as many.
	maxRules = 1000
)

// aclRule is one of Kafka's ACL bindings.
type aclRule struct {
	Principal  string                      `json:"principal"`
	Permission kmsg.ACLPermissionType      `json:"permission"`
	Operation  kmsg.ACLOperation           `json:"operation"`
	Resource   kmsg.ACLResourceType        `json:"resource"`
	Name       string                      `json:"name"`
	Pattern    kmsg.ACLResourcePatternType `json:"pattern"`
	Host       string                      `json:"host"`
}

type aclResource struct {
	kind kmsg.ACLResourceType
	name string
}

func (r aclRule) covers(resource aclResource) bool {
	if r.Pattern == kmsg.ACLResourcePatternTypePrefixed {
		return r.Resource == resource.kind && strings.HasPrefix(resource.name, r.Name)
	}
	return r.Resource == resource.kind && (r.Name == resource.name || r.Name == wildcard)
}

func (r aclRule) refused(err error) error {
	return fmt.Errorf("the ACL for %s to %v %v %s: %w", printable(r.Principal), r.Operation, r.Resource, printable(r.Name), err)
}

func sortedRules(rules []aclRule) []aclRule {
	return slices.Compact(slices.SortedFunc(slices.Values(rules), func(a, b aclRule) int {
		return cmp.Or(cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Pattern, b.Pattern), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission), cmp.Compare(a.Host, b.Host))
	}))
}

type operationsByResource map[kmsg.ACLResourceType][]kmsg.ACLOperation

var (
	// meaningful is what a broker ever asks of each kind of resource. A rule for anything else would do nothing.
	meaningful = operationsByResource{
		kmsg.ACLResourceTypeTopic: {
			kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter,
			kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs,
		},
		kmsg.ACLResourceTypeGroup: {
			kmsg.ACLOperationRead, kmsg.ACLOperationDelete, kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs,
		},
		kmsg.ACLResourceTypeCluster: {
			kmsg.ACLOperationCreate, kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationClusterAction,
			kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationIdempotentWrite,
		},
		kmsg.ACLResourceTypeTransactionalId: {kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe},
	}
	// These two are what kafka-acls grants for its flags of the same names.
	producerNeeds = operationsByResource{
		kmsg.ACLResourceTypeTopic:           {kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe, kmsg.ACLOperationCreate},
		kmsg.ACLResourceTypeTransactionalId: {kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe},
	}
	consumerNeeds = operationsByResource{
		kmsg.ACLResourceTypeTopic: {kmsg.ACLOperationRead, kmsg.ACLOperationDescribe},
		kmsg.ACLResourceTypeGroup: {kmsg.ACLOperationRead},
	}
)

// aclFlags say which rules a command is about.
type aclFlags struct {
	clientFlags
	principals, topics, groups, transactionalIDs []string
	cluster                                      bool

	operations, hosts                  []string
	producer, consumer, prefixed, deny bool
}

// bindSubjects does not split at commas, which a certificate's name and a group's may hold.
func (f *aclFlags) bindSubjects(command *cobra.Command) {
	f.bind(command)
	flags := command.Flags()
	flags.StringArrayVar(&f.principals, "principal", nil, "`USER`, a certificate's name, or * for everybody; may be repeated")
	flags.StringArrayVar(&f.topics, "topic", nil, "`NAME` of a topic, or * for all; may be repeated")
	flags.StringArrayVar(&f.groups, "group", nil, "`NAME` of a group, or * for all; may be repeated")
	flags.StringArrayVar(&f.transactionalIDs, "transactional-id", nil, "transactional `ID`, or * for all; may be repeated")
	flags.BoolVar(&f.cluster, "cluster", false, "the cluster itself")
}

func (f *aclFlags) bindRules(command *cobra.Command) {
	f.bindSubjects(command)
	flags := command.Flags()
	flags.StringSliceVar(&f.operations, "operation", nil, "`NAME`[,...] of operations: read, write, create, delete, alter, describe, "+
		"describe-configs, alter-configs, cluster-action, idempotent-write or all")
	flags.BoolVar(&f.producer, "producer", false, "what a producer needs of the topics and transactional ids")
	flags.BoolVar(&f.consumer, "consumer", false, "what a consumer needs of the topics and groups")
	flags.BoolVar(&f.prefixed, "prefixed", false, "each name stands for all that begin with it")
	flags.BoolVar(&f.deny, "deny", false, "deny instead of allow; a denial wins")
	flags.StringSliceVar(&f.hosts, "host", []string{wildcard}, "`IP`[,...] addresses or CIDR ranges of the clients that the rules are for")
}

var principalType = regexp.MustCompile(`^([A-Za-z]+):`)

// subjects returns the principals, each with its type, and the resources.
func (f *aclFlags) subjects() (principals []string, resources []aclResource, err error) {
	if slices.ContainsFunc(slices.Concat(f.principals, f.topics, f.groups, f.transactionalIDs), func(name string) bool { return name == "" || len(name) > maxNameBytes-len(anyUser) }) {
		return nil, nil, fmt.Errorf("a name has from 1 to %d bytes", maxNameBytes-len(anyUser))
	}
	for _, principal := range f.principals {
		switch typed := principalType.FindStringSubmatch(principal); {
		case typed == nil:
			principal = "User:" + principal
		case typed[0] == principal || typed[1] != "User" && strings.EqualFold(typed[1], "User"):
			return nil, nil, fmt.Errorf("--principal cannot be %q: want NAME or User:NAME", principal)
		}
		principals = append(principals, principal)
	}
	named := map[kmsg.ACLResourceType][]string{
		kmsg.ACLResourceTypeTopic: f.topics, kmsg.ACLResourceTypeGroup: f.groups, kmsg.ACLResourceTypeTransactionalId: f.transactionalIDs,
	}
	if f.cluster {
		named[kmsg.ACLResourceTypeCluster] = []string{clusterName}
	}
	for _, kind := range slices.Sorted(maps.Keys(named)) {
		for _, name := range named[kind] {
			resources = append(resources, aclResource{kind, name})
		}
	}
	return principals, resources, nil
}

// rules returns every combination that the flags name. Its errors are the user's mistakes.
func (f *aclFlags) rules() (rules []aclRule, err error) {
	principals, resources, err := f.subjects()
	switch {
	case err != nil:
		return nil, err
	case len(principals) == 0:
		return nil, errors.New("say whom the rules are for, with --principal")
	case len(resources) == 0:
		return nil, errors.New("name a resource: --topic, --group, --transactional-id or --cluster")
	case len(f.operations) == 0 && !f.producer && !f.consumer:
		return nil, errors.New("say what the rules are about: --operation, --producer or --consumer")
	case (f.producer || f.consumer) && len(f.topics) == 0:
		return nil, errors.New("--producer and --consumer need a --topic")
	case (f.producer || f.consumer) && f.deny:
		return nil, errors.New("--deny needs --operation: denying all that a producer or a consumer needs would deny describing the topic too")
	case len(f.hosts) == 0:
		return nil, errors.New("--host is empty")
	}
	for _, host := range f.hosts {
		_, notAddress := netip.ParseAddr(host)
		if _, notRange := netip.ParsePrefix(host); notAddress != nil && notRange != nil && host != wildcard {
			return nil, fmt.Errorf("--host cannot be %q: want an IP address, a CIDR range or *", host)
		}
	}
	for _, resource := range resources {
		template, operations, err := f.rulesOn(resource)
		if err != nil {
			return nil, err
		}
		if len(rules)+len(principals)*len(f.hosts)*len(operations) > maxRules {
			return nil, fmt.Errorf("that is more than the %d ACLs that one command takes", maxRules)
		}
		for _, template.Principal = range principals {
			for _, template.Host = range f.hosts {
				for _, template.Operation = range operations {
					rules = append(rules, template)
				}
			}
		}
	}
	return sortedRules(rules), nil
}

// rulesOn returns what the rules on one resource have in common, and their operations.
func (f *aclFlags) rulesOn(resource aclResource) (template aclRule, operations []kmsg.ACLOperation, err error) {
	template = aclRule{Permission: kmsg.ACLPermissionTypeAllow, Resource: resource.kind, Name: resource.name, Pattern: kmsg.ACLResourcePatternTypeLiteral}
	if f.deny {
		template.Permission = kmsg.ACLPermissionTypeDeny
	}
	if f.prefixed && resource.kind != kmsg.ACLResourceTypeCluster {
		template.Pattern = kmsg.ACLResourcePatternTypePrefixed
	}
	if strings.HasSuffix(resource.name, wildcard) && (resource.name == wildcard && f.prefixed || resource.name != wildcard && resource.kind == kmsg.ACLResourceTypeTopic) {
		return template, nil, fmt.Errorf("%q would match nothing: give * alone, or the beginning of the names and --prefixed", resource.name)
	}
	if f.producer {
		operations = append(operations, producerNeeds[resource.kind]...)
	}
	if f.consumer {
		operations = append(operations, consumerNeeds[resource.kind]...)
	}
	for _, name := range f.operations {
		operation, err := kmsg.ParseACLOperation(name)
		if err != nil || operation != kmsg.ACLOperationAll && !slices.Contains(meaningful[resource.kind], operation) {
			return template, nil, fmt.Errorf("--operation cannot be %q for a %v: want ALL or one of %v", name, resource.kind, meaningful[resource.kind])
		}
		operations = append(operations, operation)
	}
	if len(operations) == 0 {
		return template, nil, fmt.Errorf("no operation is named for %v %q: give --operation", resource.kind, resource.name)
	}
	return template, operations, nil
}

// removal returns which of the stored rules `acl remove` is to take away.
func (f *aclFlags) removal(command *cobra.Command, all bool) (func(aclRule) bool, error) {
	if !all {
		rules, err := f.rules()
		return func(r aclRule) bool { return slices.Contains(rules, r) }, err
	}
	principals, _, err := f.subjects()
	if err == nil && len(principals) == 0 {
		err = errors.New("--all needs --principal")
	}
	return func(r aclRule) bool { return slices.Contains(principals, r.Principal) },
		cmp.Or(err, refuseTogether(command, "all", "topic", "group", "transactional-id", "cluster", "operation", "producer", "consumer", "prefixed", "deny", "host"))
}
