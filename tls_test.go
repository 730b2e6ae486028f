package millrace_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/core/certs/certstest"
	"github.com/millrace/millrace/experiments/conformance/rawclient"
	"github.com/millrace/millrace/experiments/target"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), rawclient.Patience)
	t.Cleanup(cancel)
	return ctx
}

// startLogging starts brokers together, and returns them with the file of their log.
func startLogging(t *testing.T, configs ...millrace.Config) ([]*millrace.Broker, string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	noError(t, err)
	t.Cleanup(func() { _ = log.Close() })
	brokers, ctx := make([]*millrace.Broker, len(configs)), patient(t)
	var starts errgroup.Group
	for i, config := range configs {
		config.DataDir, config.Logger = t.TempDir(), slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		starts.Go(func() (err error) {
			brokers[i], err = millrace.Start(ctx, config)
			return err
		})
	}
	err = starts.Wait()
	t.Cleanup(func() {
		for _, broker := range brokers {
			if broker != nil {
				starts.Go(broker.Close)
			}
		}
		noError(t, starts.Wait())
	})
	noError(t, err)
	return brokers, log.Name()
}

func awaitLogged(t *testing.T, log, text string) {
	t.Helper()
	for ctx := patient(t); ; time.Sleep(5 * time.Millisecond) {
		if content, _ := os.ReadFile(log); bytes.Contains(content, []byte(text)) {
			return
		} else if ctx.Err() != nil {
			t.Fatalf("no %q in:\n%s", text, content)
		}
	}
}

// roundTrip writes records of many sizes to a new topic, and reads them back.
func roundTrip(t *testing.T, address string, config *tls.Config, replicas int16) {
	t.Helper()
	ctx, topic := patient(t), rand.Text()
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.DialTLSConfig(config), kgo.MetadataMinAge(20*time.Millisecond),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.FetchMaxWait(100*time.Millisecond), kgo.ProducerLinger(0))
	noError(t, err)
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopic(ctx, 2, replicas, map[string]*string{"min.insync.replicas": new(fmt.Sprint(replicas))}, topic)
	noError(t, err)
	sent := map[string][]byte{}
	for size := 1; size < 900_000; size = size*3 + 1 {
		record := &kgo.Record{Topic: topic, Key: fmt.Append(nil, size), Value: make([]byte, size)}
		_, _ = rand.Read(record.Value)
		sent[string(record.Key)] = record.Value
		noError(t, client.ProduceSync(ctx, record).FirstErr())
	}
	for client.AddConsumeTopics(topic); len(sent) > 0; {
		fetches := client.PollFetches(ctx)
		noError(t, fetches.Err())
		for _, record := range fetches.Records() {
			if !bytes.Equal(record.Value, sent[string(record.Key)]) {
				t.Fatalf("the record of %s bytes came back changed", record.Key)
			}
			delete(sent, string(record.Key))
		}
	}
}

func dialMaybeTLS(t *testing.T, address string, config *tls.Config) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	noError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	noError(t, conn.SetDeadline(time.Now().Add(rawclient.Patience)))
	if config == nil {
		return conn
	}
	return tls.Client(conn, config)
}

func askMetadata(t *testing.T, address string, config *tls.Config) (*kmsg.MetadataResponse, error) {
	return rawclient.Call[*kmsg.MetadataResponse](&rawclient.Conn{Conn: dialMaybeTLS(t, address, config)}, rawclient.Metadata())
}

