package millrace_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/experiments/target"
)

// registries are brokers of one cluster, with a client for each.
type registries struct {
	*testing.T
	configs []millrace.Config
	brokers []*millrace.Broker
	clients []*sr.Client
}

func (r *registries) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *registries) start(which ...int) {
	var all errgroup.Group
	for _, i := range which {
		all.Go(func() (err error) {
			if r.brokers[i], err = millrace.Start(r.Context(), r.configs[i]); err == nil {
				broker := r.brokers[i]
				r.Cleanup(func() { _ = broker.Close() })
				r.clients[i], err = sr.NewClient(sr.URLs(broker.HTTPAddr()), sr.HTTPClient(&http.Client{Timeout: time.Minute}))
			}
			return err
		})
	}
	r.must(all.Wait())
}

func TestSchemasAreReplicatedAndKept(t *testing.T) {
	t.Parallel()
	const brokers, each = 3, 6
	r := &registries{T: t, brokers: make([]*millrace.Broker, brokers), clients: make([]*sr.Client, brokers)}
	var ports target.Ports
	t.Cleanup(ports.Release)
	voters := map[int]string{}
	for id := 1; id <= brokers; id++ {
		address, err := ports.Reserve()
		r.must(err)
		voters[id] = address
		r.configs = append(r.configs, millrace.Config{DataDir: t.TempDir(), HTTP: target.AnyPort, NodeID: id, PeerListen: address, Voters: voters})
	}
	r.start(0, 1, 2)

	// Together they are large enough for the metadata to be snapshotted.
	text := func(n int) string { return fmt.Sprintf(`{"type":"long","doc":"%d%s"}`, n, strings.Repeat("<", 12<<10)) }
	ids := make([]int, brokers*each)
	check := func(client *sr.Client, n int) error {
		found, err := client.SchemaByID(t.Context(), ids[n])
		if err == nil && found.Schema != text(n) {
			err = fmt.Errorf("id %d is %.30s, and was given to %.30s", ids[n], found.Schema, text(n))
		}
		return err
	}
	var all errgroup.Group
	for n := range ids {
		all.Go(func() (err error) {
			ids[n], err = r.clients[n%brokers].RegisterSchema(t.Context(), "shared", sr.Schema{Schema: text(n)}, -1, -1)
			return errors.Join(err, check(r.clients[(n+1)%brokers], n))
		})
	}
	r.must(all.Wait())

	// One comes back with its data, and one without.
	r.must(r.brokers[0].Close())
	r.start(0)
	r.must(r.brokers[1].Close())
	r.configs[1].DataDir = t.TempDir()
	r.start(1)
	for _, client := range r.clients {
		versions, err := client.SubjectVersions(t.Context(), "shared")
		if r.must(err); len(versions) != len(ids) {
			t.Errorf("the versions are %v", versions)
		}
		id, err := client.RegisterSchema(t.Context(), "other", sr.Schema{Schema: text(0)}, -1, -1)
		if r.must(errors.Join(err, check(client, len(ids)-1))); id != ids[0] {
			t.Errorf("schema %d got the id %d too", ids[0], id)
		}
	}
}
