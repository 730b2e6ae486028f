package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/cmd/millrace/recordio"
)

// maxNameBytes keeps a name within what the client can send.
const maxNameBytes = clientprops.MaxGroupID

// oneName accepts the name of exactly one topic or group.
func oneName(kind string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) > 1 {
			return noArguments(command, args[1:])
		}
		return someNames(kind)(command, args)
	}
}

// someNames accepts the names of one or more topics or groups.
func someNames(kind string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) == 0 || slices.Contains(args, "") {
			return usageError{fmt.Errorf("name a %s; see %s --help", kind, command.CommandPath())}
		}
		if slices.ContainsFunc(args, func(name string) bool { return len(name) > maxNameBytes }) {
			return usageError{fmt.Errorf("a name has at most %d bytes", maxNameBytes)}
		}
		return nil
	}
}

// wholeFlag is a flag's number, from least to 2^bits-1. It is 0 until given.
type wholeFlag struct {
	least, value int64
	bits         int
	given        bool
}

func bindWhole(command *cobra.Command, flag *wholeFlag, name, short string, least int64, bits int, usage string) {
	*flag = wholeFlag{least: least, bits: bits}
	command.Flags().VarP(flag, name, short, usage)
}

func (f *wholeFlag) Type() string   { return "int" }
func (f *wholeFlag) String() string { return strconv.FormatInt(f.value, 10) }

func (f *wholeFlag) Set(text string) error {
	n, err := strconv.ParseUint(text, 10, f.bits)
	if err != nil || int64(n) < f.least {
		return fmt.Errorf("want a whole number from %d to %d", f.least, uint64(1)<<f.bits-1)
	}
	f.value, f.given = int64(n), true
	return nil
}

// or returns the value, or fallback if none was given.
func (f *wholeFlag) or(fallback int64) int64 {
	if f.given {
		return f.value
	}
	return fallback
}

func bindPartition(command *cobra.Command, flag *wholeFlag, usage string) {
	bindWhole(command, flag, "partition", "p", 0, 31, usage)
}

// streamFlags are those that produce and consume share.
type streamFlags struct {
	clientFlags
	partition    wholeFlag
	keySeparator string

	format recordio.Format // filled by resolve
}

func (f *streamFlags) bind(command *cobra.Command, partitionUsage string) {
	f.bindAs(command, func() error { return nil })
	flags := command.Flags()
	flags.Lookup("json").Usage = "each line is a JSON object with a record's key, value, headers, partition and timestamp"
	flags.StringVar(&f.keySeparator, "key-separator", "", "each line is a key, `TEXT` and a value; \\t stands for a tab")
	bindPartition(command, &f.partition, partitionUsage)
}

// resolve reads the format, and the properties of a client with the given
// roles. Its errors are the user's mistakes.
func (f *streamFlags) resolve(command *cobra.Command, roles clientprops.Role) error {
	if err := refuseTogether(command, "json", "key-separator"); err != nil {
		return err
	}
	if f.format = (recordio.Format{JSON: f.json, KeySeparator: f.keySeparator}); f.keySeparator == `\t` {
		f.format.KeySeparator = "\t"
	} else if f.keySeparator == "" && command.Flags().Changed("key-separator") {
		return errors.New("--key-separator is empty")
	}
	return f.configure(roles)
}

// refuseTogether fails if flag was given along with any of the others.
func refuseTogether(command *cobra.Command, flag string, others ...string) error {
	if i := slices.IndexFunc(others, command.Flags().Changed); i >= 0 && command.Flags().Changed(flag) {
		return usageError{fmt.Errorf("--%s cannot go with --%s", flag, others[i])}
	}
	return nil
}
