package settings

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// placeNames are the settings that together say where a broker listens and keeps its data.
var placeNames = []string{
	"advertised.host.name", "advertised.listeners", "advertised.port", "broker.id", "controller.listener.names", "controller.quorum.bootstrap.servers",
	"controller.quorum.voters", "host.name", "inter.broker.listener.name", "listener.security.protocol.map", "listeners", "log.dir", "log.dirs", "node.id", "port", "process.roles",
}

// Place is what a Kafka server.properties says of things that are also flags.
// Each is empty, or -1, if it says nothing.
type Place struct {
	NodeID                      int
	DataDir, Listen, PeerListen string
	Voters                      map[int]string
	// Advertised is the address that clients are told, if not the listening one.
	Advertised Endpoint
}

type namedEndpoint struct {
	name string
	Endpoint
}

// List splits a setting that is a list.
func List(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
}

// ParseVoters reads ID@HOST:PORT,... Its error says what the text must be.
func ParseVoters(text string) (map[int]string, error) {
	voters := map[int]string{}
	for _, voter := range List(text) {
		idText, address, found := strings.Cut(voter, "@")
		id, err := strconv.Atoi(idText)
		if _, twice := voters[id]; !found || err != nil || twice {
			return nil, errors.New("ID@HOST:PORT for each voter, with no id twice")
		}
		voters[id] = address
	}
	return voters, nil
}

func (b *Broker) mistake(name string, want error) error {
	return fmt.Errorf("setting %s is %q, and must be %w", name, b.given[name], want)
}

func (b *Broker) listeners(setting string) (listeners []namedEndpoint, err error) {
	for _, text := range List(b.given[setting]) {
		name, address, named := strings.Cut(text, "://")
		if !named {
			name, address = "PLAINTEXT", text
		}
		endpoint, err := ParseEndpoint(address)
		if err != nil {
			return nil, b.mistake(setting, errors.New("a list of NAME://HOST:PORT"))
		}
		listeners = append(listeners, namedEndpoint{strings.ToUpper(name), endpoint})
	}
	return listeners, nil
}

func (b *Broker) forControllers(l namedEndpoint) bool {
	return slices.Contains(List(strings.ToUpper(b.text("controller.listener.names", "CONTROLLER"))), l.name)
}

// checkPlain refuses to serve in the clear where the user asked for security.
func (b *Broker) checkPlain(l namedEndpoint) error {
	protocol := l.name
	for _, pair := range List(strings.ToUpper(b.given["listener.security.protocol.map"])) {
		if name, mapped, _ := strings.Cut(pair, ":"); name == l.name {
			protocol = mapped
		}
	}
	if slices.Contains([]string{"SSL", "SASL_SSL", "SASL_PLAINTEXT"}, protocol) {
		return fmt.Errorf("listener %s uses %s, and Millrace serves only PLAINTEXT", l.name, protocol)
	}
	return nil
}

func (b *Broker) parsePlace() error {
	b.NodeID = -1
	for _, name := range []string{"broker.id", "node.id"} {
		if text, set := b.given[name]; set {
			id, err := wholeNumber(text, -1, 1<<31-1)
			if b.NodeID = int(id); err != nil {
				return b.mistake(name, err)
			}
		}
	}
	if roles := cmp.Or(b.given["process.roles"], "broker"); !slices.Contains(List(roles), "broker") {
		return b.mistake("process.roles", errors.New("broker or broker,controller, since every node is a broker"))
	}
	first, others, _ := strings.Cut(cmp.Or(b.given["log.dirs"], b.given["log.dir"]), ",")
	if b.DataDir = strings.TrimSpace(first); strings.TrimSpace(others) != "" {
		b.Ignored = append(b.Ignored, "log.dirs after the first")
	}
	listeners, err := b.listeners("listeners")
	if err != nil {
		return err
	}
	return errors.Join(b.parseClientAddresses(listeners), b.parsePeerAddresses(listeners))
}

// parseClientAddresses takes the first listener that is meant for clients.
func (b *Broker) parseClientAddresses(listeners []namedEndpoint) error {
	listeners = slices.DeleteFunc(slices.Clone(listeners), b.forControllers)
	if len(listeners) > 1 {
		b.Ignored = append(b.Ignored, "listeners but one")
		if listeners[0].name == strings.ToUpper(b.given["inter.broker.listener.name"]) {
			listeners = listeners[1:]
		}
	}
	chosen := namedEndpoint{name: "PLAINTEXT", Endpoint: Endpoint{Host: b.text("host.name", "127.0.0.1")}}
	port, err := wholeNumber(b.text("port", "9092"), 0, 1<<16-1)
	if chosen.Port = uint16(port); err != nil {
		return b.mistake("port", err)
	}
	if len(listeners) > 0 {
		chosen = listeners[0]
	}
	if len(listeners) > 0 || b.given["port"]+b.given["host.name"] != "" {
		b.Listen = chosen.String()
	}
	advertised, err := b.listeners("advertised.listeners")
	if err != nil {
		return err
	}
	advertised = slices.DeleteFunc(advertised, func(l namedEndpoint) bool { return b.forControllers(l) || len(listeners) > 0 && l.name != chosen.name })
	if len(advertised) > 0 {
		if b.Advertised = advertised[0].Endpoint; b.Advertised.Port == 0 || b.Advertised.Host != "" && b.Advertised.Wildcard() {
			return b.mistake("advertised.listeners", errors.New("an address that clients can reach"))
		}
		chosen.name = advertised[0].name
	} else if host := b.given["advertised.host.name"]; host != "" {
		if port, err = wholeNumber(b.text("advertised.port", strconv.Itoa(int(chosen.Port))), 1, 1<<16-1); err != nil {
			return b.mistake("advertised.port", err)
		}
		b.Advertised = Endpoint{host, uint16(port)}
	}
	return b.checkPlain(chosen)
}

// parsePeerAddresses makes the controller listener the peer port. A quorum of one
// is Kafka's way to run alone, which here needs no such port.
func (b *Broker) parsePeerAddresses(listeners []namedEndpoint) error {
	voters, err := ParseVoters(b.given["controller.quorum.voters"])
	if err != nil {
		return b.mistake("controller.quorum.voters", err)
	}
	own := slices.IndexFunc(listeners, b.forControllers)
	if servers := List(b.given["controller.quorum.bootstrap.servers"]); len(voters) == 0 && len(servers) > 0 && (len(servers) > 1 || own < 0) {
		b.NeedsVoters = true
	}
	if _, self := voters[b.NodeID]; len(voters) == 0 || len(voters) == 1 && self {
		return nil
	}
	b.Voters = voters
	if own >= 0 {
		b.PeerListen = listeners[own].String()
		return b.checkPlain(listeners[own])
	}
	return nil
}
