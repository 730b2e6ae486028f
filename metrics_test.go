package millrace

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/core/certs/certstest"
	"github.com/millrace/millrace/core/ident"
)

// samples has a scrape's values by series, such as `millrace_topic_stored_bytes{topic="t"}`.
type samples map[string]float64

// scrapeAll adds up the series of some brokers.
func scrapeAll(brokers ...watched) samples {
	all := samples{}
	for _, w := range brokers {
		status, page := w.ask("GET /metrics")
		if status != http.StatusOK {
			w.Fatalf("/metrics gets %d: %s", status, page)
		}
		for line := range strings.Lines(page) {
			if space := strings.LastIndexByte(line, ' '); line[0] != '#' {
				value, err := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
				w.must(err)
				all[line[:space]] += value
			}
		}
	}
	return all
}

// reach waits until the series, less their prefix, have values.
func reach(want samples, brokers ...watched) {
	w := brokers[0]
	w.Helper()
	var wrong []string
	defer func() {
		if len(wrong) > 0 {
			w.Log(strings.Join(wrong, "\n"))
		}
	}()
	w.until("the metrics are right", func() bool {
		got := scrapeAll(brokers...)
		wrong = nil
		for series, value := range want {
			if actual, served := got["millrace_"+series]; !served || actual != value {
				wrong = append(wrong, fmt.Sprintf("%s is %v (served: %v), want %v", series, actual, served, value))
			}
		}
		return len(wrong) == 0
	})
}

// watchCluster starts three brokers. Each also has a TLS listener, which their HTTP ports do not follow.
func watchCluster(t *testing.T) []watched {
	w, authority := watched{T: t}, certstest.NewAuthority(t, "authority")
	given := authority.Settings(authority.Issue("broker"))
	given["http.listener.name"], given["offsets.topic.num.partitions"] = "PLAINTEXT", "1"
	voters, brokers, failures := map[int]string{1: w.unusedAddress(), 2: w.unusedAddress(), 3: w.unusedAddress()}, make([]watched, 3), make([]error, 3)
	var starting sync.WaitGroup
	for i := range brokers {
		config := Config{
			DataDir: t.TempDir(), Listen: "PLAINTEXT://127.0.0.1:0,SSL://127.0.0.1:0", HTTP: "127.0.0.1:0", Settings: given,
			NodeID: i + 1, PeerListen: voters[i+1], Voters: voters,
		}
		starting.Go(func() { brokers[i].broker, failures[i] = Start(t.Context(), config) })
	}
	starting.Wait()
	t.Cleanup(func() {
		var closing sync.WaitGroup
		for _, w := range brokers {
			if w.broker != nil {
				closing.Go(func() { _ = w.broker.Close() })
			}
		}
		closing.Wait()
	})
	w.must(errors.Join(failures...))
	for i := range brokers {
		brokers[i].T, brokers[i].base = t, "http://"+brokers[i].broker.HTTPAddr()
	}
	return brokers
}

