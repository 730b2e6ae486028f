package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Kafka's bounds on the work of hashing a password.
const minIterations, maxIterations = 4096, 16384

var scramMechanisms = []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512}

func newUserCommand() *cobra.Command {
	command := newGroupCommand("user", "Create, list, alter or delete the users that log in with a password")
	command.AddCommand(newUserSetCommand("create", "Create a user"), newUserListCommand(),
		newUserSetCommand("alter", "Change a user's password"), newUserDeleteCommand())
	return command
}

type userCredential struct {
	Mechanism  string `json:"mechanism"`
	Iterations int32  `json:"iterations"`
}

type userSummary struct {
	Name        string           `json:"name"`
	Credentials []userCredential `json:"credentials"`
}

// userChange is the answer of `user create` and `user alter`.
type userChange struct {
	userSummary
	Created bool `json:"created"`
}

func (c userChange) text() string {
	var mechanisms []string
	for _, credential := range c.Credentials {
		mechanisms = append(mechanisms, credential.Mechanism)
	}
	verb := "Altered"
	if c.Created {
		verb = "Created"
	}
	return fmt.Sprintf("%s user %s, with %s.\n", verb, printable(c.Name), strings.Join(mechanisms, " and "))
}

// userSetting is the request of `user create` and `user alter`.
type userSetting struct {
	name, password string
	create         bool
	mechanisms     []kadm.ScramMechanism // empty for the default
	iterations     wholeFlag
}

func newUserSetCommand(verb, summary string) *cobra.Command {
	var (
		flags        clientFlags
		setting      = userSetting{create: verb == "create"}
		mechanisms   []string
		passwordFile string
	)
	command := &cobra.Command{
		Use:   verb + " USER",
		Short: summary,
		Long: summary + `. The password is asked for on a terminal, and is otherwise the one line of standard
input or of --password-file. The cluster is sent only a salted hash of it.`,
		Example: fmt.Sprintf("  millrace user %s alice --client-config admin.properties --password-file alice.password", verb),
		Args:    oneName("user"),
		RunE: func(command *cobra.Command, args []string) (err error) {
			if setting.mechanisms, err = parseMechanisms(mechanisms); err != nil {
				return usageError{err}
			} else if n := setting.iterations.or(minIterations); n < minIterations || n > maxIterations {
				return usageError{fmt.Errorf("--iterations must be from %d to %d", minIterations, maxIterations)}
			}
			setting.name = args[0]
			if setting.password, err = readPassword(command, passwordFile); err != nil {
				return explainInterruption(command.Context(), err)
			}
			return printAnswer(command, flags, setting.apply)
		},
	}
	flags.bind(command)
	command.Flags().StringVar(&passwordFile, "password-file", "", "read the password from `FILE`")
	command.Flags().StringSliceVar(&mechanisms, "mechanism", nil, "keep the password only for `NAME`: SCRAM-SHA-256 or SCRAM-SHA-512 (default both, or those that the user has)")
	bindWhole(command, &setting.iterations, "iterations", "", 0, 31, "hash the password `N` times, up to 16384 (default 4096, or as before)")
	return command
}

func parseMechanisms(names []string) (mechanisms []kadm.ScramMechanism, err error) {
	for _, name := range names {
		i := slices.IndexFunc(scramMechanisms, func(m kadm.ScramMechanism) bool { return strings.EqualFold(m.String(), name) })
		if i < 0 {
			return nil, fmt.Errorf("--mechanism cannot be %q: want SCRAM-SHA-256 or SCRAM-SHA-512", name)
		}
		mechanisms = append(mechanisms, scramMechanisms[i])
	}
	slices.Sort(mechanisms)
	return slices.Compact(mechanisms), nil
}

// apply leaves no mechanism with the old password. Kafka takes one change to a user in a request.
func (s userSetting) apply(ctx context.Context, admin clusterAdmin) (answer, error) {
	held, err := admin.credentials(ctx, s.name)
	switch {
	case err != nil:
		return nil, err
	case s.create && len(held) > 0:
		return nil, fmt.Errorf("user %q exists; `millrace user alter` changes its password", s.name)
	case !s.create && len(held) == 0:
		return nil, fmt.Errorf("user %q does not exist", s.name)
	}
	wanted := s.mechanisms
	if len(wanted) == 0 {
		if wanted = slices.Sorted(maps.Keys(held)); s.create {
			wanted = scramMechanisms
		}
	}
	change := userChange{userSummary{Name: s.name}, s.create}
	for _, mechanism := range wanted {
		iterations := int32(s.iterations.or(int64(cmp.Or(held[mechanism], minIterations))))
		upsert := kadm.UpsertSCRAM{User: s.name, Mechanism: mechanism, Iterations: iterations, Password: s.password}
		if err := admin.alterUser(ctx, s.name, nil, []kadm.UpsertSCRAM{upsert}); err != nil {
			return nil, change.cutShort(err)
		}
		change.Credentials = append(change.Credentials, userCredential{mechanism.String(), iterations})
		delete(held, mechanism)
	}
	if err := admin.deleteCredentials(ctx, s.name, held); err != nil {
		return nil, change.cutShort(err)
	}
	return change, nil
}

