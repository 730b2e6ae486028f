package millrace

import (
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/millrace/millrace/core/ident"
	"github.com/millrace/millrace/core/metrics"
)

// httpTimeout bounds each step of a request, so that a stalled client holds nothing for long.
const httpTimeout = 30 * time.Second

func (b *Broker) serveHTTP() {
	if b.web == nil {
		return
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		metrics.Collector{Journal: b.journal, Shared: b.shared, Replicas: b.replicas, Cluster: b.cluster, Clients: b.server},
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector(),
	)
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	routes.HandleFunc("GET /readyz", b.serveReadiness)
	b.webServer = &http.Server{
		Handler: routes, ReadTimeout: httpTimeout, WriteTimeout: httpTimeout, IdleTimeout: 4 * httpTimeout,
		ErrorLog: slog.NewLogLogger(b.logger.Handler(), slog.LevelDebug),
	}
	b.background.Go(func() { _ = b.webServer.Serve(b.web) }) // It returns when it is closed.
}

func (b *Broker) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	switch {
	case b.shared.DiskFull.Load():
		http.Error(w, "the disk is full", http.StatusServiceUnavailable)
	case !b.cluster.Leaders.Serving(b.cluster.Self()):
		http.Error(w, "the broker is stopping", http.StatusServiceUnavailable)
	case b.cluster.Controller() == ident.NoBroker:
		http.Error(w, "the broker knows no controller", http.StatusServiceUnavailable)
	default:
		_, _ = io.WriteString(w, "ok\n")
	}
}
