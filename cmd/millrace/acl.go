package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/units"
)

func newACLCommand() *cobra.Command {
	command := newGroupCommand("acl", "Add, list or remove the rules that say who may do what")
	command.AddCommand(newACLAddCommand(), newACLListCommand(), newACLRemoveCommand())
	return command
}

// aclList is the answer of every acl command: the rules that it found, added or removed.
type aclList struct {
	verb string    // empty for a listing
	ACLs []aclRule `json:"acls"`
}

func newACLList(verb string, rules []aclRule) aclList {
	return aclList{verb, append([]aclRule{}, sortedRules(rules)...)}
}

func (l aclList) text() string {
	table := printableTable([]string{"Principal", "Permission", "Operation", "Resource", "Name", "Pattern", "Host"}, 7, l.ACLs, func(r aclRule) []any {
		return []any{r.Principal, r.Permission, r.Operation, r.Resource, r.Name, r.Pattern, r.Host}
	})
	if l.verb == "" {
		return table
	}
	return fmt.Sprintf("%s %s:\n%s", l.verb, units.Plural(len(l.ACLs), "ACL"), table)
}

// partly is the answer of a change, which is nothing if it failed for every rule.
func partly(verb string, done []aclRule, failure error) (answer, error) {
	if len(done) == 0 {
		return nil, failure
	}
	return newACLList(verb, done), failure
}

func newACLAddCommand() *cobra.Command {
	var flags aclFlags
	command := &cobra.Command{
		Use:   "add",
		Short: "Allow or deny operations on resources",
		Long:  "Add makes a rule for each principal, host, operation and resource that is named. One that exists already is no error.",
		Example: `  millrace acl add --principal alice --producer --topic orders
  millrace acl add --principal bob --consumer --topic orders --group billing
  millrace acl add --principal 'CN=audit' --operation read,describe --topic logs- --prefixed`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			rules, err := flags.rules()
			if err != nil {
				return usageError{err}
			}
			return printAnswer(command, flags.clientFlags, func(ctx context.Context, admin clusterAdmin) (answer, error) {
				added, err := admin.addRules(ctx, rules)
				return partly("Added", added, err)
			})
		},
	}
	flags.bindRules(command)
	return command
}

func (a clusterAdmin) addRules(ctx context.Context, rules []aclRule) (added []aclRule, failure error) {
	var request kmsg.CreateACLsRequest
	for _, r := range rules {
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: r.Resource, ResourceName: r.Name, ResourcePatternType: r.Pattern,
			Principal: r.Principal, Host: r.Host, Operation: r.Operation, PermissionType: r.Permission,
		})
	}
	response, err := request.RequestWith(ctx, a.raw)
	if err != nil {
		return nil, err
	} else if len(response.Results) != len(rules) {
		return nil, fmt.Errorf("the broker answered for %d of %d ACLs", len(response.Results), len(rules))
	}
	for i, outcome := range response.Results {
		if err := refusalOf(outcome.ErrorCode, outcome.ErrorMessage); err == nil {
			added = append(added, rules[i])
		} else if failure == nil {
			failure = rules[i].refused(err)
		}
	}
	return added, failure
}

func newACLListCommand() *cobra.Command {
	var flags aclFlags
	command := &cobra.Command{
		Use:   "list",
		Short: "List the rules, or those that apply to some principals or resources",
		Long:  "List shows every rule, or those that apply to the principals and resources that are named, wildcards and prefixes included.",
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			principals, resources, err := flags.subjects()
			if err != nil {
				return usageError{err}
			}
			return printAnswer(command, flags.clientFlags, func(ctx context.Context, admin clusterAdmin) (answer, error) {
				rules, err := admin.allRules(ctx)
				if err != nil {
					return nil, err
				}
				return newACLList("", slices.DeleteFunc(rules, func(r aclRule) bool {
					return len(principals) > 0 && r.Principal != anyUser && !slices.Contains(principals, r.Principal) ||
						len(resources) > 0 && !slices.ContainsFunc(resources, r.covers)
				})), nil
			})
		},
	}
	flags.bindSubjects(command)
	return command
}

func (a clusterAdmin) allRules(ctx context.Context) (rules []aclRule, err error) {
	request := kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	response, err := request.RequestWith(ctx, a.raw)
	if err == nil {
		err = refusalOf(response.ErrorCode, response.ErrorMessage)
	}
	if err != nil {
		return nil, fmt.Errorf("list the ACLs: %w", err)
	}
	for _, resource := range response.Resources {
		for _, entry := range resource.ACLs {
			rules = append(rules, aclRule{
				Principal: entry.Principal, Host: entry.Host, Permission: entry.PermissionType, Operation: entry.Operation,
				Resource: resource.ResourceType, Name: resource.ResourceName, Pattern: resource.ResourcePatternType,
			})
		}
	}
	return rules, nil
}

func newACLRemoveCommand() *cobra.Command {
	var (
		flags       aclFlags
		all, dryRun bool
	)
	command := &cobra.Command{
		Use:   "remove",
		Short: "Remove rules",
		Long: `Remove takes away exactly the rules that add makes of the same flags, or with --all every rule that
names the principals. It fails if there is none.`,
		Example: `  millrace acl remove --principal alice --producer --topic orders
  millrace acl remove --principal bob --all --dry-run`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			chosen, err := flags.removal(command, all)
			if err != nil {
				return usageError{err}
			}
			return printAnswer(command, flags.clientFlags, func(ctx context.Context, admin clusterAdmin) (answer, error) {
				rules, err := admin.allRules(ctx)
				if err != nil {
					return nil, err
				}
				if rules = slices.DeleteFunc(rules, func(r aclRule) bool { return !chosen(r) }); len(rules) == 0 {
					return nil, errors.New("there is no such ACL; see millrace acl list")
				} else if dryRun {
					return newACLList("Would remove", rules), nil
				}
				removed, err := admin.removeRules(ctx, rules)
				return partly("Removed", removed, err)
			})
		},
	}
	flags.bindRules(command)
	command.Flags().BoolVar(&all, "all", false, "remove every rule that names the principals")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "show the rules, and remove none")
	return command
}

// removeRules counts a rule that somebody else has just removed as removed.
func (a clusterAdmin) removeRules(ctx context.Context, rules []aclRule) (removed []aclRule, failure error) {
	for some := range slices.Chunk(rules, maxRules) {
		var request kmsg.DeleteACLsRequest
		for _, r := range some {
			request.Filters = append(request.Filters, kmsg.DeleteACLsRequestFilter{
				ResourceType: r.Resource, ResourceName: &r.Name, ResourcePatternType: r.Pattern,
				Principal: &r.Principal, Host: &r.Host, Operation: r.Operation, PermissionType: r.Permission,
			})
		}
		response, err := request.RequestWith(ctx, a.raw)
		if err != nil {
			return removed, err
		} else if len(response.Results) != len(some) {
			return removed, fmt.Errorf("the broker answered for %d of %d ACLs", len(response.Results), len(some))
		}
		for i, outcome := range response.Results {
			err := refusalOf(outcome.ErrorCode, outcome.ErrorMessage)
			for _, match := range outcome.MatchingACLs {
				err = errors.Join(err, refusalOf(match.ErrorCode, match.ErrorMessage))
			}
			if err == nil {
				removed = append(removed, some[i])
			} else if failure == nil {
				failure = some[i].refused(err)
			}
		}
	}
	return removed, failure
}
