package millrace

import (
	"context"
	"net/http"

	"github.com/millrace/millrace/core/cluster"
	"github.com/millrace/millrace/core/metadata"
	"github.com/millrace/millrace/core/schemas"
	"github.com/millrace/millrace/core/schemas/registry"
)

// schemaRegistry serves every path that nothing else does, to requests that have been authenticated.
func (b *Broker) schemaRegistry() http.Handler {
	return registry.New(schemaStore{b.life, b.cluster}, b.permits)
}

// schemaStore implements registry.Store with the cluster's metadata.
type schemaStore struct {
	life    context.Context
	cluster *cluster.Cluster
}

func (s schemaStore) State() schemas.State { return s.cluster.Image().Schemas }
func (s schemaStore) ClusterID() string    { return s.cluster.Image().Cluster.String() }

func (s schemaStore) Sync(ctx context.Context) error {
	return s.propose(ctx, metadata.Command{Sync: true})
}

func (s schemaStore) Apply(ctx context.Context, change schemas.Change) error {
	return s.propose(ctx, metadata.Command{Schemas: &change})
}

// propose gives up when the broker stops.
func (s schemaStore) propose(ctx context.Context, command metadata.Command) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	_, err := s.cluster.Propose(ctx, command)
	return err
}
