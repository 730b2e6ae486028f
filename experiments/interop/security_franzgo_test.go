//go:build interop

package interop

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// franzOptions uses the library alone, and none of Millrace's client code.
func (s *secured) franzOptions(t *testing.T, a attempt) []kgo.Opt {
	options := []kgo.Opt{kgo.SeedBrokers(strings.Split(s.bootstrap[a.listener], ",")...)}
	if file := s.trustOf(a); file != "" {
		trusted, err := os.ReadFile(file)
		must(t, err)
		config := &tls.Config{RootCAs: x509.NewCertPool()}
		config.RootCAs.AppendCertsFromPEM(trusted)
		if a.identity.Both != "" {
			identity, err := tls.LoadX509KeyPair(a.identity.Certificate, a.identity.Key)
			must(t, err)
			// Go would otherwise withhold a certificate of an authority that the broker does not name.
			config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &identity, nil }
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	login := scram.Auth{User: a.user, Pass: a.password}
	if mechanism := map[string]sasl.Mechanism{
		"PLAIN": plain.Auth{User: a.user, Pass: a.password}.AsMechanism(), "SCRAM-SHA-256": login.AsSha256Mechanism(), "SCRAM-SHA-512": login.AsSha512Mechanism(),
	}[a.mechanism]; mechanism != nil {
		options = append(options, kgo.SASL(mechanism))
	}
	return options
}

// tryFranzGo does what the other drivers do, and returns the same kind of line.
func (s *secured) tryFranzGo(t *testing.T, a attempt) string {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	producer, err := kgo.NewClient(s.franzOptions(t, a)...)
	must(t, err)
	defer producer.Close()
	if err := producer.Ping(ctx); err != nil {
		return err.Error()
	}
	sent, err := producer.ProduceSync(ctx, &kgo.Record{Topic: a.topic, Value: []byte("from franz-go")}).First()
	if err != nil {
		return err.Error()
	}
	consumer, err := kgo.NewClient(append(s.franzOptions(t, a), kgo.ConsumerGroup(a.topic+"-franz-go"), kgo.ConsumeTopics(a.topic))...)
	must(t, err)
	defer consumer.Close()
	for {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err.Error()
		}
		for record := range fetches.RecordsAll() {
			if record.Offset != sent.Offset {
				continue
			}
			if err := consumer.CommitRecords(ctx, record); err != nil {
				return err.Error()
			}
			return "read " + string(record.Value)
		}
	}
}