func TestEachListenerHasItsOwnSecurityAndAddress(t *testing.T) {
	t.Parallel()
	ca := certstest.NewAuthority(t, "ca")
	own, alice, forged := ca.Issue("broker"), ca.Issue("alice"), certstest.NewAuthority(t, "ca").Issue("alice")
	given := ca.Settings(own)
	maps.Copy(given, map[string]string{
		"listeners":                      "PLAINTEXT://127.0.0.1:0,SSL://127.0.0.1:0,MAYBE://127.0.0.1:0,MUTUAL://127.0.0.1:0",
		"listener.security.protocol.map": "MAYBE:SSL, MUTUAL:SSL", "ssl.keystore.password": "hunter2",
		"listener.name.maybe.ssl.client.auth": "requested", "listener.name.mutual.ssl.client.auth": "required",
		"listener.name.mutual.ssl.enabled.protocols": "TLSv1.3",
	})
	brokers, log := startLogging(t, millrace.Config{Settings: given, HTTP: "127.0.0.1:0"})
	broker, older := brokers[0], ca.Client(alice)
	older.MaxVersion = tls.VersionTLS12
	clients := []*tls.Config{nil, ca.Client(), ca.Client(alice), ca.Client(forged), older}
	for listener, want := range map[string]string{"PLAINTEXT": "+----", "SSL": "-++++", "MAYBE": "-++-+", "MUTUAL": "--+--"} {
		address := broker.ListenerAddr(listener)
		for i, config := range clients {
			if response, err := askMetadata(t, address, config); (err == nil) != (want[i] == '+') {
				t.Errorf("client %d on %s: %v", i, listener, err)
			} else if err == nil && fmt.Sprint(response.Brokers[0].Host, ":", response.Brokers[0].Port) != address {
				t.Errorf("a client of %s at %s is sent to %+v", listener, address, response.Brokers)
			}
		}
	}
	roundTrip(t, broker.ListenerAddr("mutual"), ca.Client(alice), 1)

	for i, config := range clients {
		conn := dialMaybeTLS(t, broker.HTTPAddr(), config)
		_, _ = io.WriteString(conn, "GET /metrics HTTP/1.0\r\n\r\n")
		if answer, _ := io.ReadAll(conn); bytes.Contains(answer, fmt.Append(nil, http.StatusOK, " OK")) != (i == 2) {
			t.Errorf("client %d on the HTTP port got %.40q", i, answer)
		}
	}

	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Version, request.IncludeSynonyms = 4, true
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"}}
	described, err := rawclient.Call[*kmsg.DescribeConfigsResponse](&rawclient.Conn{Conn: dialMaybeTLS(t, broker.Addr(), nil)}, request)
	noError(t, err)
	logged, _ := os.ReadFile(log)
	if all := string(described.AppendTo(logged)); strings.Contains(all, "hunter2") || !strings.Contains(all, "ssl.keystore.password") {
		t.Errorf("the log and the settings are %q", all)
	}
}

// Such a request's memory is unmapped at its release, so any later use of it would be a fault.
func TestARequestTooLargeForThePoolComesBackWhole(t *testing.T) {
	t.Parallel()
	const size = 17 << 20
	ca := certstest.NewAuthority(t, "ca")
	given, value := ca.Settings(ca.Issue("broker")), make([]byte, size)
	given["listeners"], given["message.max.bytes"] = "PLAINTEXT://127.0.0.1:0,SSL://127.0.0.1:0", fmt.Sprint(2*size)
	brokers, _ := startLogging(t, millrace.Config{Settings: given})
	_, _ = rand.Read(value)
	for name, config := range map[string]*tls.Config{"PLAINTEXT": nil, "SSL": ca.Client()} {
		client, err := kgo.NewClient(kgo.SeedBrokers(brokers[0].ListenerAddr(name)), kgo.DialTLSConfig(config), kgo.AllowAutoTopicCreation(),
			kgo.MetadataMinAge(20*time.Millisecond), kgo.ProducerBatchMaxBytes(2*size), kgo.ProducerBatchCompression(kgo.NoCompression()))
		noError(t, err)
		t.Cleanup(client.Close)
		noError(t, client.ProduceSync(patient(t), &kgo.Record{Topic: name, Value: value}).FirstErr())
		client.AddConsumeTopics(name)
		if fetches := client.PollFetches(patient(t)); fetches.NumRecords() != 1 || !bytes.Equal(fetches.Records()[0].Value, value) {
			t.Errorf("%s: %d records came back, or other bytes: %v", name, fetches.NumRecords(), fetches.Err())
		}
	}
}

