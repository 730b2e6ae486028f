package millrace

import (
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/millrace/millrace/core/acl"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/metrics"
	"github.com/millrace/millrace/core/tally"
)

const (
	// httpHeaderTime bounds the TLS handshake and the headers, and httpTimeout a whole
	// request and its response. So a stalled client holds nothing for long.
	httpHeaderTime = 5 * time.Second
	httpTimeout    = 30 * time.Second
	httpIdleTime   = 2 * time.Minute

	maxHTTPHeaderBytes = 32 << 10
	maxHTTPBodyBytes   = 8 << 20
	// maxScrapes are answered at once. More get 503.
	maxScrapes = 8
)

// operations is a broker's state for those who run it.
type operations struct {
	requests tally.Requests
	refusals *tally.Refusals
	// reserve is nil on a simulated disk.
	reserve   *disk.Reserve
	webServer *http.Server
	// routes is nil until the broker has started. Whoever finds it set may use every layer.
	routes atomic.Pointer[http.ServeMux]
}

// startHTTP answers probes from now on, and everything else with 503 until serveHTTP.
func (b *Broker) startHTTP() {
	if b.web == nil {
		return
	}
	open := http.NewServeMux()
	open.HandleFunc("GET /healthz", b.serveHealth)
	open.HandleFunc("GET /readyz", b.serveReadiness)
	open.HandleFunc("/", b.serveAuthenticated)
	visitors := httpVisitors{open: map[net.Conn]time.Time{}}
	b.webServer = &http.Server{
		Handler: http.MaxBytesHandler(open, maxHTTPBodyBytes), MaxHeaderBytes: maxHTTPHeaderBytes, ConnState: visitors.note,
		ReadHeaderTimeout: httpHeaderTime, ReadTimeout: httpTimeout, WriteTimeout: httpTimeout, IdleTimeout: httpIdleTime,
		ErrorLog: slog.NewLogLogger(b.logger.Handler(), slog.LevelDebug),
	}
	b.background.Go(func() { _ = b.webServer.Serve(b.web) }) // It returns when it is closed.
}

// serveHTTP follows the start of every layer.
func (b *Broker) serveHTTP(config Config) {
	if b.web == nil {
		return
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		&metrics.Collector{
			Settings: b.settings, Journal: b.journal, Shared: b.shared, Replicas: b.replicas, Cluster: b.cluster, Clients: b.server,
			Guard: b.guard, Requests: &b.requests, Refusals: b.refusals, Certificates: b.certificateExpiry,
		},
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector(), collectors.NewBuildInfoCollector(),
	)
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", b.demand(acl.Describe, promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})))
	if config.Pprof {
		routes.Handle("GET /debug/pprof/{profile...}", b.demand(acl.Alter, http.HandlerFunc(serveProfile)))
	}
	routes.Handle("/", b.schemaRegistry())
	b.routes.Store(routes)
}

func (b *Broker) stopHTTP() error {
	if b.webServer == nil {
		return nil
	}
	return b.webServer.Close()
}
