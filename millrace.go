// Package millrace starts a Kafka-compatible broker inside a Go program or test.
// It is the same broker that "millrace serve" runs.
//
// This package is Millrace's only Go API. Any Kafka client talks to the broker
// at Addr.
package millrace

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/millrace/millrace/core/access"
	"github.com/millrace/millrace/core/api"
	"github.com/millrace/millrace/core/cluster"
	"github.com/millrace/millrace/core/datadir"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/journal"
	"github.com/millrace/millrace/core/partition"
	"github.com/millrace/millrace/core/replicas"
	"github.com/millrace/millrace/core/segmentlog"
	"github.com/millrace/millrace/core/settings"
	"github.com/millrace/millrace/multiraft"
	"github.com/millrace/millrace/multiraft/peer"
	"github.com/millrace/millrace/multiraft/store"
	"github.com/millrace/millrace/netio"
)

const (
	// handOverTime bounds the passing of leaderships when a broker stops.
	handOverTime = 5 * time.Second
	// redirectTime then lets busy clients be told the new leaders. One that only
	// finds its connection closed may not ask for seconds.
	redirectTime = 200 * time.Millisecond
)

// Broker is a running broker. Its methods may be called from any goroutine.
type Broker struct {
	logger   *slog.Logger
	settings *settings.Broker

	// The layers, in the order in which they start. Those that did not are nil.
	ports
	dir      *datadir.Dir
	store    *store.Store
	network  *peer.Network
	host     *multiraft.Host
	cluster  *cluster.Cluster
	journal  *journal.FS
	shared   *partition.Shared
	replicas *replicas.Manager
	guard    *access.Guard
	server   *netio.Server
	operations

	// life ends, with its cause, when the broker has to stop by itself.
	life       context.Context
	end        context.CancelCauseFunc
	background sync.WaitGroup

	closeOnce sync.Once
	done      chan struct{}
	err       error
}

var errClosed = errors.New("the broker was closed")

// Start starts a broker, and returns once it takes requests. A broker in a
// cluster first waits for a majority of the voters. The context bounds only the
// start: the broker runs until Close.
func Start(ctx context.Context, config Config) (*Broker, error) {
	b := &Broker{logger: config.Logger, done: make(chan struct{})}
	if b.logger == nil {
		b.logger = slog.New(slog.DiscardHandler)
	}
	b.life, b.end = context.WithCancelCause(context.Background())
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(b.life, func() { cancel(context.Cause(b.life)) })()
	if err := b.start(ctx, config); err != nil {
		if b.life.Err() != nil {
			err = context.Cause(b.life)
		}
		_ = b.Close()
		return nil, err
	}
	context.AfterFunc(b.life, func() { _ = b.Close() })
	return b, nil
}

func (b *Broker) start(ctx context.Context, config Config) (err error) {
	if b.settings, err = config.complete(); err != nil {
		return err
	}
	if len(b.settings.Ignored) > 0 {
		b.logger.Info("ignoring Kafka settings that have no meaning here", "settings", strings.Join(b.settings.Ignored, ", "))
	}
	limits, err := clientLimits(ctx, b.settings)
	if err != nil {
		return err
	}
	if err := b.listen(config); err != nil {
		return err
	}
	b.startHTTP()
	files := disk.FromContext(ctx)
	if b.dir, err = datadir.Open(files, config.DataDir); err != nil {
		return err
	}
	files = b.guardFiles(files)
	if b.store, err = store.Open(files, b.dir.RaftPath(), !b.dir.New, b.logger); err != nil {
		return fmt.Errorf("data folder %s cannot be opened: %w", config.DataDir, err)
	}
	b.background.Go(b.watchStore)
	if b.journal, err = journal.Open(files, b.dir.Path, segmentlog.Suffix, b.settings.JournalMinFlushes, b.logger); err != nil {
		return fmt.Errorf("data folder %s cannot be opened: %w", config.DataDir, err)
	}
	if err := b.join(ctx, config); err != nil {
		return err
	}
	b.shared = partition.NewShared(b.journal, b.settings.ProducerExpiry, b.settings.ConsumedCacheBytes)
	b.shared.Reserve, b.shared.MaxProducers = b.reserve, b.settings.MaxProducerIDs
	b.replicas, err = replicas.Start(replicas.Config{
		DataDir: b.dir.Path, Settings: b.settings, Shared: b.shared, Cluster: b.cluster, Host: b.host, Logger: b.logger,
	})
	if err != nil {
		return err
	}
	if err := b.cluster.Register(ctx); err != nil {
		return err
	}
	if err := b.startAccess(ctx); err != nil {
		return err
	}
	if err := b.replicas.AwaitStart(ctx); err != nil {
		return err
	}
	handler := &api.Handler{Settings: b.settings, Cluster: b.cluster, Replicas: b.replicas, Guard: b.guard}
	b.refusals = &handler.Refusals
	var meter netio.Meter // It reads the clock twice for each request, so it runs only if somebody can ask.
	if b.web != nil {
		meter = &b.requests
	}
	if b.server, err = netio.Serve(b.clients, handler, limits, meter, b.logger); err != nil {
		return err
	}
	b.cluster.Leaders.SetServing(true)
	b.reserve.WaitUntil(b.life)
	b.serveHTTP(config)
	return nil
}

func (b *Broker) watchStore() {
	select {
	case <-b.store.Failed():
		b.end(b.store.Err())
	case <-b.life.Done():
	}
}

// HTTPAddr is the HOST:PORT of the HTTP server, or empty if there is none.
func (b *Broker) HTTPAddr() string {
	if b.web == nil {
		return ""
	}
	return b.web.Addr().String()
}

// Done is closed once the broker has stopped: after Close, when its data folder
// can no longer be written, or when it is removed from its cluster.
func (b *Broker) Done() <-chan struct{} { return b.done }

// Err is nil until Done is closed, and then what Close returns.
func (b *Broker) Err() error {
	select {
	case <-b.done:
		return b.err
	default:
		return nil
	}
}

// Close hands the broker's leaderships to others, answers the requests that it
// has taken, flushes, and releases the ports and the data folder. It returns
// the failure that stopped the broker, if one did. It may be called again.
func (b *Broker) Close() error {
	b.closeOnce.Do(func() {
		b.err = b.stop()
		close(b.done)
	})
	return b.err
}

func (b *Broker) stop() error {
	var errs []error
	if b.server != nil {
		ctx, cancel := context.WithTimeout(b.life, handOverTime)
		if b.replicas.HandOver(ctx) {
			time.Sleep(redirectTime)
		}
		cancel()
		b.server.Drain()
	}
	errs = append(errs, b.stopHTTP())
	b.end(errClosed)
	b.background.Wait()
	if b.replicas != nil {
		errs = append(errs, b.replicas.Close())
	}
	if b.host != nil {
		b.host.Close()
	}
	if b.journal != nil {
		errs = append(errs, b.journal.Close())
	}
	if b.server != nil {
		errs = append(errs, b.server.Close())
	}
	if b.network != nil {
		b.network.Close()
	}
	if b.store != nil {
		errs = append(errs, b.store.Close())
	}
	b.reserve.Close()
	if b.dir != nil {
		errs = append(errs, b.dir.Close())
	}
	b.closePorts()
	if cause := context.Cause(b.life); errors.Is(cause, cluster.ErrRemoved) {
		b.logger.Info(cause.Error())
	} else if !errors.Is(cause, errClosed) {
		return cause
	}
	return errors.Join(errs...)
}
