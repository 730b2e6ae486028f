package settings

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/core/wire"
)

// Listener is one port, and how it is secured.
type Listener struct {
	// Name is in capitals.
	Name     string
	Protocol wire.Protocol
	// Advertised is the address that clients are told, if not the listening one.
	Address, Advertised Endpoint
}

var protocols = []wire.Protocol{wire.Plaintext, wire.SSL, wire.SASLPlaintext, wire.SASLSSL}

const protocolMap = "listener.security.protocol.map"

// IsProtocol tells whether a name, in any case, is that of a security protocol.
func IsProtocol(name string) bool {
	return slices.Contains(protocols, wire.Protocol(strings.ToUpper(name)))
}

// splitListener reads [NAME://]HOST:PORT. The name is empty if there is none.
func splitListener(text string) (l Listener, err error) {
	if name, address, named := strings.Cut(text, "://"); named {
		l.Name, text = strings.ToUpper(name), address
	}
	l.Address, err = ParseEndpoint(text)
	return l, err
}

func (b *Broker) listeners(setting string) (listeners []Listener, err error) {
	for _, text := range List(b.given[setting]) {
		l, err := splitListener(text)
		if l.Name = cmp.Or(l.Name, string(wire.Plaintext)); err != nil || slices.ContainsFunc(listeners, named(l.Name)) {
			return nil, b.mistake(setting, errors.New("a list of NAME://HOST:PORT, with no name twice"))
		}
		listeners = append(listeners, l)
	}
	return listeners, nil
}

func named(name string) func(Listener) bool { return func(l Listener) bool { return l.Name == name } }

func (b *Broker) controllerNames() []string {
	return List(strings.ToUpper(cmp.Or(b.given["controller.listener.names"], "CONTROLLER")))
}

func (b *Broker) forControllers(l Listener) bool { return slices.Contains(b.controllerNames(), l.Name) }

// protocolOf looks a listener's name up. One that is not mapped is PLAINTEXT only
// where nothing suggests that the user meant otherwise.
func (b *Broker) protocolOf(name string) (wire.Protocol, error) {
	mapped := map[string]wire.Protocol{}
	for pair := range strings.SplitSeq(strings.ToUpper(b.given[protocolMap]), ",") {
		key, value, _ := strings.Cut(pair, ":")
		key, protocol := strings.TrimSpace(key), wire.Protocol(strings.TrimSpace(value))
		if key == "" && protocol == "" {
			continue
		}
		if mapped[key] != "" || !slices.Contains(protocols, protocol) {
			return "", b.mistake(protocolMap, errors.New("a list of NAME:PROTOCOL with no name twice, and the protocols are PLAINTEXT, SSL, SASL_PLAINTEXT and SASL_SSL"))
		}
		mapped[key] = protocol
	}
	switch {
	case mapped[name] != "":
		return mapped[name], nil
	case slices.Contains(protocols, wire.Protocol(name)):
		return wire.Protocol(name), nil
	case strings.Contains(name, "SSL") || strings.Contains(name, "TLS") || strings.Contains(name, "SASL") || len(mapped) > 0 && !b.forControllers(Listener{Name: name}):
		return "", fmt.Errorf("listener %s has no security protocol: give it one in %s", name, protocolMap)
	}
	return wire.Plaintext, nil
}

// parseClientListeners fills Listeners with those that are not the controller's.
func (b *Broker) parseClientListeners(listeners []Listener) error {
	b.Listeners = slices.DeleteFunc(slices.Clone(listeners), b.forControllers)
	advertised, err := b.listeners("advertised.listeners")
	if err != nil {
		return err
	}
	advertised = slices.DeleteFunc(advertised, b.forControllers)
	port, err := wholeNumber(b.text("port", "9092"), 0, 1<<16-1)
	if err != nil {
		return b.mistake("port", err)
	}
	placed := len(b.Listeners) > 0 || b.given["port"]+b.given["host.name"] != ""
	if len(b.Listeners) == 0 {
		b.Listeners = []Listener{{Name: string(wire.Plaintext), Address: Endpoint{b.text("host.name", "127.0.0.1"), uint16(port)}}}
		if len(advertised) > 0 {
			b.Listeners[0].Name = advertised[0].Name
		}
	}
	if first := b.Listeners[0]; first.Name == strings.ToUpper(b.given["inter.broker.listener.name"]) {
		b.Listeners = append(b.Listeners[1:], first)
	}
	if placed {
		b.Listen = b.Listeners[0].Address.String()
	}
	for i := range b.Listeners {
		if err := b.complete(&b.Listeners[i]); err != nil {
			return err
		}
	}
	if main, host := &b.Listeners[0], b.given["advertised.host.name"]; host != "" && main.Advertised == (Endpoint{}) {
		if port, err = wholeNumber(b.text("advertised.port", strconv.Itoa(int(main.Address.Port))), 1, 1<<16-1); err != nil {
			return b.mistake("advertised.port", err)
		}
		main.Advertised = Endpoint{host, uint16(port)}
	}
	return nil
}

