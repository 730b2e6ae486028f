package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/report"
)

// clientFlags are those of every command that asks a cluster and prints a table.
type clientFlags struct {
	bootstrap []string
	json      bool
}

func (f *clientFlags) bind(command *cobra.Command) {
	command.Flags().StringSliceVar(&f.bootstrap, "bootstrap", []string{"127.0.0.1:9092"}, "reach the cluster at `HOST:PORT`[,...]")
	command.Flags().BoolVar(&f.json, "json", false, "print JSON instead of text")
	command.PreRunE = func(*cobra.Command, []string) error {
		if err := checkBootstrap(f.bootstrap); err != nil {
			return usageError{err}
		}
		return nil
	}
}

func checkBootstrap(addresses []string) error {
	if len(addresses) == 0 {
		return errors.New("--bootstrap is empty: want HOST:PORT")
	}
	for _, address := range addresses {
		host, port, err := net.SplitHostPort(address)
		if number, _ := strconv.ParseUint(port, 10, 64); err != nil || host == "" || number < 1 || number > maxPort {
			return fmt.Errorf("--bootstrap cannot be %q: want HOST:PORT", address)
		}
	}
	return nil
}

func printJSON[Document any](out io.Writer, document *Document) error {
	encoded, err := report.JSON(document)
	if err == nil {
		_, err = out.Write(encoded)
	}
	return err
}
