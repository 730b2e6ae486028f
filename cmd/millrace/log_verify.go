package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/bench/units"
	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/multiraft/inspect"
)

// maxVerifiers bounds the partitions that are read at once.
const maxVerifiers = 8

// verification is the answer of `log verify`.
type verification struct {
	Damaged bool `json:"damaged"`
	// Findings concerns the journal and the Raft store.
	Findings   []segmentlog.Finding `json:"findings"`
	Partitions []inspect.Summary    `json:"partitions"`
}

func newLogVerifyCommand() *cobra.Command {
	var flags logFlags
	command := &cobra.Command{
		Use:   "verify [DIR] [TOPIC | TOPIC-N]...",
		Short: "Check every batch, index and checkpoint",
		Long: `Verify reads all that a stopped broker has stored, and exits with 1 if any of it is lost or changed. What a crash
leaves and the next start mends, such as a torn tail or a journal, is named and is no failure.

` + logArguments,
		Example: "  millrace log verify /var/lib/millrace\n  millrace log verify /var/lib/millrace orders-3 --json",
		RunE: func(command *cobra.Command, args []string) error {
			selection, err := flags.open(command, args)
			if err != nil {
				return err
			}
			defer selection.Close()
			found, err := verifyLogs(command.Context(), selection)
			if err != nil {
				return explainInterruption(command.Context(), err)
			}
			if flags.json {
				err = printJSON(command.OutOrStdout(), &found)
			} else {
				_, err = io.WriteString(command.OutOrStdout(), found.text())
			}
			if found.Damaged {
				return errors.Join(errDamagedData, err)
			}
			return err
		},
	}
	flags.bind(command)
	return command
}

func verifyLogs(ctx context.Context, s logSelection) (verification, error) {
	found := verification{Findings: append([]segmentlog.Finding{}, s.Findings...), Partitions: make([]inspect.Summary, len(s.partitions))}
	work, ctx := errgroup.WithContext(ctx)
	work.SetLimit(min(runtime.GOMAXPROCS(0), maxVerifiers))
	for i, p := range s.partitions {
		work.Go(func() (err error) {
			found.Partitions[i], err = s.Read(ctx, p, inspect.Reading{Skip: func(file string, _ batch.Offset) bool { return s.skips(file) }})
			return err
		})
	}
	err := work.Wait()
	found.Damaged = slices.ContainsFunc(found.Findings, inspect.IsLoss) || slices.ContainsFunc(found.Partitions, func(p inspect.Summary) bool { return p.Damaged })
	return found, err
}

func (v verification) text() string {
	var text strings.Builder
	if len(v.Partitions) > 0 {
		header := []string{"partition", "state", "start", "end", "segments", "compacted", "batches", "records", "commits", "aborts", "open", "size"}
		text.WriteString(printableTable(header, 2, v.Partitions, func(p inspect.Summary) []any {
			state := "ok"
			if p.Damaged {
				state = "DAMAGED"
			}
			return []any{p.Name(), state, p.Start, p.End, p.Segments, p.Compacted, p.Batches, p.Records, p.Commits, p.Aborts, p.Open, units.Bytes(float64(p.Bytes))}
		}))
	}
	for _, f := range v.Findings {
		text.WriteString(describeFinding("", f))
	}
	for _, p := range v.Partitions {
		text.WriteString(describeFindings(p))
	}
	if !v.Damaged {
		fmt.Fprintf(&text, "No damage in %s.\n", units.Plural(len(v.Partitions), "partition"))
	}
	return text.String()
}
