package millrace

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"

	"github.com/millrace/millrace/core/settings"
)

// Config describes a broker. Only DataDir is needed. A field that is not set is
// taken from Settings, where those have it as Kafka's do: log.dirs, listeners,
// node.id and controller.quorum.voters.
type Config struct {
	// DataDir holds all that the broker stores. It is created if need be.
	DataDir string
	// Listen is the HOST:PORT for Kafka clients. Port 0 picks a free one, and
	// the default is "127.0.0.1:0". It may also be a list of NAME://HOST:PORT,
	// such as "SSL://127.0.0.1:0", in the place of the setting listeners.
	Listen string
	// HTTP is the HOST:PORT for /metrics, /healthz, /readyz and the schema
	// registry. By default there is none.
	HTTP string
	// Pprof serves Go's profiles under /debug/pprof/ on the HTTP port.
	Pprof bool
	// Settings has Kafka's names, such as "num.partitions". An unknown one is an error.
	Settings map[string]string
	// Logger gets the broker's log. By default that is discarded.
	Logger *slog.Logger

	// NodeID is the broker's id. It is bound to the data folder at the first
	// start. Without PeerListen, 0 means the folder's id, or 1 for a new one.
	NodeID int
	// PeerListen is the HOST:PORT for other brokers, or SSL://HOST:PORT for mutual
	// TLS. Without it the broker is alone.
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
	if c.DataDir = cmp.Or(c.DataDir, parsed.DataDir); c.Listen != "" || parsed.Listen == "" {
		if err := parsed.ListenOn(cmp.Or(c.Listen, "127.0.0.1:0")); err != nil {
			return nil, err
		}
	}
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
	if c.Pprof && c.HTTP == "" {
		return errors.New("--pprof needs --http")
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
