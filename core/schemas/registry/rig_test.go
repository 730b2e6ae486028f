package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/schemas"
)

// rig is brokers that share a log. Each hears of it only when it asks.
type rig struct {
	*testing.T
	brokers []*Registry
	next    int

	mu        sync.Mutex
	committed schemas.State
	cutOff    bool
	// before, if set, runs once ahead of the next change.
	before func()
	// granted lists what the user may do, or is nil for everything.
	granted map[string]bool
}

type replica struct {
	rig   *rig
	state schemas.State
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t}
	for range 3 {
		r.brokers = append(r.brokers, New(&replica{rig: r}, func(_ *http.Request, operation kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) bool {
			return r.granted == nil || r.granted[fmt.Sprintf("%s %s %s", operation, resource, name)]
		}))
	}
	return r
}

func (r *replica) ClusterID() string { return "id" }

func (r *replica) State() schemas.State {
	r.rig.mu.Lock()
	defer r.rig.mu.Unlock()
	return r.state
}

func (r *replica) Sync(ctx context.Context) error {
	r.rig.mu.Lock()
	if r.rig.cutOff {
		r.rig.mu.Unlock()
		<-ctx.Done()
		return ctx.Err()
	}
	defer r.rig.mu.Unlock()
	r.state = r.rig.committed
	return nil
}

func (r *replica) Apply(_ context.Context, change schemas.Change) (err error) {
	if before := r.rig.before; before != nil {
		r.rig.before = nil
		before()
	}
	r.rig.mu.Lock()
	defer r.rig.mu.Unlock()
	r.rig.committed, err = r.rig.committed.After(change)
	r.state = r.rig.committed
	return err
}

// quoted lets a test write JSON with single quotes.
func quoted(text string) string { return strings.ReplaceAll(text, "'", `"`) }

// brings returns a body with a schema, and more members.
func brings(schema string, more ...string) string {
	encoded, _ := json.Marshal(quoted(schema))
	return "{" + strings.Join(append([]string{`"schema":` + string(encoded)}, more...), ",") + "}"
}

func record(fields ...string) string {
	return `{'type':'record','name':'R','fields':[` + strings.Join(fields, ",") + `]}`
}

func send(broker *Registry, request, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(request, " ")
	asked, response := httptest.NewRequest(method, path, strings.NewReader(quoted(body))), httptest.NewRecorder()
	asked.Header.Set("Content-Type", contentType)
	for i := 0; i < len(headers); i += 2 {
		asked.Header.Set(headers[i], headers[i+1])
	}
	broker.ServeHTTP(response, asked)
	return response
}

// ask puts each request to another broker than the last.
func (r *rig) ask(request, body string, headers ...string) *httptest.ResponseRecorder {
	r.next++
	return send(r.brokers[r.next%len(r.brokers)], request, body, headers...)
}

func (r *rig) ok(request, body, want string) {
	r.Helper()
	if got := r.ask(request, body); got.Code != http.StatusOK || strings.TrimSpace(got.Body.String()) != quoted(want) || got.Header().Get("Content-Type") != contentType {
		r.Fatalf("%s: %d %s, want %s", request, got.Code, got.Body, quoted(want))
	}
}

func (r *rig) fails(request, body string, code schemas.Code, mention string, headers ...string) {
	r.Helper()
	got := r.ask(request, body, headers...)
	var refusal schemas.Error
	if err := json.Unmarshal(got.Body.Bytes(), &refusal); err != nil || refusal.Code != code || !strings.HasPrefix(fmt.Sprint(code), fmt.Sprint(got.Code)) || !strings.Contains(refusal.Message, mention) {
		r.Fatalf("%.100s: %d %s, want %d and %q", request, got.Code, got.Body, code, mention)
	}
}
