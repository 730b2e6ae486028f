package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/report"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/core/settings"
)

// clientFlags are those of every command that asks a cluster and prints a table.
type clientFlags struct {
	bootstrap    []string
	json         bool
	clientConfig string
	properties   []string

	// The rest is filled by configure.
	file   clientFile
	config clientprops.Config
	given  map[string]bool // the properties that apply, from -X and the file
}

// bind is for a command that only administers.
func (f *clientFlags) bind(command *cobra.Command) {
	f.bindAs(command, func() error {
		if err := f.configure(clientprops.Administers); err != nil {
			return err
		}
		return f.config.Validate()
	})
}

// bindAs reads the addresses and the file before the command runs, and then calls more.
// The file is read only once, since it may be a pipe.
func (f *clientFlags) bindAs(command *cobra.Command, more func() error) {
	flags := command.Flags()
	flags.StringSliceVar(&f.bootstrap, "bootstrap", []string{"127.0.0.1:9092"}, "reach the cluster at `HOST:PORT`[,...]")
	flags.BoolVar(&f.json, "json", false, "print JSON instead of text")
	bindProperties(command, &f.properties, &f.clientConfig)
	command.PreRunE = func(*cobra.Command, []string) (err error) {
		if flags.Changed("client-config") {
			f.file, err = readClientFile(f.clientConfig)
		}
		if f.file.bootstrap != nil && !flags.Changed("bootstrap") {
			f.bootstrap = f.file.bootstrap
		}
		if err == nil {
			err = checkBootstrap(f.bootstrap)
		}
		if err == nil {
			err = more()
		}
		if err != nil {
			return usageError{err}
		}
		return nil
	}
}

func bindProperties(command *cobra.Command, properties *[]string, file *string) {
	command.Flags().StringArrayVarP(properties, "property", "X", nil, "Kafka client property, as `KEY=VALUE`; may be repeated")
	command.Flags().StringVar(file, "client-config", "", "Java properties `FILE` of client properties, such as those of TLS and SASL; -X overrides it")
}

// configure reads the properties of a client with the given roles. One file
// serves every command, so what it says to other kinds of client is passed over.
func (f *clientFlags) configure(roles clientprops.Role) error {
	f.config, f.given = clientprops.Defaults(), map[string]bool{}
	for _, property := range f.file.properties {
		err := f.config.SetFor(roles, property.Name, property.Value)
		if err == nil {
			f.given[property.Name] = true
		} else if !errors.Is(err, clientprops.ErrNoEffect) {
			return fmt.Errorf("%s: %w", f.clientConfig, err)
		}
	}
	properties, err := benchSettings("-X", f.properties)
	if err != nil {
		return err
	}
	for _, property := range properties {
		if err := f.config.SetFor(roles, property.Name, property.Value); err != nil {
			return err
		}
		f.given[property.Name] = true
	}
	return nil
}

// clientFile is what --client-config holds.
type clientFile struct {
	bootstrap  []string // nil if it names none
	properties []workload.Setting
}

// undottedProperties are the only names without a dot. Any other such line may
// be a piece of a key or a password, and is never quoted.
var undottedProperties = []string{"acks", "partitioner", "retries"}

func readClientFile(path string) (file clientFile, err error) {
	values, err := settings.ReadFile(path)
	if err != nil {
		return file, fmt.Errorf("--client-config: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch {
		case name == "bootstrap.servers" || name == "metadata.broker.list":
			file.bootstrap = settings.List(values[name])
			if checkBootstrap(file.bootstrap) != nil {
				return file, fmt.Errorf("%s: %s cannot be %q: want HOST:PORT[,...]", path, name, values[name])
			}
		case !strings.Contains(name, ".") && !slices.Contains(undottedProperties, name):
			return file, fmt.Errorf("%s has a line that is no client property; a value over several lines needs a backslash at the end of all but the last", path)
		default:
			file.properties = append(file.properties, workload.Setting{Name: name, Value: values[name]})
		}
	}
	return file, nil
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
