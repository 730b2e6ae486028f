package millrace

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"

	"github.com/millrace/millrace/core/settings"
)

// Config describes a broker. Only DataDir is needed. A field that is not set is
// taken from Settings, where those have it as Kafka's do: log.dirs, listeners,
// node.id and controller.quorum.voters.
type Config struct {
	// DataDir holds all that the broker stores. It is created if need be.
	DataDir string
	// Listen is the HOST:PORT for Kafka clients. Port 0 picks a free one, and
	// the default is "127.0.0.1:0".
	Listen string
	// HTTP is the HOST:PORT for /metrics, /healthz and /readyz. By default there is none.
	HTTP string
	// Settings has Kafka's names, such as "num.partitions". An unknown one is an error.
	Settings map[string]string
	// Logger gets the broker's log. By default that is discarded.
	Logger *slog.Logger

	// NodeID is the broker's id. It is bound to the data folder at the first
	// start. Without PeerListen, 0 means the folder's id, or 1 for a new one.
	NodeID int
	// PeerListen is the HOST:PORT for other brokers. Without it the broker is alone.
	PeerListen string
	// Voters has the peer address of each broker that founds the cluster. A
	// broker that is not among them joins the cluster that they form. Naming
	// more than the cluster has raises its number of voters.
	Voters map[int]string

	hasID bool
}

// complete parses the settings, and fills in the fields that they stand for.
func (c *Config) complete() (*settings.Broker, error) {
	parsed, err := settings.ParseBroker(c.Settings)
	if err != nil {
		return nil, err
	}
	// An advertised port that was the listener's goes where the listener goes.
	if overridden, _ := settings.ParseEndpoint(parsed.Listen); c.Listen != "" && c.Listen != parsed.Listen && parsed.Advertised.Port == overridden.Port {
		parsed.Advertised = settings.Endpoint{}
	}
	c.DataDir, c.Listen = cmp.Or(c.DataDir, parsed.DataDir), cmp.Or(c.Listen, parsed.Listen)
	if c.hasID = c.NodeID != 0 || c.PeerListen != ""; !c.hasID && parsed.NodeID >= 0 {
		c.NodeID, c.hasID = parsed.NodeID, true
	}
	if len(c.Voters) == 0 && len(parsed.Voters) > 0 {
		if c.Voters, c.PeerListen = parsed.Voters, cmp.Or(c.PeerListen, parsed.PeerListen); !c.hasID {
			return nil, errors.New("setting controller.quorum.voters needs node.id")
		}
	}
	if parsed.NeedsVoters && len(c.Voters) == 0 {
		return nil, errors.New("setting controller.quorum.bootstrap.servers does not say who the voters are: give controller.quorum.voters or --voters")
	}
	return parsed, c.check()
}

func (c *Config) check() error {
	if c.DataDir == "" {
		return errors.New("the broker needs a data folder")
	}
	if len(c.Voters) > 0 && c.PeerListen == "" {
		return errors.New("a broker with voters needs --peer-listen, or a controller listener in the setting listeners")
	}
	if c.NodeID < 0 || c.NodeID > math.MaxInt32 {
		return fmt.Errorf("node id %d is not from 0 to %d", c.NodeID, math.MaxInt32)
	}
	for id, address := range c.Voters {
		if endpoint, err := settings.ParseEndpoint(address); err != nil || endpoint.Wildcard() || endpoint.Port == 0 || id < 0 || id > math.MaxInt32 {
			return fmt.Errorf("voter %d@%s needs an id of 0 or more, and a HOST:PORT that other brokers can reach", id, address)
		}
	}
	return nil
}

// listen takes the ports before anything is written, so that a busy one leaves nothing behind.
func (b *Broker) listen(config Config) (err error) {
	address := cmp.Or(config.Listen, "127.0.0.1:0")
	if b.clients, err = listenOn(address, "clients"); err != nil {
		return err
	}
	b.address = bound(address, b.clients).String()
	if config.PeerListen != "" {
		if b.peers, err = listenOn(config.PeerListen, "peers"); err != nil {
			return err
		}
	}
	if config.HTTP != "" {
		b.web, err = listenOn(config.HTTP, "HTTP")
	}
	return err
}

func listenOn(address, purpose string) (net.Listener, error) {
	if _, err := settings.ParseEndpoint(address); err != nil {
		return nil, fmt.Errorf("the address for %s is %q, and must be %w", purpose, address, err)
	}
	listener, err := net.Listen("tcp", address)
	if err == nil {
		return listener, nil
	}
	if failure, ok := errors.AsType[*os.SyscallError](err); ok {
		err = failure.Err
	}
	return nil, fmt.Errorf("cannot listen for %s on %s: %w", purpose, address, err)
}

// bound is a listener's address, with the host as the user wrote it.
func bound(address string, listener net.Listener) settings.Endpoint {
	endpoint, _ := settings.ParseEndpoint(address)
	endpoint.Host, endpoint.Port = cmp.Or(endpoint.Host, "0.0.0.0"), uint16(listener.Addr().(*net.TCPAddr).Port)
	return endpoint
}
