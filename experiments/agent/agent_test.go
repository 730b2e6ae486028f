package agent

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/driver"
	"github.com/millrace/millrace/bench/machine"
	"github.com/millrace/millrace/bench/workload"
	"github.com/millrace/millrace/experiments/target"
)

const secret = "0123456789abcdef0123456789abcdef"

func mustToken(text string) Token {
	token, err := NewToken(text)
	if err != nil {
		panic(err)
	}
	return token
}

var (
	token      = sync.OnceValue(func() Token { return mustToken(secret) })
	otherToken = sync.OnceValue(func() Token { return mustToken(secret + "!") })
)

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", target.AnyPort)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// serve starts an agent, whose millrace command does not exist.
func serve(t *testing.T, silence time.Duration) (address, dir string) {
	listener, dir, served := listen(t), t.TempDir(), make(chan error)
	config := Config{Token: token(), Silence: silence, Local: target.Local{Parent: dir, Executable: filepath.Join(dir, "absent")}}
	go func() { served <- Serve(t.Context(), listener, config) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return listener.Addr().String(), dir
}

func connect(t *testing.T, address string) *Client {
	t.Helper()
	client, err := Dial(t.Context(), "load-1", address, token())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

// relay carries one connection, keeps what the coordinator sent, and can fall silent without closing.
type relay struct {
	address string
	silent  atomic.Bool
	mu      sync.Mutex
	seen    bytes.Buffer
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func newRelay(t *testing.T, to string) *relay {
	listener := listen(t)
	r := &relay{address: listener.Addr().String()}
	back, err := net.Dial("tcp", to)
	if err != nil {
		t.Fatal(err)
	}
	carry := func(to, from net.Conn) {
		_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
			if r.silent.Load() {
				return len(data), nil
			}
			r.mu.Lock()
			r.seen.Write(data)
			r.mu.Unlock()
			return to.Write(data)
		}), from)
		_ = to.Close()
	}
	go func() {
		if front, err := listener.Accept(); err == nil {
			go carry(front, back)
			carry(back, front)
		}
	}()
	return r
}

func TestTokenIsReadAsPeopleSaveIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	for text, want := range map[string]string{"\ufeff " + secret + "\r\n": "", "hunter2": "shorter than 32", strings.Repeat("x", 5000): "longer than"} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		read, err := ReadToken(path)
		if want != "" {
			expectError(t, err, want)
		} else if err != nil || !bytes.Equal(read.agent.Certificate[0], token().agent.Certificate[0]) {
			t.Errorf("%q is another token: %v", text, err)
		}
	}
	t.Setenv(TokenVariable, "")
	_, err := ReadToken("")
	expectError(t, err, TokenVariable)
}

func TestBothEndsMustHoldTheToken(t *testing.T) {
	address, _ := serve(t, 0)
	if _, err := Dial(t.Context(), "load-1", address, otherToken()); !errors.Is(err, ErrWrongToken) {
		t.Errorf("with another token: %v", err)
	}
	// These accept the agent, so it is the agent that must refuse them.
	for name, own := range map[string]*tls.Certificate{"another token": otherToken().coordinator, "the agent's key": token().agent} {
		if _, err := Dial(t.Context(), "load-1", address, Token{token().agent, own}); err == nil {
			t.Errorf("a coordinator with %s was let in", name)
		}
	}
	connect(t, address)
}

func TestNothingCrossesTheWireInTheClear(t *testing.T) {
	address, _ := serve(t, 0)
	wire := newRelay(t, address)
	_, err := CheckTarget.Do(t.Context(), connect(t, wire.address), "a-telltale-kind")
	expectError(t, err, "a-telltale-kind")
	wire.mu.Lock()
	defer wire.mu.Unlock()
	if seen := wire.seen.String(); seen == "" || strings.Contains(seen, secret) || strings.Contains(seen, "telltale") {
		t.Errorf("the wire carried %q", seen)
	}
}

func TestOtherVersionsAreRefused(t *testing.T) {
	address, _ := serve(t, 0)
	_, err := dial(t.Context(), &Client{Name: "load-1", protocol: Protocol + 1}, address, token())
	expectError(t, err, "install the same millrace on every host")
	built := func(commit string) machine.Build { return machine.Build{Commit: commit, CommitFrom: "binary"} }
	expectError(t, sameBuild(built("aaaa"), built("bbbb")), "commit bbbb and this command from aaaa")
}

func TestAgentThatDoesNotAnswerFailsByItself(t *testing.T) {
	t.Parallel()
	_, err := Dial(context.Background(), "broker-2", listen(t).Addr().String(), token())
	expectError(t, err, "broker-2")
	expectError(t, err, "no answer within 5s")
}

