package settings

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// placeNames are the settings that together say where a broker listens and keeps its data.
var placeNames = []string{
	"advertised.host.name", "advertised.listeners", "advertised.port", "broker.id", "controller.listener.names", "controller.quorum.bootstrap.servers",
	"controller.quorum.voters", "host.name", "http.listener.name", "inter.broker.listener.name", protocolMap, "listeners", "log.dir", "log.dirs", "node.id",
	"port", "process.roles", "security.inter.broker.protocol",
}

// Place is what a Kafka server.properties says of things that are also flags.
// Each is empty, or -1, if it says nothing.
type Place struct {
	NodeID                      int
	DataDir, Listen, PeerListen string
	Voters                      map[int]string
	// Listeners are those for clients. There is always one, and Listen is the address of the first.
	Listeners []Listener

	peerName string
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

func (b *Broker) mistake(name string, want error) error { return mistake(name, b.given[name], want) }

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
	if protocol := b.given["security.inter.broker.protocol"]; protocol != "" && !IsProtocol(protocol) {
		return b.mistake("security.inter.broker.protocol", errors.New("PLAINTEXT or SSL"))
	}
	first, others, _ := strings.Cut(cmp.Or(b.given["log.dirs"], b.given["log.dir"]), ",")
	if b.DataDir = strings.TrimSpace(first); strings.TrimSpace(others) != "" {
		b.Ignored = append(b.Ignored, "log.dirs after the first")
	}
	listeners, err := b.listeners("listeners")
	if err != nil {
		return err
	}
	return errors.Join(b.parseClientListeners(listeners), b.parsePeerAddresses(listeners))
}

// parsePeerAddresses makes the controller listener the peer port. A quorum of one
// is Kafka's way to run alone, which here needs no such port.
func (b *Broker) parsePeerAddresses(listeners []Listener) error {
	voters, err := ParseVoters(b.given["controller.quorum.voters"])
	if err != nil {
		return b.mistake("controller.quorum.voters", err)
	}
	own := slices.IndexFunc(listeners, b.forControllers)
	if b.peerName = append(b.controllerNames(), "CONTROLLER")[0]; own >= 0 {
		b.peerName = listeners[own].Name
	}
	if servers := List(b.given["controller.quorum.bootstrap.servers"]); len(voters) == 0 && len(servers) > 0 && (len(servers) > 1 || own < 0) {
		b.NeedsVoters = true
	}
	if _, self := voters[b.NodeID]; len(voters) == 0 || len(voters) == 1 && self {
		return nil
	}
	if b.Voters = voters; own >= 0 {
		b.PeerListen = listeners[own].Address.String()
	}
	return nil
}
