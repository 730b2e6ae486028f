package millrace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/ident"
)

// Probes need no user, so their answers name no topic, path or address.

var errStarting = errors.New("the broker is starting")

func answerProbe(w http.ResponseWriter, trouble error) {
	if trouble != nil {
		http.Error(w, trouble.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// serveHealth fails only where a restart can help: so not during a long start, and
// not for the state of the disk or of other brokers. It takes the locks that every
// client needs, so a broker that is stuck on one does not answer.
func (b *Broker) serveHealth(w http.ResponseWriter, _ *http.Request) {
	var trouble error
	if cause := context.Cause(b.life); cause != nil && !errors.Is(cause, errClosed) {
		trouble = errors.New("the broker has failed, and is stopping")
	} else if b.routes.Load() != nil {
		if b.cluster.Leaders.Serving(b.cluster.Self()); b.cluster.Quorum().Err != nil {
			trouble = errors.New("the broker's copy of the metadata has failed")
		}
	}
	answerProbe(w, trouble)
}

func (b *Broker) serveReadiness(w http.ResponseWriter, r *http.Request) {
	trouble := b.unready()
	if trouble == nil && r.URL.Query().Has("synced") {
		trouble = b.unsynced()
	}
	answerProbe(w, trouble)
}

// unready says why a new client should go to another broker.
func (b *Broker) unready() error {
	switch {
	case b.routes.Load() == nil:
		return errStarting
	case b.shared.OutOfSpace():
		return errors.New("the disk is full")
	case !b.cluster.Leaders.Serving(b.cluster.Self()):
		return errors.New("the broker is stopping")
	case b.cluster.Controller() == ident.NoBroker:
		return errors.New("the broker knows no controller")
	case disk.DescriptorsScarce():
		return errors.New("the broker is short of descriptors")
	}
	for _, r := range b.replicas.All() {
		if r.Partition == nil {
			continue
		}
		if since := r.Partition.FlushingSince(); !since.IsZero() && time.Since(since) > b.settings.FlushTimeout {
			return errors.New("a flush has taken more than log.flush.timeout.ms")
		}
	}
	return nil
}

// unsynced says why the next broker of a rolling restart should not stop yet.
func (b *Broker) unsynced() error {
	behind, all := 0, b.replicas.All()
	for _, r := range all {
		if lead := b.cluster.Leaders.Of(r.Assignment().Group); lead.Leader == ident.NoBroker || !slices.Contains(lead.InSync, b.cluster.Self()) {
			behind++
		}
	}
	if behind > 0 {
		return fmt.Errorf("%d of the broker's %d replicas are not in sync", behind, len(all))
	}
	return nil
}
