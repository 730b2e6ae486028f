//go:build interop

package interop

import (
	"errors"
	"fmt"
	"math/big"
	"testing"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

// franzAvro is franz-go's registry client and framing, with hamba/avro's own codec and resolution.
type franzAvro struct {
	t        *testing.T
	cluster  *cluster
	registry *sr.Client
}

type nativeOrder struct {
	ID     int64     `avro:"id"`
	Note   *string   `avro:"note"`
	Total  *big.Rat  `avro:"total"`
	At     time.Time `avro:"at"`
	Seal   []byte    `avro:"seal"`
	Added2 int64     `avro:"added2"`
	Added3 int64     `avro:"added3"`
	Added4 int64     `avro:"added4"`
}

func newFranzAvro(t *testing.T, c *cluster, urls []string) franzAvro {
	registry, err := sr.NewClient(sr.URLs(urls...))
	must(t, err)
	return franzAvro{t, c, registry}
}

func (f franzAvro) parse(text string) avro.Schema {
	schema, err := avro.ParseWithCache(text, "", &avro.SchemaCache{})
	must(f.t, err)
	return schema
}

func (f franzAvro) write(schema string, orders []order) error {
	var serde sr.Serde
	register := func(subject, text string, sample any) error {
		created, err := f.registry.CreateSchema(f.t.Context(), subject, sr.Schema{Schema: text})
		if refused, ok := errors.AsType[*sr.ResponseError](err); ok {
			return fmt.Errorf("%d: %w", refused.StatusCode, err)
		}
		serde.Register(created.ID, sample, sr.EncodeFn(func(v any) ([]byte, error) { return avro.Marshal(f.parse(text), v) }))
		return err
	}
	if err := errors.Join(register(ordersTopic+"-key", `"long"`, int64(0)), register(ordersTopic+"-value", schema, nativeOrder{})); err != nil {
		return err
	}
	var records []*kgo.Record
	for _, o := range orders {
		at, err := time.Parse(time.RFC3339, o.At)
		must(f.t, err)
		total, _ := new(big.Rat).SetString(o.Total)
		native := nativeOrder{o.ID, o.Note, total, at, nil, o.Added2, o.Added3, o.Added4}
		for _, r := range o.Seal {
			native.Seal = append(native.Seal, byte(r))
		}
		records = append(records, &kgo.Record{Topic: ordersTopic, Key: serde.MustEncode(o.ID), Value: serde.MustEncode(native)})
	}
	return f.cluster.client.ProduceSync(f.t.Context(), records...).FirstErr()
}

func decodeAs[T any](f franzAvro, reader string, framed []byte) (decoded T) {
	id, body, err := new(sr.ConfluentHeader).DecodeID(framed)
	must(f.t, err)
	writer, err := f.registry.SchemaByID(f.t.Context(), id)
	must(f.t, err)
	resolved, err := avro.NewSchemaCompatibility().Resolve(f.parse(reader), f.parse(writer.Schema))
	must(f.t, err)
	must(f.t, avro.Unmarshal(resolved, body, &decoded))
	return decoded
}

func (f franzAvro) read(schema string, _ int) (orders []order, err error) {
	for _, record := range f.cluster.readAll(f.t, ordersTopic, kgo.ReadUncommitted()) {
		n := decodeAs[nativeOrder](f, schema, record.Value)
		if key := decodeAs[int64](f, `"long"`, record.Key); key != n.ID {
			return nil, fmt.Errorf("order %d has the key %d", n.ID, key)
		}
		o := order{n.ID, n.Note, n.Total.FloatString(2), n.At.UTC().Format(time.RFC3339Nano), "", n.Added2, n.Added3, n.Added4}
		for _, b := range n.Seal {
			o.Seal += string(rune(b))
		}
		orders = append(orders, o)
	}
	return orders, nil
}

// answers returns a check of a call's results, by how they print.
func answers(t *testing.T, want string) func(any, error) {
	return func(got any, err error) {
		t.Helper()
		if refused, ok := errors.AsType[*sr.ResponseError](err); ok {
			got, err = fmt.Sprint("error ", refused.ErrorCode), nil
		}
		if err != nil || fmt.Sprint(got) != want {
			t.Fatalf("got %v and %v, want %s", got, err, want)
		}
	}
}

func (f franzAvro) administer() {
	t, ctx, client := f.t, f.t.Context(), f.registry
	unit := sr.Schema{Schema: `{"type":"enum","name":"go.Unit","symbols":["EUR"]}`}
	wider := sr.Schema{Schema: `{"type":"enum","name":"go.Unit","symbols":["EUR","USD"]}`}
	price := sr.Schema{Schema: `{"type":"array","items":"go.Unit"}`, References: []sr.SchemaReference{{Name: "go.Unit", Subject: "go/unit", Version: 1}}}
	answers(t, "[AVRO]")(client.SupportedTypes(ctx))
	first, err := client.CreateSchema(ctx, "go/unit", unit)
	must(t, err)
	second, err := client.CreateSchema(sr.WithParams(ctx, sr.Normalize), "go/price", price)
	must(t, err)
	answers(t, fmt.Sprint(first))(client.LookupSchema(ctx, "go/unit", unit))
	answers(t, unit.Schema)(client.SchemaTextByID(ctx, first.ID))
	answers(t, price.Schema)(client.SchemaTextByVersion(ctx, "go/price", -1))
	answers(t, fmt.Sprint(price))(client.SchemaByID(ctx, second.ID))
	answers(t, "[go/unit]")(client.SubjectsByID(ctx, first.ID))
	answers(t, fmt.Sprint([]sr.SubjectSchema{second}))(client.SchemaReferences(ctx, "go/unit", 1))
	answers(t, fmt.Sprint([]sr.SubjectSchema{second, first}))(client.AllSchemas(sr.WithParams(ctx, sr.SubjectPrefix("go/"))))

	answers(t, "{true []}")(client.CheckCompatibility(ctx, "go/unit", -2, wider))
	must(t, client.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatFullTransitive}, "go/unit")[0].Err)
	level := client.Compatibility(ctx, "go/unit")[0]
	answers(t, "FULL_TRANSITIVE")(level.Level, level.Err)
	answers(t, "{false [version 1 cannot read what the new schema writes: reader go.Unit is missing symbol USD, and has no default]}")(
		client.CheckCompatibility(sr.WithParams(ctx, sr.Verbose), "go/unit", -1, wider))
	must(t, client.ResetCompatibility(ctx, "go/unit")[0].Err)

	must(t, client.SetMode(ctx, sr.ModeImport, "go/old")[0].Err)
	mode := client.Mode(ctx, "go/old")[0]
	answers(t, "IMPORT")(mode.Mode, mode.Err)
	answers(t, "5000")(client.RegisterSchema(ctx, "go/old", wider, 5000, 3))
	answers(t, "[3]")(client.SubjectVersions(ctx, "go/old"))
	must(t, client.ResetMode(ctx, "go/old")[0].Err)

	answers(t, "error 42206")(client.DeleteSubject(ctx, "go/unit", sr.SoftDelete))
	must(t, client.DeleteSchema(ctx, "go/price", -1, sr.SoftDelete))
	answers(t, "[1]")(client.DeleteSubject(ctx, "go/price", sr.HardDelete))
	answers(t, "error 40403")(client.SchemaByID(ctx, second.ID))
	answers(t, "[go/old go/unit]")(client.Subjects(sr.WithParams(ctx, sr.SubjectPrefix("go/"))))
}
