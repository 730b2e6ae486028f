package main

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/core/datadir"
)

// buildVersion is the answer of `version`.
type buildVersion struct {
	// Version is the tag, or what Go makes of the commit, or "devel" for a build that has neither.
	Version string `json:"version"`
	Commit  string `json:"commit,omitempty"`
	// Modified is set if the source differed from the commit.
	Modified   bool   `json:"modified"`
	Go         string `json:"go"`
	Platform   string `json:"platform"`
	DataFormat int    `json:"data_format"`
}

func ownVersion() buildVersion {
	info, _ := debug.ReadBuildInfo()
	return versionOf(info)
}

// versionOf reads what the go command stamped into a binary, which may be nil.
func versionOf(info *debug.BuildInfo) buildVersion {
	v := buildVersion{Version: "devel", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, DataFormat: datadir.Format}
	if info == nil {
		return v
	}
	if stamped := info.Main.Version; stamped != "" && stamped != "(devel)" {
		v.Version = stamped
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			v.Commit = setting.Value
		case "vcs.modified":
			v.Modified = setting.Value == "true"
		}
	}
	return v
}

func (v buildVersion) text() string {
	source := ""
	if v.Commit != "" {
		source = fmt.Sprintf("commit %.12s, ", v.Commit)
	}
	if v.Modified {
		source += "modified, "
	}
	return fmt.Sprintf("millrace %s (%s%s, %s, data format %d)\n", v.Version, source, v.Go, v.Platform, v.DataFormat)
}

func newVersionCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if asJSON {
				return printJSON(command.OutOrStdout(), new(ownVersion()))
			}
			_, err := io.WriteString(command.OutOrStdout(), ownVersion().text())
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON instead of text")
	return command
}
