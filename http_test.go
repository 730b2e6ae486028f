package millrace

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/millrace/millrace/core/certs/certstest"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/simdisk"
)

// webPatience ends a wait that would otherwise hang.
const webPatience = 30 * time.Second

// watched is a broker with an HTTP port, and a client of that.
type watched struct {
	*testing.T
	broker *Broker
	base   string
	secure *tls.Config
}

func (w watched) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w watched) until(what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(webPatience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting until %s", what)
		}
	}
}

func watch(t *testing.T, config Config) watched {
	t.Helper()
	config.DataDir, config.HTTP = t.TempDir(), "127.0.0.1:0"
	broker, err := Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = broker.Close() })
	return watched{T: t, broker: broker, base: "http://" + broker.HTTPAddr()}
}

func (w watched) over(secure *tls.Config) watched {
	w.base, w.secure = "https://"+w.broker.HTTPAddr(), secure
	return w
}

// ask sends "METHOD PATH", and returns status 0 if there is no answer.
func (w watched) ask(line string, changes ...func(*http.Request)) (status int, page string) {
	w.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(w.Context(), method, w.base+path, nil)
	w.must(err)
	request.Header.Set("Content-Type", "application/json")
	for _, change := range changes {
		change(request)
	}
	client := http.Client{Transport: &http.Transport{TLSClientConfig: w.secure, DisableKeepAlives: true, ExpectContinueTimeout: webPatience}, Timeout: webPatience}
	response, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	content, err := io.ReadAll(response.Body)
	w.must(errors.Join(err, response.Body.Close()))
	return response.StatusCode, string(content)
}

func (w watched) expect(want int, mention, line string, changes ...func(*http.Request)) {
	w.Helper()
	if status, page := w.ask(line, changes...); status != want || !strings.Contains(page, mention) {
		w.Errorf("%s gets %d with %.200q, want %d with %q", line, status, page, want, mention)
	}
}

func (w watched) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(w.broker.Addr()), kgo.MetadataMinAge(10*time.Millisecond), kgo.ProducerLinger(0))...)
	w.must(err)
	w.Cleanup(client.Close)
	return client
}

func asUser(name, password string) func(*http.Request) {
	return func(r *http.Request) { r.SetBasicAuth(name, password) }
}

const standardAuthorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"

func TestHTTPHonoursTheUsersAndACLsOfTheKafkaPort(t *testing.T) {
	t.Parallel()
	authority := certstest.NewAuthority(t, "authority")
	given := authority.Settings(authority.Issue("broker"))
	maps.Copy(given, map[string]string{"sasl.initial.user": "admin", "sasl.initial.password": "first secret", "super.users": "User:admin", "authorizer.class.name": standardAuthorizer})
	plain := watch(t, Config{Listen: "SASL_SSL://127.0.0.1:0", Settings: given, Pprof: true})
	plain.expect(http.StatusBadRequest, "HTTPS", "GET /metrics", asUser("admin", "first secret"))

	w := plain.over(authority.Client())
	w.expect(http.StatusOK, "ok", "GET /healthz")
	w.expect(http.StatusOK, "ok", "GET /readyz")
	for _, line := range []string{"GET /metrics", "HEAD /metrics", "GET /debug/pprof/heap", "GET /subjects", "DELETE /subjects/s", "GET /", "POST /healthz", "GET /healthz/../metrics"} {
		w.expect(http.StatusUnauthorized, "", line)
	}
	w.expect(http.StatusUnauthorized, `"error_code":401`, "GET /metrics", asUser("admin", "guess"))
	w.expect(http.StatusUnauthorized, `"error_code":401`, "GET /metrics", asUser("nobody", "first secret"))
	w.expect(http.StatusOK, "millrace_authentication_failures_total 2\n", "GET /metrics", asUser("admin", "first secret"))
	w.expect(http.StatusOK, "[]", "GET /subjects", asUser("admin", "first secret"))

	admin := kadm.NewClient(w.client(kgo.DialTLSConfig(authority.Client()), kgo.SASL(scram.Auth{User: "admin", Pass: "first secret"}.AsSha512Mechanism())))
	_, err := admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "prometheus", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "second"}})
	w.must(err)
	scraper := asUser("prometheus", "second")
	w.expect(http.StatusForbidden, "DESCRIBE", "GET /metrics", scraper)
	_, err = admin.CreateACLs(t.Context(), kadm.NewACLs().Allow("User:prometheus").AllowHosts("127.0.0.1").Clusters().ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpDescribe))
	w.must(err)
	w.expect(http.StatusOK, "millrace_certificate_expiry_timestamp_seconds{listener=\"SASL_SSL\"}", "GET /metrics", scraper)
	w.expect(http.StatusForbidden, "ALTER", "GET /debug/pprof/heap", scraper)
	_, err = admin.AlterUserSCRAMs(t.Context(), []kadm.DeleteSCRAM{{User: "prometheus", Mechanism: kadm.ScramSha256}}, nil)
	w.must(err)
	w.expect(http.StatusUnauthorized, "", "GET /metrics", scraper)
}