func (c userChange) cutShort(err error) error {
	if len(c.Credentials) == 0 {
		return err
	}
	return fmt.Errorf("%w; %s has the new password already, so finish with `millrace user alter --mechanism`", err, c.Credentials[0].Mechanism)
}

// credentials returns the iterations of each mechanism that a user has, which is none if it does not exist.
func (a clusterAdmin) credentials(ctx context.Context, user string) (map[kadm.ScramMechanism]int32, error) {
	described, err := a.DescribeUserSCRAMs(ctx, user)
	if err := cmp.Or(err, described[user].Err); err != nil && !errors.Is(err, kerr.ResourceNotFound) {
		return nil, refusedFor("user", user, err, described[user].ErrMessage)
	}
	held := map[kadm.ScramMechanism]int32{}
	for _, credential := range described[user].CredInfos {
		held[credential.Mechanism] = credential.Iterations
	}
	return held, nil
}

func (a clusterAdmin) alterUser(ctx context.Context, user string, deletions []kadm.DeleteSCRAM, upserts []kadm.UpsertSCRAM) error {
	altered, err := a.AlterUserSCRAMs(ctx, deletions, upserts)
	return refusedFor("user", user, cmp.Or(err, altered[user].Err), altered[user].ErrMessage)
}

func (a clusterAdmin) deleteCredentials(ctx context.Context, user string, held map[kadm.ScramMechanism]int32) error {
	for _, mechanism := range slices.Sorted(maps.Keys(held)) {
		if err := a.alterUser(ctx, user, []kadm.DeleteSCRAM{{User: user, Mechanism: mechanism}}, nil); err != nil {
			return err
		}
	}
	return nil
}

// userList is the answer of `user list`.
type userList struct {
	Users []userSummary `json:"users"`
}

func (l userList) text() string {
	return printableTable([]string{"User", "Mechanisms (iterations)"}, 2, l.Users, func(user userSummary) []any {
		var credentials []string
		for _, credential := range user.Credentials {
			credentials = append(credentials, fmt.Sprintf("%s (%d)", credential.Mechanism, credential.Iterations))
		}
		return []any{user.Name, strings.Join(credentials, ", ")}
	})
}

func newUserListCommand() *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{
		Use:   "list",
		Short: "List the users, and the mechanisms that each has",
		Args:  noArguments,
		RunE:  func(command *cobra.Command, _ []string) error { return printAnswer(command, flags, listUsers) },
	}
	flags.bind(command)
	return command
}

func listUsers(ctx context.Context, admin clusterAdmin) (answer, error) {
	described, err := admin.DescribeUserSCRAMs(ctx)
	if err = cmp.Or(err, described.Error()); err != nil {
		return nil, fmt.Errorf("list the users: %w", err)
	}
	list := userList{[]userSummary{}}
	for _, user := range described.Sorted() {
		summary := userSummary{Name: user.User}
		for _, credential := range user.CredInfos {
			summary.Credentials = append(summary.Credentials, userCredential{credential.Mechanism.String(), credential.Iterations})
		}
		slices.SortFunc(summary.Credentials, func(a, b userCredential) int { return cmp.Compare(a.Mechanism, b.Mechanism) })
		list.Users = append(list.Users, summary)
	}
	return list, nil
}

func newUserDeleteCommand() *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{
		Use:   "delete USER...",
		Short: "Delete users' passwords",
		Long:  "Delete removes users' passwords. Their ACLs stay, until `millrace acl remove --all`.",
		Args:  someNames("user"),
		RunE: func(command *cobra.Command, users []string) error {
			return printAnswer(command, flags, func(ctx context.Context, admin clusterAdmin) (answer, error) {
				return deleteEach("user", users, func(user string) error {
					held, err := admin.credentials(ctx, user)
					if err != nil {
						return err
					} else if len(held) == 0 {
						return fmt.Errorf("user %q does not exist", user)
					}
					return admin.deleteCredentials(ctx, user, held)
				})
			})
		},
	}
	flags.bind(command)
	return command
}
