//go:build interop

package interop

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/millrace/millrace/experiments/target"
)

const ordersTopic = "orders"

// order is a record of any version of orderSchema, as the clients exchange it in JSON.
type order struct {
	ID    int64   `json:"id"`
	Note  *string `json:"note"`
	Total string  `json:"total"`
	At    string  `json:"at"`
	Seal  string  `json:"seal"`
	// Each later version adds one of these. None that is there is 0.
	Added2 int64 `json:"added2,omitempty"`
	Added3 int64 `json:"added3,omitempty"`
	Added4 int64 `json:"added4,omitempty"`
}

func (o *order) added(version int) *int64 {
	return []*int64{&o.Added2, &o.Added3, &o.Added4}[version-2]
}

// orderSchema gives each added field its version as its default.
func orderSchema(version int) string {
	fields := `{"name":"id","type":"long"}, {"name":"note","type":["null","string"],"default":null},
		{"name":"total","type":{"type":"bytes","logicalType":"decimal","precision":12,"scale":2}},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}}, {"name":"seal","type":"bytes"}`
	for v := 2; v <= version; v++ {
		fields += fmt.Sprintf(`, {"name":"added%d","type":"long","default":%[1]d}`, v)
	}
	return `{"type":"record","name":"Order","namespace":"shop","doc":"An order.","fields":[` + fields + `]}`
}

// avroClient writes and reads ordersTopic, with the order's id as an Avro key.
type avroClient interface {
	write(schema string, orders []order) error
	read(schema string, count int) ([]order, error)
}

// startRegistry returns three brokers and their HTTP addresses.
func startRegistry(t *testing.T) (c *cluster, urls []string) {
	var ports target.Ports
	t.Cleanup(ports.Release)
	c = startCluster(t, 3, map[string]string{"group.initial.rebalance.delay.ms": "0"})
	must(t, target.StopAll(c.brokers))
	for _, broker := range c.brokers {
		address, err := ports.Reserve()
		must(t, err)
		broker.HTTP, urls = address, append(urls, "http://"+address)
	}
	c.restart(t, 1, 2, 3)
	return c, urls
}

// Each broker is killed in turn, so the one that clients ask first dies, and so does the
// controller. Each time another client is the first to bring a new schema.
func TestSchemasChangeWhileBrokersDie(t *testing.T) {
	t.Parallel()
	c, urls := startRegistry(t)
	c.createTopic(t, ordersTopic, 3)
	names := []string{"franz-go", "confluent-kafka", "millrace"}
	clients := []avroClient{newFranzAvro(t, c, urls), startPythonAvro(t, c, urls), commandAvro{t, c, urls}}

	var want []order
	for version := 1; version <= 4; version++ {
		victim := int32(version - 1)
		if victim > 0 {
			c.brokers[victim-1].Kill()
			for i := range want {
				*want[i].added(version) = int64(version)
			}
		}
		for turn := range clients {
			i := (version + 2 + turn) % len(clients)
			orders := newOrders(len(want), version)
			if err := clients[i].write(orderSchema(version), orders); err != nil {
				t.Fatalf("%s writing version %d: %v", names[i], version, err)
			}
			want = append(want, orders...)
		}
		for i, client := range clients {
			broken := strings.Replace(orderSchema(version), `"type":"bytes"}`, `"type":"bytes"},{"name":"vat","type":"int"}`, 1)
			if err := client.write(broken, newOrders(0, version)); err == nil || !strings.Contains(err.Error(), "409") || !strings.Contains(err.Error(), "field vat") {
				t.Fatalf("%s writing an incompatible schema: %v", names[i], err)
			}
			got, err := client.read(orderSchema(version), len(want))
			slices.SortFunc(got, func(a, b order) int { return cmp.Compare(a.ID, b.ID) })
			if err != nil || asJSON(t, got) != asJSON(t, want) {
				t.Fatalf("%s reading as version %d: %v\n got %s\nwant %s", names[i], version, err, asJSON(t, got), asJSON(t, want))
			}
		}
		if victim > 0 {
			c.restart(t, victim)
			c.awaitPartitions(t, ordersTopic, c.settled)
		}
		checkVersions(t, urls, version)
	}
}

func newOrders(first, version int) []order {
	orders := make([]order, 4)
	for i := range orders {
		n := first + i
		orders[i] = order{ID: 1<<62 + int64(n), Total: fmt.Sprintf("%d.05", n-20), At: fmt.Sprintf("2024-02-29T12:00:%02d.123Z", n), Seal: "\x00\u00ffa"}
		if n%2 == 0 {
			orders[i].Note = new("größer \n 😀")
		}
		for v := 2; v <= version; v++ {
			*orders[i].added(v) = int64(-v)
		}
	}
	return orders
}

// checkVersions wants every broker to show the same versions, one for each schema
// however the three clients spelt it.
func checkVersions(t *testing.T, urls []string, count int) {
	t.Helper()
	var first string
	for _, url := range urls {
		client, err := sr.NewClient(sr.URLs(url))
		must(t, err)
		versions, err := client.Schemas(t.Context(), ordersTopic+"-value")
		must(t, err)
		if first = cmp.Or(first, asJSON(t, versions)); len(versions) != count || asJSON(t, versions) != first {
			t.Fatalf("%s has %s, and should have %d versions as in %s", url, asJSON(t, versions), count, first)
		}
	}
}

func TestSchemasAreAdministered(t *testing.T) {
	t.Parallel()
	c, urls := startRegistry(t)
	t.Run("confluent-kafka", func(t *testing.T) {
		_, err := startPythonAvro(t, c, urls).ask(pythonRequest{Method: "administer"})
		must(t, err)
	})
	t.Run("franz-go", func(t *testing.T) { newFranzAvro(t, c, urls).administer() })
}
