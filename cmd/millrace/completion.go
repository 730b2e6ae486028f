package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/core/settings"
)

// completionTime is how long a press of Tab waits for a cluster.
const completionTime = 2 * time.Second

// addCompletion teaches the shells the arguments of a command tree, by what each
// command's usage calls them. Cobra completes the commands and flags.
func addCompletion(root *cobra.Command) {
	addCompletionBelow(root)
	// Cobra's own command takes an unknown shell for a request for help.
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		if command.Name() == "completion" {
			command.Args, command.RunE = noArguments, func(command *cobra.Command, _ []string) error { return command.Help() }
			for _, shell := range command.Commands() {
				shell.Args = noArguments
			}
		}
	}
}

func addCompletionBelow(command *cobra.Command) {
	for _, child := range command.Commands() {
		addCompletionBelow(child)
	}
	// Registering fails only for a flag that the command lacks.
	_ = command.RegisterFlagCompletionFunc("log-level", cobra.FixedCompletions([]string{"debug", "info", "warn", "error"}, cobra.ShellCompDirectiveNoFileComp))
	_ = command.MarkFlagDirname("data-dir")
	if command.Name() == "serve" || command.Name() == "cluster" {
		_ = command.RegisterFlagCompletionFunc("set", completeSettings)
	}
	words := append(strings.Fields(command.Use), "")
	if command.Flags().Lookup("client-config") == nil || command.Flags().Lookup("json") == nil {
		return
	}
	_ = command.RegisterFlagCompletionFunc("group", completeNames(listGroupNames))
	_ = command.RegisterFlagCompletionFunc("topic", completeNames(listTopicNames))
	kind, several := strings.CutSuffix(words[1], "...")
	list := map[string]nameLister{"TOPIC": listTopicNames, "GROUP": listGroupNames}[kind]
	command.ValidArgsFunction = func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if list == nil || command.Name() == "create" || len(args) > 0 && !several {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		names, directive := completeNames(list)(command, args, typed)
		return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(args, name) }), directive
	}
}

func completeSettings(_ *cobra.Command, _ []string, typed string) (found []string, _ cobra.ShellCompDirective) {
	for _, name := range slices.Sorted(slices.Values(settings.BrokerNames())) {
		if strings.HasPrefix(name, typed) {
			found = append(found, name+"=")
		}
	}
	return found, cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
}

type nameLister func(context.Context, clusterAdmin) ([]string, error)

func listTopicNames(ctx context.Context, admin clusterAdmin) ([]string, error) {
	topics, err := admin.ListTopics(ctx)
	return slices.Sorted(maps.Keys(topics)), err
}

func listGroupNames(ctx context.Context, admin clusterAdmin) ([]string, error) {
	groups, err := admin.ListGroups(ctx)
	return slices.Sorted(maps.Keys(groups)), err
}

// completeNames asks the cluster that the flags so far name. One that cannot be reached has no names.
func completeNames(list nameLister) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionTime)
		defer cancel()
		if flags, ok := connectionSoFar(command); ok {
			_ = administer(ctx, flags.bootstrap, flags.config, func(ctx context.Context, admin clusterAdmin) (err error) {
				names, err = list(ctx, admin)
				return err
			})
		}
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) || !isShellWord(name) }), cobra.ShellCompDirectiveNoFileComp
	}
}

// isShellWord holds for every topic's name. Any client can name a group, and the
// shells' scripts evaluate what they are given.
func isShellWord(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return name != "" && strings.Trim(name, allowed) == ""
}

// connectionSoFar does what the command's PreRunE would, for a client that administers.
func connectionSoFar(command *cobra.Command) (f clientFlags, ok bool) {
	flags := command.Flags()
	values := func(name string) []string {
		return flags.Lookup(name).Value.(interface{ GetSlice() []string }).GetSlice()
	}
	f.bootstrap, f.properties = values("bootstrap"), values("property")
	var err error
	if flags.Changed("client-config") {
		f.file, err = readClientFile(flags.Lookup("client-config").Value.String())
	}
	if f.file.bootstrap != nil && !flags.Changed("bootstrap") {
		f.bootstrap = f.file.bootstrap
	}
	// The properties of a producer or a consumer are for the command itself.
	f.properties = slices.DeleteFunc(f.properties, func(property string) bool {
		name, value, _ := strings.Cut(property, "=")
		return new(clientprops.Defaults()).SetFor(clientprops.Administers, name, value) != nil
	})
	return f, err == nil && checkBootstrap(f.bootstrap) == nil && f.configure(clientprops.Administers) == nil && f.config.Validate() == nil
}