func TestHTTPKnowsClientsByTheirCertificates(t *testing.T) {
	t.Parallel()
	authority := certstest.NewAuthority(t, "authority")
	given := authority.Settings(authority.Issue("broker"))
	maps.Copy(given, map[string]string{"ssl.client.auth": "required", "super.users": "User:CN=admin", "authorizer.class.name": standardAuthorizer})
	w := watch(t, Config{Listen: "SSL://127.0.0.1:0", Settings: given})
	w.over(authority.Client()).expect(0, "", "GET /metrics")
	w.over(authority.Client(certstest.NewAuthority(t, "authority").Issue("admin"))).expect(0, "", "GET /metrics")
	w.over(authority.Client(authority.Issue("guest"))).expect(http.StatusForbidden, "", "GET /metrics", asUser("CN=admin", ""))
	w.over(authority.Client(authority.Issue("admin"))).expect(http.StatusOK, "millrace_authorization_denials_total 1\n", "GET /metrics")
}

func TestHTTPBoundsConnectionsHeadersAndBodies(t *testing.T) {
	t.Parallel()
	w := watch(t, Config{})
	w.expect(http.StatusRequestHeaderFieldsTooLarge, "", "GET /healthz", func(r *http.Request) { r.Header.Set("Cookie", strings.Repeat("x", 2*maxHTTPHeaderBytes)) })
	w.expect(http.StatusRequestEntityTooLarge, "", "POST /subjects/s/versions", func(r *http.Request) {
		r.Header.Set("Expect", "100-continue") // A client that is still writing may hear only of the reset.
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(strings.Repeat(" ", maxHTTPBodyBytes+1))), maxHTTPBodyBytes+1
	})
	w.expect(http.StatusForbidden, "cross-origin", "DELETE /subjects/s", func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "cross-site") })

	silent := make([]net.Conn, maxHTTPConnections)
	for i := range silent {
		var err error
		silent[i], err = net.Dial("tcp", w.broker.HTTPAddr())
		w.must(err)
		t.Cleanup(func() { _ = silent[i].Close() })
	}
	w.expect(http.StatusOK, "ok", "GET /readyz")
	// Before it could have been closed for its silence alone.
	w.must(silent[0].SetReadDeadline(time.Now().Add(httpHeaderTime / 2)))
	if _, err := silent[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the longest silent connection gets %v", err)
	}
}

func TestProfilesAreServedOnlyWhenAskedFor(t *testing.T) {
	t.Parallel()
	watch(t, Config{}).expect(http.StatusNotFound, "", "GET /debug/pprof/heap")
	w := watch(t, Config{Pprof: true})
	const gzipped = "\x1f\x8b"
	w.expect(http.StatusOK, "goroutine\n", "GET /debug/pprof/")
	w.expect(http.StatusOK, "serveProfile", "GET /debug/pprof/goroutine?debug=1")
	w.expect(http.StatusOK, gzipped, "GET /debug/pprof/heap")
	w.expect(http.StatusOK, gzipped, "GET /debug/pprof/profile?seconds=0.01")
	w.expect(http.StatusOK, " trace", "GET /debug/pprof/trace?seconds=0.01")
	w.expect(http.StatusBadRequest, "at most 300", "GET /debug/pprof/profile?seconds=NaN")
	w.expect(http.StatusNotFound, "", "GET /debug/pprof/cmdline")
	if _, pattern := http.DefaultServeMux.Handler(httptest.NewRequest(http.MethodGet, "/debug/pprof/", nil)); pattern != "" {
		t.Errorf("a program that embeds the broker serves %s", pattern)
	}
}

// unusedAddress is one that was free a moment ago.
func (w watched) unusedAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	w.must(listener.Close())
	return listener.Addr().String()
}

func TestProbesAreAnsweredDuringAStartAndFollowTheDisk(t *testing.T) {
	w, files := watched{T: t}, simdisk.New()
	address, started := w.unusedAddress(), make(chan error, 1)
	w.base = "http://" + address
	gate := simdisk.NewGate(simdisk.On(".log", simdisk.Flush))
	files.SetHook(gate.Hook)
	defer gate.Open()
	go func() {
		var err error
		w.broker, err = Start(disk.WithFS(t.Context(), files), Config{DataDir: "/data", HTTP: address, Settings: map[string]string{"log.flush.timeout.ms": "100"}})
		started <- err
	}()
	select {
	case <-gate.Reached():
	case err := <-started:
		t.Fatalf("the start ended before its first flush, with %v", err)
	}
	probe := watched{T: t, base: "http://" + address}
	probe.expect(http.StatusOK, "ok", "GET /healthz")
	probe.expect(http.StatusServiceUnavailable, "starting", "GET /readyz")
	probe.expect(http.StatusServiceUnavailable, "starting", "GET /metrics")
	gate.Open()
	probe.must(<-started)
	defer func() { _ = w.broker.Close() }()
	w.expect(http.StatusOK, "ok", "GET /readyz?synced")

	hung := simdisk.NewGate(simdisk.On(fmt.Sprintf("%020d.log", 0), simdisk.Flush))
	files.SetHook(hung.Hook)
	defer hung.Open()
	producer := w.client(kgo.AllowAutoTopicCreation(), kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.LeaderAck()))
	w.must(producer.ProduceSync(t.Context(), &kgo.Record{Topic: "t"}).FirstErr())
	w.until("the hung flush shows", func() bool {
		_, page := w.ask("GET /readyz")
		return strings.Contains(page, "log.flush.timeout.ms")
	})
	w.expect(http.StatusOK, "ok", "GET /healthz")
	hung.Open()
	w.until("the broker is ready again", func() bool {
		status, _ := w.ask("GET /readyz")
		return status == http.StatusOK
	})
}
