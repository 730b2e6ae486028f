package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// seedGrace is how much longer than the first the other seeds may take to answer.
const seedGrace = 250 * time.Millisecond

// trySeeds asks every bootstrap address alone for the cluster's brokers, and
// returns those that answered. franz-go gives up, or stalls, on a seed that
// hangs up or stays silent, even if the next one works.
func (r *run) trySeeds(ctx context.Context) (answering []string, cluster kadm.Metadata, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	answers, failures := make([]kadm.Metadata, len(r.Bootstrap)), make([]error, len(r.Bootstrap))
	var asking sync.WaitGroup
	for index, seed := range r.Bootstrap {
		asking.Go(func() {
			if answers[index], failures[index] = r.trySeed(ctx, seed); failures[index] == nil {
				time.AfterFunc(seedGrace, cancel)
			}
		})
	}
	asking.Wait()
	for index, seed := range r.Bootstrap {
		if failures[index] == nil {
			answering, cluster = append(answering, seed), answers[index]
		}
	}
	if len(answering) == 0 {
		err = cmp.Or(cmp.Or(failures...), errors.New("no address was given"))
	}
	return answering, cluster, err
}

func (r *run) trySeed(ctx context.Context, seed string) (cluster kadm.Metadata, err error) {
	client, err := kgo.NewClient(append(r.client.CommonOptions(), kgo.SeedBrokers(seed))...)
	if err != nil {
		return cluster, err
	}
	closeClient := sync.OnceFunc(client.Close)
	defer closeClient()
	// Ping alone would wait out request.timeout.ms on a server that accepts and stays silent.
	context.AfterFunc(ctx, closeClient)
	if err = client.Ping(ctx); err == nil {
		cluster, err = kadm.NewClient(client).BrokerMetadata(ctx)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		err = fmt.Errorf("no answer in %v", connectTimeout)
	case errors.Is(err, io.EOF):
		err = fmt.Errorf("%w: the server hung up, so check security.protocol and the login", err)
	}
	return cluster, err
}