func TestMetricsCountWhatClientsDidAndTheDocsNameThem(t *testing.T) {
	brokers := watchCluster(t)
	w, ctx := brokers[0], t.Context()
	producer := w.client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DefaultProduceTopic("orders"), kgo.ProducerBatchCompression(kgo.NoCompression()))
	admin := kadm.NewClient(producer)
	// A partition on each broker, so that a coordinator must ask the others where theirs end.
	_, err := admin.CreateTopic(ctx, 3, 1, map[string]*string{"max.message.bytes": new("1000")}, "orders")
	w.must(err)
	_, err = admin.CreateTopic(ctx, 1, 3, nil, "paid")
	w.must(err)
	for i := range int32(30) {
		w.must(producer.ProduceSync(ctx, &kgo.Record{Partition: i % 3, Value: []byte("order")}).FirstErr())
	}
	if err := producer.ProduceSync(ctx, &kgo.Record{Value: make([]byte, 2000)}).FirstErr(); !errors.Is(err, kerr.MessageTooLarge) {
		t.Fatalf("a large record gets %v", err)
	}
	// The last two have one label, and the one before has text that no label can hold.
	for _, group := range []string{"billing", "\xff\n\"", strings.Repeat("g", 300), strings.Repeat("g", 301)} {
		offsets := kadm.Offsets{}
		for partition, at := range []int64{10, 7, 1} {
			offsets.AddOffset("orders", int32(partition), at, -1)
		}
		w.must(admin.CommitAllOffsets(ctx, group, offsets))
	}
	payer := w.client(kgo.TransactionalID("payer"), kgo.DefaultProduceTopic("paid"))
	for i := range 4 {
		w.must(payer.BeginTransaction())
		if w.must(payer.ProduceSync(ctx, &kgo.Record{}).FirstErr()); i < 3 {
			w.must(payer.EndTransaction(ctx, i < 2))
		}
	}
	reach(samples{
		`topic_produced_records_total{topic="orders"}`: 30, `appended_records_total`: 30 + 3*(4+3),
		`request_duration_seconds_count{api="Produce"}`:                   30 + 1 + 4,
		`partition_errors_total{api="Produce",error="MESSAGE_TOO_LARGE"}`: 1,

		`consumer_lag_records{group="billing",topic="orders"}`:                          12,
		"consumer_lag_records{group=\"\uFFFD" + `\n\"",topic="orders"}`:                 12,
		`consumer_lag_records{group="` + strings.Repeat("g", 256) + `",topic="orders"}`: 24,

		`groups`: 4, `committed_offsets`: 12, `transactions_total{outcome="commit"}`: 2, `transactions_total{outcome="abort"}`: 1,
		`open_transactions`: 1, `transactional_ids`: 1, `max_unstable_records`: 1, `producer_ids`: 3 + 3,
		`controller`: 1, `live_brokers`: 3 * 3, `offline_partitions`: 0, `under_replicated_partitions`: 0,
	}, brokers...)
	got := scrapeAll(brokers...)
	if stored := got[`millrace_topic_stored_bytes{topic="orders"}`]; stored == 0 || stored != got[`millrace_topic_produced_bytes_total{topic="orders"}`] ||
		got[`millrace_request_bytes_total{api="Produce"}`] < stored || got["millrace_flush_duration_seconds_count"] < 30 || got["millrace_elections_won_total"] < 4 {
		t.Errorf("bytes, flushes or elections do not add up in %v", got)
	}
	checkDocumentedMetrics(w, got)

	// Without one partition's leader there is no true sum.
	coordinator := w.broker.cluster.Leaders.Of(w.broker.cluster.Image().Topics["__consumer_offsets"].Partitions[0].Group).Leader
	victim := slices.IndexFunc(brokers, func(b watched) bool { return b.broker.cluster.Self() != coordinator && coordinator != ident.NoBroker })
	w.must(brokers[victim].broker.Close())
	left := slices.Delete(slices.Clone(brokers), victim, victim+1)
	reach(samples{`consumer_lag_omitted{reason="no_leader"}`: 3, `offline_partitions`: 2 * 1, `live_brokers`: 2 * 2, `under_replicated_partitions`: 2}, left...)
	if lag, shown := scrapeAll(left...)[`millrace_consumer_lag_records{group="billing",topic="orders"}`]; shown {
		t.Errorf("a lag of %v is shown with a partition missing", lag)
	}
}

var (
	metricName  = regexp.MustCompile(`\b(?:millrace|process|go)_[a-z_]*[a-z]\b`)
	metricUse   = regexp.MustCompile(`\b((?:millrace|process|go)_[a-z_]+)\{([^}]*)\}`)
	labelName   = regexp.MustCompile(`(?:^|[{,] ?)([a-z]+)`)
	labelGroups = regexp.MustCompile(`by \(([^)]*)\)|\{\{([a-z]+)\}\}`)
	// A command may pick metrics by the start of their names.
	grepPrefix = regexp.MustCompile(`grep \^[a-z_]+`)
	// Series of a histogram are known by its name too.
	histogramPart = regexp.MustCompile(`_(bucket|sum|count)$`)
)

