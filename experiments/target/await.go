package target

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/schedule"
)

const (
	pollInterval = 25 * time.Millisecond
	// settleTimeout bounds each step of a cluster's recovery from a run.
	settleTimeout = 2 * time.Minute
)

// withClient lends a client that leaves retries to its user. encryption may be nil.
func withClient(ctx context.Context, addresses []string, encryption *tls.Config, use func(*kgo.Client) error) error {
	options := []kgo.Opt{kgo.SeedBrokers(addresses...), kgo.RequestRetries(0), kgo.MetadataMinAge(pollInterval)}
	if encryption != nil {
		options = append(options, kgo.DialTLSConfig(encryption))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return err
	}
	// Only closing it interrupts the greeting of a broker that accepts and stays silent.
	stop := context.AfterFunc(ctx, client.Close)
	defer func() {
		if stop() {
			client.Close()
		}
	}()
	return use(client)
}

// withClientOf is withClient for all of a target's brokers.
func withClientOf(ctx context.Context, running Running, use func(*kgo.Client) error) error {
	encryption, err := tlsOf(running)
	if err != nil {
		return err
	}
	return withClient(ctx, running.Bootstrap(), encryption, use)
}

// AwaitBrokers returns once each of a target's brokers answers, and names all of them.
func AwaitBrokers(ctx context.Context, running Running) error {
	addresses := running.Bootstrap()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // nil would ask for all.
	return withClientOf(ctx, running, func(client *kgo.Client) error {
		return schedule.Poll(ctx, pollInterval, settleTimeout, func(ctx context.Context) error {
			for i, broker := range client.SeedBrokers() {
				response, err := request.RequestWith(ctx, broker)
				if err != nil {
					return fmt.Errorf("broker %d does not answer: %w", i+1, err)
				}
				if len(response.Brokers) != len(addresses) {
					return fmt.Errorf("broker %d knows %d of %d brokers", i+1, len(response.Brokers), len(addresses))
				}
			}
			return nil
		})
	})
}

// internalPrefix begins the name of every topic that a broker makes for itself.
const internalPrefix = "__"

// deleteTopics deletes all but the internal ones, so it is only for a cluster that was started here.
func deleteTopics(ctx context.Context, running Running) error {
	return withClientOf(ctx, running, func(client *kgo.Client) error {
		return schedule.Poll(ctx, pollInterval, settleTimeout, func(ctx context.Context) error {
			response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
			if err != nil {
				return fmt.Errorf("list the topics: %w", err)
			}
			var names []string
			for _, topic := range response.Topics {
				if topic.Topic != nil && !strings.HasPrefix(*topic.Topic, internalPrefix) {
					names = append(names, *topic.Topic)
				}
			}
			if len(names) == 0 {
				return nil
			}
			// Whatever each topic's answer, the next listing tells whether it has gone.
			_, err = kadm.NewClient(client).DeleteTopics(ctx, names...)
			return cmp.Or(err, fmt.Errorf("topic %s is still listed", names[0]))
		})
	})
}
