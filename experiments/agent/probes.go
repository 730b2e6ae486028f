package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/bench/probe"
	"github.com/millrace/millrace/experiments/target"
)

// The calls that measure ceilings.
var (
	// MeasureHost measures the agent's machine, and the disk of its data folder.
	MeasureHost = newCall[HostProbe, ceilings.Host]("/probe/host")
	// OpenLink makes the agent answer link probes, until CloseLink.
	OpenLink  = newCall[None, LinkEnd]("/probe/link/open")
	CloseLink = newCall[None, None]("/probe/link/close")
	// MeasureLink measures the path from this agent to one that has opened a link.
	MeasureLink = newCall[LinkProbe, ceilings.Path]("/probe/link")
)

// HostProbe says how to measure a machine.
type HostProbe struct {
	Quick bool `json:"quick"`
	Disk  bool `json:"disk"`
}

// LinkEnd is where an agent answers link probes. The key is made for the occasion.
type LinkEnd struct {
	Address netip.AddrPort `json:"address"`
	Key     string         `json:"key"`
}

// LinkProbe says how to measure a link.
type LinkProbe struct {
	To    LinkEnd `json:"to"`
	Quick bool    `json:"quick"`
}

func (s *session) measureHost(ctx context.Context, asked HostProbe) (ceilings.Host, error) {
	options := probe.Options{Quick: asked.Quick}
	if asked.Disk {
		options.Dir = s.Local.Parent
	}
	measured, err := probe.Measure(ctx, options)
	if err != nil {
		return ceilings.Host{}, err
	}
	return measured.Hosts[0], nil
}

func (s *session) openLink(context.Context, None) (LinkEnd, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopLink != nil {
		return LinkEnd{}, errors.New("a link probe is already open")
	}
	var ports target.Ports // The brokers' range, so that a firewall needs one rule.
	defer ports.Release()
	address, err := ports.ReserveOn(s.address.String())
	if err != nil {
		return LinkEnd{}, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return LinkEnd{}, fmt.Errorf("listen for link probes: %w", err)
	}
	end := LinkEnd{netip.MustParseAddrPort(address), rand.Text()}
	ctx, cancel := context.WithCancel(s.ctx)
	served := make(chan error, 1)
	go func() { served <- probe.ServeLink(ctx, listener, end.Key) }()
	s.stopLink = func() error {
		cancel()
		return <-served
	}
	return end, nil
}

func (s *session) closeLink(context.Context, None) (None, error) {
	s.mu.Lock()
	stop := s.stopLink
	s.stopLink = nil
	s.mu.Unlock()
	if stop == nil {
		return None{}, nil
	}
	return None{}, stop()
}

func (s *session) measureLink(ctx context.Context, asked LinkProbe) (ceilings.Path, error) {
	return probe.MeasureLink(ctx, asked.To.Address.String(), asked.To.Key, asked.Quick)
}
