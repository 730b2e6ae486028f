// Package registry serves the schema registry, with Confluent's REST API. Every
// broker answers from its own copy of the state, once that has caught up, and checks
// the changes that it proposes.
//
// It is internal to Millrace and not offered as API.
package registry

import (
	"context"
	"errors"
	"hash/maphash"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/core/schemas"
)

const (
	// requestTime bounds a request, and outlasts several elections.
	requestTime = 10 * time.Second
	// settledTime is how long a request waits for the cluster before an answer that
	// only a deletion could change is given from this broker's copy.
	settledTime = time.Second
	// maxRequests bounds the requests under way.
	maxRequests = 1024
	// maxParsing bounds those that hold parsed schemas, which are many times their text.
	maxParsing = 2
	// writerLanes bounds the changes that a broker proposes at once.
	writerLanes = 32
)

// Store is a broker's copy of the replicated state.
type Store interface {
	State() schemas.State
	// Sync returns once State shows all that was committed before the call.
	Sync(context.Context) error
	// Apply commits a change at most once, and returns once State shows it, or shows
	// why it was refused.
	Apply(context.Context, schemas.Change) error
	// ClusterID is the id that Kafka's clients are told.
	ClusterID() string
}

// Registry is an http.Handler. Whoever mounts it authenticates the requests.
type Registry struct {
	store   Store
	permits Authorizer
	routes  *http.ServeMux
	syncs   syncer

	requests, bodyBytes atomic.Int64
	parsing             turns
	// lanes keep one broker's changes to a subject from making each other stale.
	lanes [writerLanes]turns
	seed  maphash.Seed
}

// New returns a registry that starts nothing until it is asked.
func New(store Store, permits Authorizer) *Registry {
	r := &Registry{store: store, permits: permits, parsing: make(turns, maxParsing), seed: maphash.MakeSeed()}
	r.syncs.store = store
	for i := range r.lanes {
		r.lanes[i] = make(turns, 1)
	}
	r.routes = r.newRoutes()
	return r
}

// turns is a semaphore.
type turns chan struct{}

func (t turns) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return errTimedOut
	}
}

func (t turns) release() { <-t }

var errTimedOut = schemas.TimedOut.Errorf("The request timed out: the broker is busy, or cannot reach a majority of the voters. A change may still take effect.")

// current returns a state with every change that had been answered, by any broker.
func (r *Registry) current(ctx context.Context) (schemas.State, error) {
	err := r.syncs.join().await(ctx)
	return r.store.State(), err
}

// settled is for answers that only a deletion can change. While the cluster has no
// controller it gives those that this broker knows, so that clients carry on.
func settled[Answer any](ctx context.Context, r *Registry, find func(schemas.State) (Answer, error)) (Answer, error) {
	round := r.syncs.join()
	brief, cancel := context.WithTimeout(ctx, settledTime)
	defer cancel()
	late := round.await(brief)
	answer, err := find(r.store.State())
	if late == nil || err == nil {
		return answer, err
	}
	state, err := r.current(ctx)
	if err != nil {
		return answer, err
	}
	return find(state)
}

// decision looks at the state and returns an answer, with the change that has to be
// made first, if any. Subject and Basis are filled in for it.
type decision[Answer any] func(schemas.State) (Answer, *schemas.Change, error)

// commit decides, and decides again if another change came first.
func commit[Answer any](ctx context.Context, r *Registry, subject string, decide decision[Answer]) (answer Answer, err error) {
	if _, err := r.current(ctx); err != nil {
		return answer, err
	}
	lane := r.lanes[maphash.String(r.seed, subject)%writerLanes]
	if err := lane.take(ctx); err != nil {
		return answer, err
	}
	defer lane.release()
	for {
		state := r.store.State()
		answer, change, err := decide(state)
		if err != nil || change == nil {
			return answer, err
		}
		change.Subject, change.Basis = subject, state.Basis(subject)
		// Only a trial here gives the refusal's own code.
		if _, err := state.After(*change); err != nil {
			return answer, err
		}
		switch err := r.store.Apply(ctx, *change); {
		case err == nil:
			return answer, nil
		case ctx.Err() != nil, errors.Is(err, context.Canceled):
			return answer, errTimedOut
		case r.store.State().Revision == state.Revision:
			return answer, schemas.StoreFailed.Errorf("The cluster refused the change: %v", err)
		}
	}
}
