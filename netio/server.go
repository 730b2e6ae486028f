// Package netio carries length-prefixed requests between clients and a handler:
// gnet event loops read them into pooled buffers under a byte budget, and
// responses leave in request order, with file ranges by sendfile.
//
// It is internal to Millrace and not offered as API.
package netio

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/panjf2000/gnet/v2"

	"github.com/millrace/millrace/core/wire"
)

const (
	// loopBuffer is what an event loop reads before it knows whose frame that is.
	// So it is also the most of a frame that is copied, per wake-up.
	loopBuffer = 16 << 10
	// sweepInterval is how often idle and stalled connections are looked for.
	sweepInterval = 250 * time.Millisecond
	// drainTime is how long Close waits for responses that are under way.
	drainTime = 2 * time.Second
	// acceptPause follows a failed accept, as when descriptors have run out.
	acceptPause = 100 * time.Millisecond
)

// Limits bounds what clients can take.
type Limits struct {
	// FrameBytes is the largest request, and QueuedBytes the budget for all of them.
	FrameBytes, QueuedBytes int
	Connections             int
	Idle                    time.Duration
}

// Server serves one listener.
//
// It accepts for itself and enrols the sockets with gnet, whose own acceptor
// stops the whole engine when descriptors run out.
type Server struct {
	listener net.Listener
	handler  wire.Handler
	limits   Limits
	logger   *slog.Logger
	loops    *gnet.Client
	budget   *budget
	started  time.Time
	// clock is the time since started, as of the last sweep.
	clock atomic.Int64

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	// open counts the connections that have yet to release everything.
	open sync.WaitGroup

	mu          sync.Mutex
	connections map[*connection]struct{}
	turns       map[gnet.EventLoop]*turn
	complained  time.Time
}

// Serve takes over a TCP listener, and returns once it is being served.
func Serve(listener net.Listener, handler wire.Handler, limits Limits, logger *slog.Logger) (*Server, error) {
	s := &Server{
		listener: listener, handler: handler, limits: limits, logger: logger, started: time.Now(),
		budget: newBudget(limits.QueuedBytes), connections: map[*connection]struct{}{}, turns: map[gnet.EventLoop]*turn{},
	}
	var err error
	s.loops, err = gnet.NewClient(&events{},
		gnet.WithNumEventLoop(max(runtime.NumCPU()/2, 1)), gnet.WithReadBufferCap(loopBuffer), gnet.WithLogger(libraryLogger{logger}))
	if err == nil {
		err = s.loops.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the event loops: %w", err)
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.running.Go(s.accept)
	s.running.Go(s.sweep)
	return s, nil
}

// BufferedBytes is the memory that requests hold now.
func (s *Server) BufferedBytes() int64 { return s.budget.held.Load() }

// Connections is how many clients are connected.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.connections)
}

func (s *Server) accept() {
	for {
		socket, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			s.complain("cannot accept a client", "error", err)
			time.Sleep(acceptPause)
		case s.Connections() >= s.limits.Connections:
			s.complain("refusing a client", "max.connections", s.limits.Connections)
			_ = socket.Close()
		default:
			if err := s.adopt(socket); err != nil {
				s.complain("cannot take a client", "error", err)
			}
		}
	}
}

// complain logs at most one line a second, so that clients cannot flood the log.
func (s *Server) complain(message string, attributes ...any) {
	s.mu.Lock()
	due := time.Since(s.complained) > time.Second
	if due {
		s.complained = time.Now()
	}
	s.mu.Unlock()
	if due {
		s.logger.Warn(message, attributes...)
	}
}

func (s *Server) all() []*connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.connections))
}

func (s *Server) now() time.Duration { return time.Duration(s.clock.Load()) }

func (s *Server) sweep() {
	sweeps := time.NewTicker(sweepInterval)
	defer sweeps.Stop()
	for {
		select {
		case <-sweeps.C:
		case <-s.ctx.Done():
			return
		}
		s.clock.Store(int64(time.Since(s.started)))
		for _, c := range s.all() {
			c.checkProgress()
		}
	}
}

// Drain stops taking requests, ends long polls, and gives the requests that were
// taken a moment to be answered. Then it cuts every connection.
func (s *Server) Drain() {
	_ = s.listener.Close()
	s.cancel()
	s.running.Wait()
	for deadline := time.Now().Add(drainTime); time.Now().Before(deadline) && slices.ContainsFunc(s.all(), (*connection).busy); {
		time.Sleep(time.Millisecond)
	}
	for _, c := range s.all() {
		c.cut(nil)
	}
}

// Close follows Drain, once the handler has ended every exchange that it holds.
func (s *Server) Close() error {
	s.open.Wait()
	return s.loops.Stop()
}

// events is gnet's handler. It runs level-triggered, and only reads.
type events struct{ gnet.BuiltinEventEngine }

func (*events) OnTraffic(socket gnet.Conn) gnet.Action {
	// Everything is consumed, so gnet buffers nothing of its own.
	data, _ := socket.Next(-1)
	c := socket.Context().(*connection)
	if c.reader.turn == nil {
		c.reader.turn = c.server.turnOf(socket.EventLoop())
	}
	defer c.reader.turn.finishIfOverdue()
	if c.readable(data) {
		return gnet.None
	}
	return gnet.Close
}

func (*events) OnClose(socket gnet.Conn, _ error) gnet.Action {
	socket.Context().(*connection).leftLoop()
	return gnet.None
}

type libraryLogger struct{ logger *slog.Logger }

func (l libraryLogger) log(level slog.Level, format string, args []any) {
	l.logger.Log(context.Background(), level, fmt.Sprintf(format, args...), "library", "gnet")
}

func (libraryLogger) Debugf(string, ...any)               {}
func (l libraryLogger) Infof(format string, args ...any)  { l.log(slog.LevelDebug, format, args) }
func (l libraryLogger) Warnf(format string, args ...any)  { l.log(slog.LevelWarn, format, args) }
func (l libraryLogger) Errorf(format string, args ...any) { l.log(slog.LevelError, format, args) }
func (l libraryLogger) Fatalf(format string, args ...any) { l.log(slog.LevelError, format, args) }
