package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/bench/clientprops"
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
		err = cmp.Or(clientprops.MostTelling(failures), errors.New("no address was given"))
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
	if err != nil && ctx.Err() != nil {
		return cluster, fmt.Errorf("no answer in %v", connectTimeout)
	}
	return cluster, r.client.Diagnose(ctx, seed, err)
}
