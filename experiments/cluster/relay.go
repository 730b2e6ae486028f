package main

import "github.com/millrace/millrace/experiments/target/relay"

// cutter cuts a broker of a lab off from the others. Clients still reach it.
type cutter struct {
	lab   *lab
	relay *relay.Relay
}

// relayPeers must be called before the brokers start. Each then announces its
// address among the voters, which is the relay's, and listens on another.
func (l *lab) relayPeers() cutter {
	config := relay.Config{Protocol: relay.Millrace}
	for id, launch := range l.launches {
		address, err := l.ports.Reserve()
		must(l.t, err)
		launch.Voters[id] = address
		config.Routes = append(config.Routes, relay.Route{Broker: int32(id), Listen: address, To: launch.PeerListen})
	}
	started, err := relay.Start(config)
	must(l.t, err)
	l.t.Cleanup(started.Close)
	return cutter{l, started}
}

func (c cutter) isolate(id int) {
	c.lab.absent[id] = true
	must(c.lab.t, c.relay.Set(relay.State{Isolated: []int32{int32(id)}}))
}

func (c cutter) heal(id int) {
	delete(c.lab.absent, id)
	must(c.lab.t, c.relay.Set(relay.State{}))
}
