package hosts

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/millrace/millrace/bench/yamlfile"
	"github.com/millrace/millrace/experiments/agent"
	"github.com/millrace/millrace/experiments/target"
)

const (
	fileVersion  = 1
	maxLoadHosts = 32
)

// clients says which clients a load host may be given.
type clients string

const (
	allClients    clients = "both"
	onlyProducers clients = "producers"
	onlyConsumers clients = "consumers"
)

// File is a hosts file that has been checked.
type File struct {
	tokenFile string // empty for agent.TokenVariable
	hosts     []*entry
}

// entry is one agent, in one role or both.
type entry struct {
	address string
	// load and broker number it within each role from 1, or are 0.
	load, broker int
	clients      clients
	room         int // for brokers
}

// name is what results call the host.
func (e *entry) name() string {
	var roles []string
	if e.load > 0 {
		roles = append(roles, "load-"+strconv.Itoa(e.load))
	}
	if e.broker > 0 {
		roles = append(roles, "broker-"+strconv.Itoa(e.broker))
	}
	return strings.Join(roles, "+")
}

func (e *entry) produces() bool { return e.load > 0 && e.clients != onlyConsumers }
func (e *entry) consumes() bool { return e.load > 0 && e.clients != onlyProducers }

// Load reads a hosts file. It reaches no host.
func Load(path string) (*File, error) {
	root, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	file := &File{}
	err = root.Decode(yamlfile.Fields{
		"version":    yamlfile.Version(fileVersion),
		"token-file": yamlfile.Into(&file.tokenFile, yamlfile.Node.Path),
		"load":       file.readLoad,
		"brokers":    file.readBrokers,
	}, "load")
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (f *File) readLoad(list yamlfile.Node) error {
	var produces, consumes bool
	for i, item := range list.List() {
		kind := allClients
		host, err := f.readHost(item, yamlfile.Fields{"clients": yamlfile.ChoiceInto(&kind, allClients, onlyProducers, onlyConsumers)})
		switch {
		case err != nil:
			return err
		case host.load > 0:
			return item.Errorf("%s is listed twice under load", host.address)
		case i == maxLoadHosts:
			return item.Errorf("there can be at most %d load hosts", maxLoadHosts)
		}
		host.load, host.clients = i+1, kind
		produces, consumes = produces || host.produces(), consumes || host.consumes()
	}
	if !produces || !consumes {
		return errors.New("load needs a host that takes producers and one that takes consumers, which may be the same")
	}
	return nil
}

func (f *File) readBrokers(list yamlfile.Node) error {
	for i, item := range list.List() {
		room := 1
		host, err := f.readHost(item, yamlfile.Fields{"brokers": yamlfile.IntInto(&room, 1, target.MaxBrokers)})
		switch {
		case err != nil:
			return err
		case host.broker > 0:
			return item.Errorf("%s is listed twice under brokers; to run two brokers there, write {agent: %[1]q, brokers: 2}", host.address)
		case i == target.MaxBrokers:
			return item.Errorf("there can be at most %d broker hosts", target.MaxBrokers)
		}
		host.broker, host.room = i+1, room
	}
	return nil
}

// readHost reads an address, or a mapping of "agent" and the role's own fields.
// It returns the entry of that address, which the other role may have made.
func (f *File) readHost(item yamlfile.Node, fields yamlfile.Fields) (*entry, error) {
	var address string
	var err error
	if fields["agent"] = yamlfile.Into(&address, readAddress); item.IsMapping() {
		err = item.Decode(fields, "agent")
	} else {
		address, err = readAddress(item)
	}
	if err != nil {
		return nil, item.Wrap(err)
	}
	for _, host := range f.hosts {
		if host.address == address {
			return host, nil
		}
	}
	f.hosts = append(f.hosts, &entry{address: address})
	return f.hosts[len(f.hosts)-1], nil
}

var hostName = regexp.MustCompile(`^[\w.-]{1,253}$`)

// readAddress returns HOST:PORT, with the default port if none is given.
func readAddress(node yamlfile.Node) (string, error) {
	text, err := node.Text()
	if err != nil {
		return "", err
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.Trim(text, "[]"), strconv.Itoa(agent.DefaultPort)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 || net.ParseIP(host) == nil && !hostName.MatchString(host) {
		return "", fmt.Errorf("%.80q is not an agent's address: want HOST or HOST:PORT", text)
	}
	return net.JoinHostPort(strings.ToLower(host), strconv.FormatUint(number, 10)), nil
}
