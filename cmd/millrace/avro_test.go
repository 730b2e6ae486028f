package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/experiments/target"
	"github.com/millrace/millrace/experiments/target/authority"
)

const (
	firstOrder  = `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"}]}`
	secondOrder = `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},{"name":"note","type":["null","string"],"default":null}]}`
)

// newAvroShell also returns the --registry flag, with a space before it.
func newAvroShell(t *testing.T, config millrace.Config) (shell, string) {
	t.Helper()
	t.Parallel()
	config.DataDir, config.HTTP = t.TempDir(), target.AnyPort
	broker, err := millrace.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = broker.Close() })
	return shell{t, broker, "--bootstrap=" + broker.Addr()}, " --registry=" + broker.HTTPAddr()
}

func TestAvroIsWrittenAndReadThroughASchemaChange(t *testing.T) {
	s, registry := newAvroShell(t, millrace.Config{})
	file := filepath.Join(t.TempDir(), "order.avsc")
	if err := os.WriteFile(file, []byte("\uFEFF"+strings.ReplaceAll(firstOrder, ",", ",\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	s.produce("\uFEFF{\"id\":9223372036854775807}\r\n\r\n null \n", "t --value-schema "+file+registry)
	s.prints("\x00\x00\x00\x00\x01\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01\n\n", "consume t -e")
	s.produce(`{"id":2,"note":"n"}`, "t --value-schema "+secondOrder+registry)
	s.produce(`{"id":3}`, "t"+registry)
	s.produce(`{"id":4}`, "t --value-schema id:1"+registry)

	lines := func(all ...string) string { return strings.Join(all, "\n") + "\n" }
	s.prints(lines(`{"id":9223372036854775807}`, `null`, `{"id":2,"note":"n"}`, `{"id":3,"note":null}`, `{"id":4}`), "consume t -e"+registry)
	s.prints(lines(`{"id":9223372036854775807,"note":null}`), "consume t -n 1 --value-schema latest"+registry)
	s.prints(lines(`{"id":2}`), "consume t -n 1 --from 2 --value-schema 1"+registry)

	s.ends(s.start(strings.NewReader(lines(`{"id":5}`, `{"id":6,"note":7}`)), nil, "produce t"+registry), exitFailure,
		"line 2: value: field note: want union [null, string], not 7", "with 1 record acknowledged")
	s.fails("field id: long cannot be read as int", "produce t --value-schema "+strings.Replace(firstOrder, "long", "int", 1)+registry)
	s.fails("that a broker has as --http", "produce t --registry "+s.broker.Addr())
	s.fails("Subject 'none-value' not found. Give the first schema with --value-schema", "produce none"+registry)
	s.ends(s.start(strings.NewReader(lines(`{`, `"id":7}`)), nil, "produce t"+registry), exitFailure, "line 1: value: it is not JSON", "on each line")
	s.fails("the default of field note does not suit", "consume t -e --value-schema "+strings.Replace(secondOrder, `"default":null`, `"default":1`, 1)+registry)
	s.fails("partition 0, offset 0: value: written with schema 1: field id: long cannot be read as string",
		"consume t -e --value-schema "+strings.Replace(firstOrder, "long", "string", 1)+registry)
}

func TestAvroKeysAndReferences(t *testing.T) {
	s, registry := newAvroShell(t, millrace.Config{})
	client, err := sr.NewClient(sr.URLs(s.broker.HTTPAddr()))
	if err == nil {
		_, err = client.CreateSchema(t.Context(), "order", sr.Schema{Schema: firstOrder})
	}
	if err == nil {
		_, err = client.CreateSchema(t.Context(), "orders", sr.Schema{Schema: `{"type":"array","items":"Order"}`, References: []sr.SchemaReference{{Name: "Order", Subject: "order", Version: 1}}})
	}
	if err != nil {
		t.Fatal(err)
	}
	const plain = "\"a:b\":[{\"id\":1}]\nnull:null\n"
	s.produce(plain, `t --key-separator : --key-schema "string" --value-schema subject:orders`+registry)
	s.prints(plain, "consume t -e --key-separator : --avro --avro-key"+registry)
	exported := s.ok("consume t -e --json --avro --avro-key" + registry)
	if !strings.Contains(exported, `"key":"a:b","value":[{"id":1}],`) {
		t.Errorf("got %s", exported)
	}
	s.produce(exported, "copy --json --key-schema subject:t-key --value-schema subject:orders"+registry)
	s.prints(s.ok("consume t -e --key-separator :"), "consume copy -e --key-separator :")
	s.produce("text\n", `keys --key 7 --key-schema "int"`+registry)
	s.produce("\uFEFF8=more\n", "keys --key-separator = --avro-key"+registry)
	s.prints("7 text\n8 more\n", "consume keys -e --avro-key"+registry, "--key-separator", " ")
}

func TestAGroupStopsBeforeARecordThatIsNotAvro(t *testing.T) {
	s, registry := newAvroShell(t, millrace.Config{Settings: map[string]string{"group.initial.rebalance.delay.ms": "0"}})
	s.produce("1\n", `t --value-schema "int"`+registry)
	s.produce("text\n\x00\x00\x00\x00\x09\x02\n", "t")
	s.produce("2\n", "t"+registry)
	consume := func(words string, wantStatus int, want string, mentions ...string) {
		t.Helper()
		var output strings.Builder
		if s.ends(s.start(nil, &output, "consume t -e -g g "+words), wantStatus, mentions...); output.String() != want {
			t.Errorf("%s printed %q", words, &output)
		}
	}
	consume(registry, exitFailure, "1\n", "offset 1: value: it is not Avro", "--skip-invalid")
	// A path that is no registry says nothing about the record.
	consume("--skip-invalid"+registry+"/elsewhere", exitFailure, "", "skipped partition 0, offset 1", "offset 2: value: schema 9: the registry answered 404")
	consume("--skip-invalid"+registry, 0, "2\n", "skipped partition 0, offset 2")
}

func TestTheRegistryTakesTheKafkaClientsTLSAndUser(t *testing.T) {
	ca, err := authority.New(t.TempDir(), "ca")
	if err != nil {
		t.Fatal(err)
	}
	identity, err := ca.Issue("broker", "127.0.0.1")
	if err != nil {
		t.Fatal(err)
	}
	s, registry := newAvroShell(t, millrace.Config{Listen: "SASL_SSL://" + target.AnyPort, Settings: map[string]string{
		"ssl.keystore.location": identity.Both, "sasl.initial.user": "admin", "sasl.initial.password": "hunter2-admin",
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:admin",
	}})
	login := " -X security.protocol=SASL_SSL -X sasl.mechanism=SCRAM-SHA-256 -X sasl.username=admin -X sasl.password=hunter2-admin -X ssl.truststore.location=" + ca.File
	s.produce("1\n", `t --value-schema "int"`+registry+login)
	s.prints("1\n", "consume t -e"+registry+login)
	status, _, stderr := runWords(t.Context(), "consume t -e --registry https://admin:hunter2-wrong@"+s.broker.HTTPAddr()+login, s.bootstrap)
	if status != exitFailure || !strings.Contains(stderr, "401") || strings.Contains(stderr, "hunter2") {
		t.Errorf("with a wrong password: status %d, and %q", status, stderr)
	}
}

func TestAvroMistakesAreUsageErrors(t *testing.T) {
	for words, mention := range map[string]string{
		"produce t --avro":                                     "needs --registry",
		"consume t --skip-invalid":                             "needs --registry",
		"consume t --registry 127.0.0.1:1 --avro-key":          "--key-separator",
		"produce t --registry ftp://127.0.0.1:1":               "HOST:PORT",
		"produce t --registry 127.0.0.1:1 --value-schema id:x": "no id",
		"produce t --registry 127.0.0.1:1 --value-schema none": "no such file",
		"produce t --registry 127.0.0.1:1 --value-schema {}":   `"type" is missing`,
	} {
		expectOneLine(t, exitUsage, mention, words, "--bootstrap=127.0.0.1:1")
	}
}
