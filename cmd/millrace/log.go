package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/datadir"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/multiraft/inspect"
)

const logArguments = `DIR is a data folder, a partition's folder in one, or a segment in that. Without it, --data-dir says where
the data is. A topic, or a partition as TOPIC-N, leaves out the others.`

func newLogCommand() *cobra.Command {
	command := newGroupCommand("log", "Check or print the data of a stopped broker, without changing it")
	command.AddCommand(newLogVerifyCommand(), newLogDumpCommand())
	return command
}

// logFlags are those that verify and dump share.
type logFlags struct {
	dataDir string
	json    bool
}

func (f *logFlags) bind(command *cobra.Command) {
	command.Flags().StringVar(&f.dataDir, "data-dir", "millrace-data", "the broker's data is in `DIR`")
	command.Flags().BoolVar(&f.json, "json", false, "print JSON instead of text")
}

// logSelection is an open data folder, and the part of it that the user named.
type logSelection struct {
	*inspect.Folder
	partitions []inspect.Partition
	// segment is the name of one file, or empty for all.
	segment string
}

func (f *logFlags) open(command *cobra.Command, args []string) (s logSelection, err error) {
	dir, names := f.dataDir, args
	if len(args) > 0 {
		root, within := findDataFolder(args[0])
		switch {
		case root != "" && command.Flags().Changed("data-dir"):
			if len(within) == 0 || filepath.Base(args[0]) != args[0] {
				return s, usageError{errors.New("name the data folder once: as DIR, or with --data-dir")}
			}
		case len(within) == 2 && (len(args) > 1 || filepath.Ext(within[1]) != segmentlog.Suffix):
			return s, usageError{fmt.Errorf("a file must be a segment's %s, and the only argument", segmentlog.Suffix)}
		case len(within) == 2:
			dir, names, s.segment = root, within[:1], within[1]
		case root != "":
			dir, names = root, slices.Concat(within, args[1:])
		case filepath.Base(args[0]) != args[0] || !command.Flags().Changed("data-dir") && !isDataFolder(dir):
			dir = args[0] // It can only have been meant as a path, and Open says what is wrong with it.
		}
	}
	if s.Folder, err = inspect.Open(dir); err != nil {
		return s, err
	}
	named := func(name string) func(inspect.Partition) bool {
		return func(p inspect.Partition) bool { return name == p.Topic || name == p.Name() }
	}
	for _, name := range names {
		if !slices.ContainsFunc(s.Partitions, named(name)) {
			s.Close()
			return s, fmt.Errorf("data folder %s has no topic or partition %q", dir, name)
		}
	}
	s.partitions = slices.DeleteFunc(slices.Clone(s.Partitions), func(p inspect.Partition) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return named(name)(p) })
	})
	return s, nil
}

func isDataFolder(path string) bool {
	exists, _ := datadir.Exists(disk.OS{}, path)
	return exists
}

// findDataFolder returns the data folder that a path is, or lies at most two deep
// in, and the names that lead from there to the path.
func findDataFolder(path string) (root string, within []string) {
	root, err := filepath.Abs(path)
	if _, missing := os.Stat(path); err != nil || missing != nil {
		return "", nil
	}
	if isDataFolder(path) {
		return path, nil
	}
	for len(within) < 2 {
		if root, within = filepath.Dir(root), append([]string{filepath.Base(root)}, within...); isDataFolder(root) {
			return root, within
		}
	}
	return "", nil
}

// skips tells whether a segment lies outside the selection.
func (s logSelection) skips(file string) bool { return s.segment != "" && file != s.segment }

// describeFinding is one line, for a finding in a partition's folder or, if that is empty, in the data folder.
func describeFinding(folder string, f segmentlog.Finding) string {
	kind := map[segmentlog.FindingKind]string{
		segmentlog.Damage: "DAMAGE", segmentlog.WrongIndex: "WRONG INDEX", segmentlog.Torn: "torn tail",
		segmentlog.Harmless: "harmless", inspect.Unreplayed: "unreplayed journal",
	}[f.Kind]
	place := printable(filepath.Join(folder, f.File))
	if f.Bytes > 0 {
		place += fmt.Sprintf(", %d bytes from byte %d", f.Bytes, f.Position)
	}
	if f.Offset != batch.NoOffset {
		place += fmt.Sprintf(", at offset %d", f.Offset)
	}
	return fmt.Sprintf("%s: %s: %s\n", kind, place, printable(f.Detail))
}

func describeFindings(summary inspect.Summary) (lines string) {
	for _, f := range summary.Findings {
		lines += describeFinding(summary.Name(), f)
	}
	if summary.Omitted > 0 {
		lines += fmt.Sprintf("%s has %d more findings\n", printable(summary.Name()), summary.Omitted)
	}
	return lines
}

var errDamagedData = errors.New("the data is damaged")
