package hosts

import (
	"context"
	"fmt"
	"strings"

	"github.com/millrace/millrace/bench/ceilings"
	"github.com/millrace/millrace/experiments/agent"
)

// Ceilings measures every host, and both directions of every link that a run
// can use. It measures one thing at a time, since hosts may share a disk, cores
// or an uplink. No target should be open meanwhile. say hears of each step as it begins.
func (f *Fleet) Ceilings(ctx context.Context, quick bool, say func(step string)) (*ceilings.Ceilings, error) {
	all := &ceilings.Ceilings{SchemaVersion: ceilings.SchemaVersion, Quick: quick}
	for i, h := range f.hosts {
		say(fmt.Sprintf("host %s (%d of %d)", h.Name, i+1, len(f.hosts)))
		measured, err := agent.MeasureHost.Do(ctx, h.Client, agent.HostProbe{Quick: quick, Disk: h.broker > 0})
		if err != nil {
			return nil, fmt.Errorf("measure the ceilings: %w", err)
		}
		measured.Name = h.Name
		if others := f.sharing(h); others != nil {
			measured.Notes = append(measured.Notes, "It is the same machine as "+strings.Join(others, ", ")+", so its ceilings are shared.")
		}
		all.Hosts = append(all.Hosts, measured)
	}
	for i, to := range f.hosts {
		say(fmt.Sprintf("the links to %s (%d of %d)", to.Name, i+1, len(f.hosts)))
		links, err := f.linksTo(ctx, to, quick)
		if err != nil {
			return nil, err
		}
		all.Links = append(all.Links, links...)
	}
	return all, nil
}

func (f *Fleet) linksTo(ctx context.Context, to host, quick bool) (links []ceilings.Link, err error) {
	end, err := agent.OpenLink.Do(ctx, to.Client, agent.None{})
	if err != nil {
		return nil, fmt.Errorf("measure the links: %w", err)
	}
	defer func() {
		if _, closeErr := agent.CloseLink.Do(context.WithoutCancel(ctx), to.Client, agent.None{}); err == nil {
			err = closeErr
		}
	}()
	for _, from := range f.hosts {
		if from == to || from.broker == 0 && to.broker == 0 {
			continue // Clients do not talk to each other.
		}
		path, err := agent.MeasureLink.Do(ctx, from.Client, agent.LinkProbe{To: end, Quick: quick})
		if err != nil {
			return nil, fmt.Errorf("measure the link from %s to %s, at %s: %w", from.Name, to.Name, end.Address, err)
		}
		links = append(links, ceilings.Link{From: from.Name, To: to.Name, Path: path})
	}
	return links, nil
}