func TestARenewedCertificateIsServedWithoutARestart(t *testing.T) {
	t.Parallel()
	old, renewed := certstest.NewAuthority(t, "old"), certstest.NewAuthority(t, "renewed")
	own := old.Issue("broker")
	brokers, _ := startLogging(t, millrace.Config{Listen: "SSL://127.0.0.1:0", HTTP: "127.0.0.1:0", Settings: old.Settings(own)})
	connected := &rawclient.Conn{Conn: dialMaybeTLS(t, brokers[0].Addr(), old.Client())}
	noError(t, connected.Send(rawclient.Metadata()))
	noError(t, os.Rename(renewed.Issue("broker").File, own.File))
	for _, address := range []string{brokers[0].Addr(), brokers[0].HTTPAddr()} {
		noError(t, dialMaybeTLS(t, address, renewed.Client()).(*tls.Conn).Handshake())
	}
	noError(t, connected.Receive(rawclient.Metadata().ResponseKind()))
}

func TestPeersNeedABrokersCertificate(t *testing.T) {
	t.Parallel()
	ca, voters := certstest.NewAuthority(t, "ca"), map[int]string{}
	var ports target.Ports
	t.Cleanup(ports.Release)
	member := func(id int, name string) millrace.Config {
		address, err := ports.Reserve()
		noError(t, err)
		given := ca.Settings(ca.Issue(name))
		given["security.inter.broker.protocol"], given["peer.certificate.subjects"] = "SSL", "CN=broker-*"
		return millrace.Config{NodeID: id, Listen: "SSL://127.0.0.1:0", PeerListen: address, Voters: voters, Settings: given}
	}
	configs := []millrace.Config{member(1, "broker-1"), member(2, "broker-2"), member(3, "broker-3")}
	for _, config := range configs {
		voters[config.NodeID] = config.PeerListen
	}
	brokers, log := startLogging(t, configs...)
	roundTrip(t, brokers[0].Addr(), ca.Client(), 3)

	greeting := `{"version":1,"purpose":"call"}`
	for name, config := range map[string]*tls.Config{
		"no TLS": nil, "no certificate": ca.Client(), "a client's": ca.Client(ca.Issue("alice")),
		"another authority's": ca.Client(certstest.NewAuthority(t, "ca").Issue("broker-4")), "a broker's": ca.Client(ca.Issue("broker-4")),
	} {
		conn := dialMaybeTLS(t, voters[1], config)
		_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(greeting))), greeting...))
		if n, err := conn.Read(make([]byte, 1)); (n > 0) != (name == "a broker's") {
			t.Errorf("with %s, a caller read %d bytes: %v", name, n, err)
		}
	}
	awaitLogged(t, log, "refusing a connection to the peer port")

	outsider := member(4, "alice")
	outsider.DataDir = t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	joined := make(chan error, 1)
	go func() {
		broker, err := millrace.Start(ctx, outsider)
		if err == nil {
			_ = broker.Close()
		}
		joined <- err
	}()
	awaitLogged(t, log, `CN=alice\" is trusted, but is not a broker's`)
	response, err := askMetadata(t, brokers[0].Addr(), ca.Client())
	noError(t, err)
	if cancel(); <-joined == nil || len(response.Brokers) != 3 {
		t.Errorf("a broker with a client's certificate joined %+v", response.Brokers)
	}
}

func TestAMissingKeyStoreStartsNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	for want, config := range map[string]millrace.Config{
		"needs ssl.keystore.location":  {Listen: "SSL://127.0.0.1:0"},
		"need ssl.truststore.location": {NodeID: 1, PeerListen: "SSL://127.0.0.1:0"},
	} {
		config.DataDir = dir
		_, err := millrace.Start(t.Context(), config)
		if _, missing := os.Stat(dir); !strings.Contains(fmt.Sprint(err), want) || missing == nil {
			t.Errorf("want %q and no folder, got %v", want, err)
		}
	}
}