func TestOneCoordinatorAtATime(t *testing.T) {
	address, _ := serve(t, 0)
	first := connect(t, address)
	_, err := Dial(t.Context(), "load-1", address, token())
	expectError(t, err, "busy with another coordinator")
	if _, err := ReadClock.Do(t.Context(), first, None{}); err != nil {
		t.Errorf("the refusal disturbed the first session: %v", err)
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	connect(t, address)
}

func TestSilentCoordinatorLosesItsSession(t *testing.T) {
	t.Parallel()
	address, _ := serve(t, 2*time.Second)
	wire := newRelay(t, address)
	client := connect(t, wire.address)
	end, err := OpenLink.Do(t.Context(), client, None{})
	if err != nil {
		t.Fatal(err)
	}
	wire.silent.Store(true)
	_, err = ReadClock.Do(t.Context(), client, None{})
	expectError(t, err, "load-1: contact with its agent was lost")
	for deadline := time.Now().Add(30 * time.Second); target.CheckFree(end.Address.String()) != nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("what the session started still listens")
		}
	}
}

func TestRequestsChooseNoProgramOrFile(t *testing.T) {
	address, dir := serve(t, 0)
	client := connect(t, address)
	if _, err := ReserveNode.Do(t.Context(), client, None{}); err != nil {
		t.Fatal(err)
	}
	valid := NodeOrder{
		Slot: 1, Kind: target.Millrace, ID: 1, Brokers: 1, ClusterID: target.NewClusterID(),
		Voters: map[int32]netip.AddrPort{1: netip.MustParseAddrPort("127.0.0.1:1")},
	}
	for _, setting := range [][2]string{
		{"log.dirs", "7"}, {"metadata.log.dir", "true"}, {"metric.reporters", "a.B"}, {"authorizer.class.name", "1"}, {"listeners", "1"},
		{"log.segment.bytes", "1\nlog.dirs=x"}, {"log.segment.bytes", "${file:x:y}"}, {"log.dirs=x\nlog.segment.bytes", "1"}, {"compression.type", "x"},
	} {
		order := valid
		order.Settings = map[string]string{setting[0]: setting[1]}
		_, err := StartNode.Do(t.Context(), client, order)
		expectError(t, err, "broker setting")
	}
	order := valid
	order.ClusterID = "--config=x"
	_, err := StartNode.Do(t.Context(), client, order)
	expectError(t, err, "cluster id")

	raw := Call[json.RawMessage, None]{path: StartNode.path}
	for body, want := range map[string]string{
		`{"id":1,"executable":"x"}`:                                                                "unknown field",
		`{"id":1,"heap":"1g -javaagent:x"}`:                                                        "cannot read the request",
		`{"cluster_id":"` + strings.Repeat("x", maxRequestBytes) + `"}`:                            "larger than 65536 bytes",
		`{"slot":1,"cluster_id":"` + valid.ClusterID + `","voters":{"1":"[::1%x\nlog.dirs=x]:1"}}`: "no plain IP address",
	} {
		_, err := raw.Do(t.Context(), client, json.RawMessage(body))
		expectError(t, err, want)
	}

	load := workload.Default()
	for _, name := range []string{"ssl.truststore.location", "ssl.key.location", "SSL.CA.LOCATION", " ssl.ca.location"} {
		_, err := OpenLoad.Do(t.Context(), client, LoadOrder{Run: driver.Run{Workload: &load}, Secrets: []workload.Setting{{Name: name, Value: dir}}})
		expectError(t, err, "reads no file")
	}
	_, err = OpenLoad.Do(t.Context(), client, LoadOrder{})
	expectError(t, err, "no workload")

	// With nothing to refuse, the same order gets as far as the agent's own program.
	valid.Settings = map[string]string{"log.segment.bytes": "1048576", "write.caching": "true", "compression.type": "lz4"}
	_, err = StartNode.Do(t.Context(), client, valid)
	if expectError(t, err, "no such file"); err != nil && strings.Contains(err.Error(), dir) {
		t.Errorf("the error holds the agent's path: %v", err)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("refused requests left %v", left)
	}
}

func TestReportsHoldNoAddress(t *testing.T) {
	got := (&Client{Name: "load-1"}).Reported("read tcp 192.0.2.1:5->[2001:db8::1]:9092: reset by Kafka 4.4.0")
	if want := "load-1: read tcp ADDRESS->ADDRESS: reset by Kafka 4.4.0"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
