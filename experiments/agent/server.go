package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/millrace/millrace/bench/machine"
	"github.com/millrace/millrace/experiments/target"
)

// Config is what the owner of a host decides, and no request can change.
type Config struct {
	Token Token
	// Local has the data folder, which must exist, and the programs that may be started.
	Local target.Local
	// BrokerAddress is where brokers and link probes listen. The zero value
	// means the address at which the coordinator reached the agent.
	BrokerAddress netip.Addr
	// Silence is how long a coordinator may not answer. 0 means DefaultSilence.
	Silence time.Duration
	Log     *slog.Logger
	// Skew, if not nil, turns the time since the agent started into what its
	// clock reads. Tests use it for a clock that is wrong.
	Skew func(time.Duration) time.Duration
}

type server struct {
	Config
	began   time.Time
	private *strings.Replacer // takes this host's paths out of errors

	mu       sync.Mutex
	session  *session // nil while the agent is free
	closed   bool
	sessions sync.WaitGroup
}

type connKey struct{}

// Serve answers coordinators, one at a time, until ctx ends. It closes
// listener, and returns once all that it started has stopped.
func Serve(ctx context.Context, listener net.Listener, config Config) error {
	s := &server{Config: config, began: time.Now(), private: privatePaths(config.Local)}
	s.Log = cmp.Or(s.Log, slog.New(slog.DiscardHandler))
	routes := http.NewServeMux()
	routes.HandleFunc("POST "+sessionPath, s.holdSession)
	s.route(routes)
	web := &http.Server{
		Handler: sameProtocol(routes), TLSConfig: pinned(config.Token.agent, config.Token.coordinator),
		Protocols: onlyHTTP2(), HTTP2: liveness(cmp.Or(s.Silence, DefaultSilence)),
		ReadHeaderTimeout: connectTimeout, IdleTimeout: connectTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	err := web.ServeTLS(listener, "", "")
	_ = web.Close()
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.sessions.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// route lists all that an agent can be asked to do.
func (s *server) route(routes *http.ServeMux) {
	handle(s, routes, ReadClock, (*session).readClock)
	handle(s, routes, CheckTarget, (*session).checkTarget)
	handle(s, routes, ReserveNode, (*session).reserveNode)
	handle(s, routes, StartNode, (*session).startNode)
	handle(s, routes, ActOnNode, (*session).actOnNode)
	handle(s, routes, NodeUsage, (*session).nodeUsage)
	handle(s, routes, NodeDisk, (*session).nodeDisk)
	handle(s, routes, OpenLoad, (*session).openLoad)
	handle(s, routes, FillLoad, (*session).fillLoad)
	handle(s, routes, StartLoad, (*session).startLoad)
	handle(s, routes, SampleLoad, (*session).sampleLoad)
	handle(s, routes, LoadPositions, (*session).loadPositions)
	handle(s, routes, StopSending, (*session).stopSending)
	handle(s, routes, CloseLoad, (*session).closeLoad)
	handle(s, routes, MeasureHost, (*session).measureHost)
	handle(s, routes, OpenLink, (*session).openLink)
	handle(s, routes, MeasureLink, (*session).measureLink)
	handle(s, routes, CloseLink, (*session).closeLink)
	routes.HandleFunc("POST "+endSession.path, s.endSession)
}

func sameProtocol(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if theirs := r.Header.Get(protocolHeader); theirs != strconv.Itoa(Protocol) {
			http.Error(w, fmt.Sprintf("the agent speaks version %d of its protocol and the coordinator version %.20s: install the same millrace on every host",
				Protocol, theirs), http.StatusBadRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// handle serves a call. Its ctx ends with the request or the session.
func handle[Q, A any](s *server, routes *http.ServeMux, call Call[Q, A], do func(*session, context.Context, Q) (A, error)) {
	routes.HandleFunc("POST "+call.path, func(w http.ResponseWriter, r *http.Request) {
		current := s.sessionOf(r)
		if current == nil || !current.enter() {
			http.Error(w, "the session has ended", http.StatusGone)
			return
		}
		defer current.calls.Done()
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(current.ctx, cancel)()

		var question Q
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, call.limit))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&question); err != nil {
			if _, large := errors.AsType[*http.MaxBytesError](err); large {
				err = fmt.Errorf("it is larger than %d bytes", call.limit)
			}
			http.Error(w, "the agent cannot read the request: "+err.Error(), http.StatusBadRequest)
			return
		}
		answer, err := do(current, ctx, question)
		respond(s, w, answer, err)
	})
}

func respond[A any](s *server, w http.ResponseWriter, answer A, err error) {
	var encoded []byte
	if err == nil {
		encoded, err = json.Marshal(answer)
	}
	if err != nil {
		if !errors.Is(err, context.Canceled) {
			s.Log.Warn("a request failed", "error", err)
		}
		http.Error(w, s.private.Replace(err.Error()), http.StatusUnprocessableEntity)
		return
	}
	_, _ = w.Write(encoded) // A coordinator that has gone is noticed by holdSession.
}

// sessionOf returns the session of a request's connection, or nil.
func (s *server) sessionOf(r *http.Request) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session == nil || s.session.conn != r.Context().Value(connKey{}) {
		return nil
	}
	return s.session
}

// holdSession greets a coordinator, and cleans up once its request ends for any reason.
func (s *server) holdSession(w http.ResponseWriter, r *http.Request) {
	disk, err := machine.DiskOf(s.Local.Parent)
	if err != nil {
		respond(s, w, None{}, err)
		return
	}
	current, err := s.admit(r.Context().Value(connKey{}).(net.Conn))
	if err != nil {
		respond(s, w, None{}, err)
		return
	}
	defer s.sessions.Done()
	s.Log.Info("a coordinator connected", "from", r.RemoteAddr)
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Only Linux has it.
	respond(s, w, Hello{machine.DescribeBuild(), machine.Describe(), disk.FileSystem, strings.TrimSpace(string(boot))}, nil)
	_ = http.NewResponseController(w).Flush()

	<-r.Context().Done()
	if err := s.release(current); err != nil {
		s.Log.Error("the session ended, and cleaning up failed", "error", err)
		return
	}
	s.Log.Info("the session ended; its brokers and load are stopped and their data deleted")
}

func (s *server) admit(conn net.Conn) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil || s.closed {
		return nil, errors.New("the agent is busy with another coordinator, or is listed under two addresses")
	}
	s.sessions.Add(1)
	s.session = newSession(s, conn)
	return s.session, nil
}

// release ends a session, and then frees the agent for the next.
func (s *server) release(current *session) error {
	err := current.end()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session == current {
		s.session = nil
	}
	return err
}

func (s *server) endSession(w http.ResponseWriter, r *http.Request) {
	var err error
	if current := s.sessionOf(r); current != nil {
		err = s.release(current)
	}
	respond(s, w, None{}, err)
}

// clock returns what the agent's clock reads at an instant.
func (s *server) clock(at time.Time) time.Duration {
	if s.Skew != nil {
		return s.Skew(at.Sub(s.began))
	}
	return at.Sub(s.began)
}

func privatePaths(local target.Local) *strings.Replacer {
	home, _ := os.UserHomeDir()
	var pairs []string
	for _, pair := range [][2]string{{local.Executable, "millrace"}, {local.KafkaHome, "KAFKA"}, {local.Parent, "DATA"}, {home, "~"}} {
		if filepath.IsAbs(pair[0]) && pair[0] != "/" {
			pairs = append(pairs, pair[:]...)
		}
	}
	return strings.NewReplacer(pairs...)
}
