package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/core/ident"
)

func newBrokerCommand() *cobra.Command {
	command := newGroupCommand("broker", "List a cluster's brokers, even out their load, or remove one")
	command.AddCommand(newBrokerListCommand(), newBrokerRebalanceCommand(), newBrokerRemoveCommand())
	return command
}

func newBrokerListCommand() *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{
		Use:   "list",
		Short: "List the brokers, running or not, and what each holds",
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			return listBrokers(command.Context(), flags, command.OutOrStdout())
		},
	}
	flags.bind(command)
	return command
}

func listBrokers(ctx context.Context, flags clientFlags, stdout io.Writer) error {
	admin, view, err := connectAdmin(ctx, flags)
	if err != nil {
		return explainInterruption(ctx, err)
	}
	defer admin.close()
	if flags.json {
		return printJSON(stdout, view)
	}
	table := report.Table{Header: []string{"ID", "Address", "Rack", "State", "Controller", "Replicas", "Leaders"}, TextColumns: 5}
	for _, broker := range view.Brokers {
		state, controller := "down", "-"
		if broker.Up {
			state = "up"
		}
		if broker.Controller {
			controller = "yes"
		}
		table.Rows = append(table.Rows, []string{
			fmt.Sprint(broker.ID), broker.Address, cmp.Or(broker.Rack, "-"), state, controller, strconv.Itoa(broker.Replicas), strconv.Itoa(broker.Leaders),
		})
	}
	_, err = fmt.Fprint(stdout, table)
	return err
}

type moveFlags struct {
	clientFlags
	dryRun bool
}

func (f *moveFlags) bind(command *cobra.Command) {
	f.clientFlags.bind(command)
	command.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the plan, and change nothing")
}

const movesHelp = `

It shows its plan, starts the moves, waits for them, and hands each partition to its preferred
leader. Clients go on meanwhile. New replicas copy at leader.replication.throttled.rate.
If it is interrupted the moves go on, and running it again finishes the job.`

func newBrokerRebalanceCommand() *cobra.Command {
	var flags moveFlags
	command := &cobra.Command{
		Use:   "rebalance",
		Short: "Spread replicas and leaders evenly over the brokers",
		Long:  "Rebalance spreads replicas and leaders as evenly over the brokers as racks allow, moving few." + movesHelp,
		Args:  noArguments,
		RunE:  func(command *cobra.Command, _ []string) error { return runMoves(command, flags, planRebalance) },
	}
	flags.bind(command)
	return command
}

func newBrokerRemoveCommand() *cobra.Command {
	var flags moveFlags
	command := &cobra.Command{
		Use:   "remove ID",
		Short: "Move a broker's replicas to the others, and take it out of the cluster",
		Long: `Remove moves a broker's replicas to the others, and takes it out of the cluster. If it runs, it then
exits. If it is dead, its partitions need a majority of their replicas running. If it was a voter,
another broker takes its vote.` + movesHelp,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usageError{fmt.Errorf("name one broker by its id; see %s list", command.Parent().CommandPath())}
			}
			id, err := strconv.ParseUint(args[0], 10, 31)
			if err != nil {
				return usageError{fmt.Errorf("a broker's id is a number, not %q", args[0])}
			}
			return runMoves(command, flags, func(view *clusterView) (*movePlan, error) { return planRemoval(view, ident.Broker(id)) })
		},
	}
	flags.bind(command)
	return command
}

// runMoves prints text before it acts, and JSON only once all is done.
func runMoves(command *cobra.Command, flags moveFlags, makePlan func(*clusterView) (*movePlan, error)) error {
	ctx, stdout := command.Context(), command.OutOrStdout()
	admin, view, err := connectAdmin(ctx, flags.clientFlags)
	if err != nil {
		return explainInterruption(ctx, err)
	}
	defer admin.close()
	plan, err := makePlan(view)
	if err != nil {
		return err
	}
	if plan.DryRun = flags.dryRun; !flags.json {
		if _, err := io.WriteString(stdout, plan.text()); err != nil {
			return err
		}
	}
	if !flags.dryRun {
		if err := (mover{admin, plan, command.ErrOrStderr()}).run(ctx); err != nil {
			return err
		}
	}
	if flags.json {
		return printJSON(stdout, plan)
	}
	_, err = fmt.Fprintln(stdout, plan.outcome())
	return err
}
