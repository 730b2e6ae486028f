package machine

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/faults/network"
	"github.com/millrace/millrace/multiraft/peer"
)

const dataDir = "/data"

// Boot describes a broker.
type Boot struct {
	Pass     network.Pass
	Voters   map[int]string
	Settings map[string]string
	// FlushTime is the most that a sound flush takes.
	FlushTime time.Duration
	// Began is the time from which the log counts.
	Began    time.Time
	LogLevel slog.Level
}

// Phase is where a broker is in its life.
type Phase string

// The phases, in order.
const (
	Starting Phase = "starting"
	Serving  Phase = "serving"
	Stopped  Phase = "stopped"
)

// Status is a broker's phase, and the error that it stopped with.
type Status struct {
	Phase Phase
	Error string
}

// Crash says what a crash leaves on the disk.
type Crash struct {
	Leaves Remains
	// Seed picks what survives of unflushed data.
	Seed uint64
}

// Remains is how much of a disk survives.
type Remains int

// A kill leaves everything, a power loss what was flushed and perhaps some of
// the rest, and a wipe nothing.
const (
	Everything Remains = iota
	FlushedAndSome
	FlushedOnly
	Nothing
)

// host is the inside of a machine. Its exported methods serve Machine's.
type host struct {
	mu     sync.Mutex
	disk   *simdisk.Disk
	broker *life
}

// life is one broker, from its start to its end.
type life struct {
	flusher flusher
	status  atomic.Pointer[Status]
	stop    context.CancelFunc
	stopped chan struct{}
}

func newHost() *host { return &host{disk: simdisk.New()} }

func (h *host) current() (*simdisk.Disk, *life) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.disk, h.broker
}

func (h *host) Boot(boot Boot, listeners *network.Listeners) (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for {
		if *listeners, err = freePorts(); err != nil {
			return err
		}
		ctx, stop := context.WithCancel(context.Background())
		l := &life{stop: stop, stopped: make(chan struct{})}
		l.status.Store(&Status{Phase: Starting})
		// Start returns only once the cluster is up, which needs the ports to be
		// known. A broker binds them before it touches its disk.
		bound, failure := make(chan struct{}), make(chan error, 1)
		touched := sync.OnceFunc(func() { close(bound) })
		h.disk.SetHook(func(op simdisk.Op) error {
			touched()
			return l.flusher.hook(op, boot.FlushTime)
		})
		config := millrace.Config{
			NodeID: int(boot.Pass.Broker), DataDir: dataDir, Listen: listeners.Client, PeerListen: listeners.Peer,
			Voters: boot.Voters, Settings: boot.Settings, Logger: newLogger(boot, h.disk),
		}
		ctx = peer.WithDialer(disk.WithFS(ctx, h.disk), boot.Pass.Dial)
		go func() { failure <- l.run(ctx, config) }()
		select {
		case <-bound:
		case err := <-failure:
			if errors.Is(err, syscall.EADDRINUSE) {
				continue
			}
		}
		h.broker = l
		return nil
	}
}

func (l *life) run(ctx context.Context, config millrace.Config) error {
	defer close(l.stopped)
	broker, err := millrace.Start(ctx, config)
	if err == nil {
		config.Logger.Info("the broker takes requests")
		l.status.Store(&Status{Phase: Serving})
		select {
		case <-ctx.Done():
		case <-broker.Done():
		}
		err = broker.Close()
	}
	config.Logger.Info("the broker has stopped", "error", err)
	status := Status{Phase: Stopped}
	if err != nil && !errors.Is(err, context.Canceled) {
		status.Error = err.Error()
	}
	l.status.Store(&status)
	return err
}

// freePorts returns ports that another process may yet take first.
func freePorts() (listeners network.Listeners, err error) {
	for _, address := range []*string{&listeners.Client, &listeners.Peer} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return listeners, err
		}
		defer listener.Close() //nolint:errcheck // It was never used.
		*address = listener.Addr().String()
	}
	return listeners, nil
}

func (h *host) Status(_ None, status *Status) error {
	_, l := h.current()
	*status = *l.status.Load()
	return nil
}

func (*host) LogStacks(None, *None) error { return pprof.Lookup("goroutine").WriteTo(os.Stderr, 1) }

func (h *host) Shutdown(_ None, status *Status) error {
	_, l := h.current()
	l.stop()
	<-l.stopped
	*status = *l.status.Load()
	return nil
}

// Crash lets the old broker close in the background, on a disk that no longer counts.
func (h *host) Crash(crash Crash, _ *None) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch old := h.disk; crash.Leaves {
	case Everything:
		h.disk = old.Kill()
	case FlushedAndSome:
		h.disk = old.PowerLoss(rand.New(rand.NewPCG(crash.Seed, 0)))
	case FlushedOnly:
		h.disk = old.PowerLoss(nil)
	case Nothing:
		old.PowerLoss(nil)
		h.disk = simdisk.New()
	}
	h.broker.flusher.set(Flushes{})
	h.broker.stop()
	return nil
}

// livingLog drops what a broker says after its crash.
type livingLog struct{ disk *simdisk.Disk }

func (l livingLog) Write(line []byte) (int, error) {
	if l.disk.Detached() {
		return len(line), nil
	}
	return os.Stderr.Write(line)
}

func newLogger(boot Boot, files *simdisk.Disk) *slog.Logger {
	return slog.New(slog.NewTextHandler(livingLog{files}, &slog.HandlerOptions{
		Level: boot.LogLevel,
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			if attr.Key == slog.TimeKey && attr.Value.Kind() == slog.KindTime {
				return slog.Duration("at", attr.Value.Time().Sub(boot.Began).Round(time.Millisecond))
			}
			return attr
		},
	}))
}
