package millrace

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"

	"github.com/millrace/millrace/core/cluster"
	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/settings"
	"github.com/millrace/millrace/multiraft"
	"github.com/millrace/millrace/multiraft/peer"
)

// join starts Raft and the peer network, and takes the broker into its cluster.
func (b *Broker) join(ctx context.Context, config Config) error {
	identity, err := b.loadIdentity(config)
	if err != nil {
		return err
	}
	seeds := map[ident.Broker]string{}
	for id, address := range config.Voters {
		seeds[ident.Broker(id)] = address
	}
	if len(seeds) == 2 {
		b.logger.Warn("two voters are less safe than one: the loss of either disk ends the cluster")
	}
	self := metadata.Broker{ID: identity.Broker, Rack: b.settings.Rack, Client: advertised(b.settings.Listeners[0])}
	if len(b.settings.Listeners) > 1 {
		self.Listeners = map[string]settings.Endpoint{}
		for _, l := range b.settings.Listeners {
			self.Listeners[l.Name] = advertised(l)
		}
	}
	if b.peers != nil {
		self.Peer = cmp.Or(seeds[self.ID], b.peerAddress(config))
	}

	b.network = peer.New(ctx, b.peers, seeds, b.logger)
	if b.peerTLS != nil {
		b.network.Secure(b.peerTLS)
	}
	announce := func(identity cluster.Identity) {
		b.network.Identify(peer.Identity{Cluster: identity.Founding.Cluster, Broker: self.ID, Member: identity.Member, Address: self.Peer})
	}
	announce(identity)
	if b.host, err = multiraft.NewHost(b.store, b.network, b.settings, b.logger); err != nil {
		return err
	}
	b.cluster = cluster.New(cluster.Config{
		Self: self, Seeds: seeds, Identity: identity, Host: b.host, Peers: b.network, Logger: b.logger,
		Voters: cmp.Or(b.settings.MetadataVoters, oddAtMost(len(seeds))), DiscardLastCopies: b.settings.DiscardLastCopies,
		Save: func(identity cluster.Identity) error {
			err := b.saveIdentity(identity)
			if err == nil {
				announce(identity)
			}
			return err
		},
	})
	b.network.Serve(b.host, peerHandler{b.cluster})
	if err := b.cluster.Join(ctx); err != nil {
		return err
	}
	b.background.Go(func() {
		if err := b.cluster.Run(b.life); err != nil {
			b.end(err)
		}
	})
	return nil
}

// advertised is the address that a listener's clients are told. It has no host if that depends on the client.
func advertised(l settings.Listener) settings.Endpoint {
	if l.Advertised != (settings.Endpoint{}) {
		return l.Advertised
	}
	if l.Address.Wildcard() {
		l.Address.Host = ""
	}
	return l.Address
}

// oddAtMost rounds a number of voters down, since an even one survives no more
// failures than one fewer, and two survive less than one.
func oddAtMost(voters int) int { return (voters-1)/2*2 + 1 }

// peerAddress is where other brokers reach one that is no voter. If it listens on
// every interface, that is its advertised host, or the address of its route to the voters.
func (b *Broker) peerAddress(config Config) string {
	endpoint, forClients := b.peerListener.Address, b.settings.Listeners[0].Advertised
	if endpoint.Wildcard() && forClients.Host != "" {
		endpoint.Host = forClients.Host
	}
	for _, voter := range config.Voters {
		if !endpoint.Wildcard() {
			break
		}
		// Connecting a UDP socket sends nothing.
		if route, err := net.Dial("udp", voter); err == nil {
			endpoint.Host = route.LocalAddr().(*net.UDPAddr).IP.String()
			_ = route.Close()
		}
	}
	return endpoint.String()
}

// loadIdentity returns who the data folder is, and gives a new one its identity.
func (b *Broker) loadIdentity(config Config) (identity cluster.Identity, err error) {
	wanted, given := ident.Broker(config.NodeID), config.hasID
	stored, err := b.store.Identity()
	switch {
	case err != nil:
	case stored != nil:
		if err = json.Unmarshal(stored, &identity); err == nil && given && identity.Broker != wanted {
			return identity, fmt.Errorf("data folder %s belongs to node %d, not node %d", config.DataDir, identity.Broker, wanted)
		}
	case !b.dir.New:
		return identity, fmt.Errorf("data folder %s has lost its Raft state", config.DataDir)
	default:
		if identity.Broker, identity.Folder = 1, ident.NewUUID(); given {
			identity.Broker = wanted
		}
		err = b.saveIdentity(identity)
	}
	if err == nil {
		err = b.dir.Seal()
	}
	if err != nil {
		return identity, fmt.Errorf("data folder %s: %w", config.DataDir, err)
	}
	return identity, nil
}

func (b *Broker) saveIdentity(identity cluster.Identity) error {
	encoded, err := json.Marshal(identity)
	if err != nil {
		return err
	}
	return b.store.SetIdentity(encoded)
}

// peerHandler implements peer.Broker.
type peerHandler struct{ *cluster.Cluster }

func (h peerHandler) Admit(theirs peer.Identity) error {
	return h.Cluster.Admit(theirs.Broker, theirs.Member)
}
