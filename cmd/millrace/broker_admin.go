package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/bench/clientprops"
)

const (
	// readTimeout is how long one broker has to describe the cluster, and
	// writeTimeout to change it, before the next is tried.
	readTimeout  = 3 * time.Second
	writeTimeout = 7 * time.Second
	// adminPatience is how long a command that has reached the cluster bears
	// with an obstacle. It outlasts several elections.
	adminPatience = 20 * time.Second
	pollInterval  = 200 * time.Millisecond
)

// adminClient talks to one broker for as long as that answers. Any broker takes
// admin requests, and one broker's answers agree with each other, where those
// of two may be of different moments.
type adminClient struct {
	// addresses are tried in turn. client, if not nil, is connected to the first.
	addresses []string
	client    *kgo.Client
	options   []kgo.Opt // how to connect and log in
}

// connectAdmin returns a client, which the caller must close, and its first view.
func connectAdmin(ctx context.Context, flags clientFlags) (a *adminClient, view *clusterView, err error) {
	a, err = dialAdmin(ctx, flags.bootstrap, flags.config, func(a *adminClient) adminCall { return a.viewInto(&view) })
	return a, view, err
}

// dialAdmin tries a first call on each address once, so that a wrong one fails at once.
func dialAdmin(ctx context.Context, bootstrap []string, config clientprops.Config, first func(*adminClient) adminCall) (*adminClient, error) {
	a := &adminClient{addresses: slices.Clone(bootstrap), options: config.ConnectionOptions()}
	var failures []error
	for range bootstrap {
		address := a.addresses[0]
		err := a.try(ctx, readTimeout, first(a))
		if err == nil {
			return a, nil
		}
		if errors.Is(err, kerr.ClusterAuthorizationFailed) {
			a.close()
			return nil, err
		}
		if !errors.Is(err, errNoAnswer) {
			err = config.Diagnose(ctx, address, err)
		}
		failures = append(failures, err)
	}
	return nil, fmt.Errorf("cannot reach a cluster at %s: %w", strings.Join(bootstrap, ","), clientprops.MostTelling(failures))
}

var errNoAnswer = errors.New("no answer")

func (a *adminClient) close() {
	if a.client != nil {
		a.client.Close()
		a.client = nil
	}
}

// avoid makes an address the last to be tried.
func (a *adminClient) avoid(address string) {
	if i := slices.Index(a.addresses, address); i >= 0 {
		a.close()
		a.addresses = append(slices.Delete(a.addresses, i, i+1), address)
	}
}

// adminCall is some requests to one broker. It must be safe to repeat.
type adminCall func(context.Context, kmsg.Requestor) error

func (a *adminClient) try(ctx context.Context, timeout time.Duration, call adminCall) (err error) {
	if a.client == nil {
		options := append([]kgo.Opt{kgo.SeedBrokers(a.addresses[0]), kgo.ClientID("millrace-admin")}, a.options...)
		if a.client, err = kgo.NewClient(options...); err != nil {
			return err
		}
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err = call(limited, a.client.SeedBrokers()[0]); err == nil {
		return nil
	}
	if limited.Err() != nil {
		err = fmt.Errorf("%w in %v", errNoAnswer, timeout)
	}
	a.avoid(a.addresses[0])
	return err
}

// insist repeats a call until it succeeds, is refused for good, or adminPatience runs out.
func (a *adminClient) insist(ctx context.Context, timeout time.Duration, call adminCall) error {
	for began := time.Now(); ; {
		err := a.try(ctx, timeout, call)
		if code, refused := errors.AsType[*kerr.Error](err); err == nil || refused && !code.Retriable {
			return err
		}
		if time.Since(began) > adminPatience {
			return fmt.Errorf("%w; is a majority of the voters running?", err)
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

func (a *adminClient) view(ctx context.Context) (view *clusterView, err error) {
	err = a.insist(ctx, readTimeout, a.viewInto(&view))
	return view, err
}

// viewInto also learns the brokers' addresses, to turn to if this one stops.
func (a *adminClient) viewInto(view **clusterView) adminCall {
	return func(ctx context.Context, broker kmsg.Requestor) (err error) {
		if *view, err = readView(ctx, broker); err != nil {
			return err
		}
		for _, other := range (*view).Brokers {
			if other.Up && !slices.Contains(a.addresses, other.Address) {
				a.addresses = append(a.addresses, other.Address)
			}
		}
		return nil
	}
}

func pause(ctx context.Context) error {
	select {
	case <-time.After(pollInterval):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// refusalError is a Kafka error in the broker's own words.
type refusalError struct {
	code    error
	message string
}

func (e refusalError) Error() string { return e.message }
func (e refusalError) Unwrap() error { return e.code }

// refusalOf returns nil for the code of no error.
func refusalOf(code int16, message *string) error {
	err := kerr.ErrorForCode(code)
	if err == nil || message == nil || *message == "" {
		return err
	}
	return refusalError{err, *message}
}