// checkDocumentedMetrics holds the docs and the dashboard against a scrape, and the scrape against docs/monitoring.md.
func checkDocumentedMetrics(w watched, got samples) {
	served := map[string][]string{}
	for series := range got {
		name, labels, _ := strings.Cut(series, "{")
		names := []string{"instance", "job"} // Prometheus adds these.
		for _, label := range labelName.FindAllStringSubmatch(labels, -1) {
			names = append(names, label[1])
		}
		served[name], served[histogramPart.ReplaceAllString(name, "")] = names, names
	}
	check := func(where, text string) (labels []string) {
		for _, name := range metricName.FindAllString(text, -1) {
			if labels = append(labels, served[name]...); served[name] == nil {
				w.Errorf("%s names %s, which is not served", where, name)
			}
		}
		for _, use := range metricUse.FindAllStringSubmatch(text, -1) {
			for _, label := range labelName.FindAllStringSubmatch(use[2], -1) {
				if !slices.Contains(served[use[1]], label[1]) {
					w.Errorf("%s gives %s the label %s, which it lacks", where, use[1], label[1])
				}
			}
		}
		return labels
	}
	read := func(path string) string {
		content, err := os.ReadFile(path)
		w.must(err)
		return string(content)
	}
	pages, _ := filepath.Glob("docs/*.md")
	for _, path := range append(pages, "README.md") {
		check(path, grepPrefix.ReplaceAllString(read(path), ""))
	}
	listed := metricName.FindAllString(read("docs/monitoring.md"), -1)
	for name := range served {
		if strings.HasPrefix(name, "millrace_") && !slices.Contains(listed, histogramPart.ReplaceAllString(name, "")) {
			w.Errorf("docs/monitoring.md lacks %s", name)
		}
	}

	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr, LegendFormat string }
		}
		Templating struct{ List []struct{ Query string } }
	}
	w.must(json.Unmarshal([]byte(read("docs/grafana.json")), &dashboard))
	for _, variable := range dashboard.Templating.List {
		check("a variable of the dashboard", variable.Query)
	}
	queries := 0
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries++
			labels := check("panel "+panel.Title, target.Expr)
			for _, group := range labelGroups.FindAllStringSubmatch(target.Expr+target.LegendFormat, -1) {
				for label := range strings.SplitSeq(group[1]+group[2], ", ") {
					if !slices.Contains(labels, label) {
						w.Errorf("panel %s goes by the label %s, which its metrics lack", panel.Title, label)
					}
				}
			}
		}
	}
	if queries < len(dashboard.Panels)/2 || queries == 0 {
		w.Errorf("only %d queries were found in the dashboard", queries)
	}
}

func TestABrokerThatRemembersAllTheProducersItMayRefusesOnlyNewOnes(t *testing.T) {
	t.Parallel()
	w := watch(t, Config{Settings: map[string]string{"producer.id.max.count": "2"}})
	send := func(client *kgo.Client, topic string) error {
		return client.ProduceSync(t.Context(), &kgo.Record{Topic: topic}).FirstErr()
	}
	first := w.client(kgo.AllowAutoTopicCreation())
	w.must(errors.Join(send(first, "a"), send(first, "b")))
	if err := send(w.client(), "a"); !errors.Is(err, kerr.PolicyViolation) {
		t.Errorf("one producer too many gets %v", err)
	}
	w.must(errors.Join(send(first, "a"), send(w.client(kgo.DisableIdempotentWrite()), "a")))
	_, err := kadm.NewClient(first).DeleteTopic(t.Context(), "b")
	w.must(err)
	reach(samples{"producer_ids": 1, "producer_ids_limit": 2}, w)
	w.must(send(w.client(), "a"))
}