// complete gives a client listener the protocol and the advertised address of its name.
func (b *Broker) complete(l *Listener) (err error) {
	advertised, _ := b.listeners("advertised.listeners")
	if i := slices.IndexFunc(advertised, named(l.Name)); i >= 0 {
		if l.Advertised = advertised[i].Address; l.Advertised.Port == 0 || l.Advertised.Host != "" && l.Advertised.Wildcard() {
			return b.mistake("advertised.listeners", errors.New("an address that clients can reach"))
		}
	}
	l.Protocol, err = b.protocolOf(l.Name)
	return err
}

// ListenOn puts a list of [NAME://]HOST:PORT in the place of the client listeners.
// An address without a name moves the first of them, and keeps its security.
func (b *Broker) ListenOn(addresses string) error {
	var listeners []Listener
	for _, text := range List(addresses) {
		l, err := splitListener(text)
		if err != nil {
			return fmt.Errorf("the address for clients is %q, and must be %w", text, err)
		}
		if l.Name = cmp.Or(l.Name, b.Listeners[0].Name); slices.ContainsFunc(listeners, named(l.Name)) {
			return fmt.Errorf("two addresses for clients are both listener %s: write each as NAME://HOST:PORT", l.Name)
		}
		if i := slices.IndexFunc(b.Listeners, named(l.Name)); i >= 0 {
			old := b.Listeners[i]
			// An advertised port that was the listener's goes where the listener goes.
			if l.Protocol = old.Protocol; b.Listen == "" || l.Address == old.Address || old.Advertised.Port != old.Address.Port {
				l.Advertised = old.Advertised
			}
		} else if err := b.complete(&l); err != nil {
			return err
		}
		listeners = append(listeners, l)
	}
	if len(listeners) == 0 {
		return fmt.Errorf("the address for clients is %q, and must be HOST:PORT", addresses)
	}
	for _, old := range b.Listeners {
		if b.Listen != "" && !slices.ContainsFunc(listeners, named(old.Name)) {
			b.Warnings = append(b.Warnings, fmt.Sprintf("listener %s is not served, since --listen replaces the setting listeners", old.Name))
		}
	}
	b.Listeners = listeners
	return nil
}

// PeerListener describes the peer port at [NAME://]HOST:PORT. That port carries what
// Kafka's controller and inter-broker listeners both do, so it takes mutual TLS if
// either is to be encrypted. Its name is always the controller listener's.
func (b *Broker) PeerListener(address string) (Listener, error) {
	l, err := splitListener(address)
	if err != nil {
		return l, fmt.Errorf("the address for peers is %q, and must be %w", address, err)
	}
	names := []string{l.Name, b.peerName, b.given["inter.broker.listener.name"]}
	asked := []wire.Protocol{wire.Protocol(strings.ToUpper(b.given["security.inter.broker.protocol"]))}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "" }) {
		protocol, err := b.protocolOf(strings.ToUpper(name))
		if err != nil {
			return l, err
		}
		asked = append(asked, protocol)
	}
	if l.Name, l.Protocol = b.peerName, wire.Plaintext; slices.ContainsFunc(asked, wire.Protocol.TLS) {
		l.Protocol = wire.SSL
	} else if slices.Contains(asked, wire.SASLPlaintext) {
		return l, errors.New("the settings ask for SASL_PLAINTEXT between brokers, which authenticate each other only by mutual TLS: set security.inter.broker.protocol=SSL")
	}
	return l, nil
}

// HTTPListener is the listener whose security the HTTP port has: the one that
// http.listener.name names, or else the best protected of those for clients.
func (b *Broker) HTTPListener() (l Listener, err error) {
	if l.Name = strings.ToUpper(b.given["http.listener.name"]); l.Name == "" {
		rank := func(l Listener) (rank int) {
			if b.Authenticates(l) {
				rank = 2
			}
			if l.Protocol.TLS() {
				rank++
			}
			return rank
		}
		return slices.MaxFunc(b.Listeners, func(x, y Listener) int { return rank(x) - rank(y) }), nil
	}
	if i := slices.IndexFunc(b.Listeners, named(l.Name)); i >= 0 {
		return b.Listeners[i], nil
	}
	if l.Protocol = wire.Protocol(l.Name); !slices.Contains(protocols, l.Protocol) {
		return l, b.mistake("http.listener.name", errors.New("the name of a client listener, or of a security protocol"))
	}
	return l, nil
}

// Authenticates tells whether a client listener serves only those who prove who they are.
func (b *Broker) Authenticates(l Listener) bool {
	return l.Protocol.SASL() || l.Protocol.TLS() && b.TLS(l).ClientAuth == CertificateRequired
}
