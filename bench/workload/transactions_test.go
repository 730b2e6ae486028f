package workload

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestTransactionsAreReadAndStored(t *testing.T) {
	load := mustLoad(t, "transaction-records: 1_000\ntransaction-time: 100ms\ntransaction-aborts: 0.1\n")
	if want := (Transactions{Records: 1000, Time: 100 * time.Millisecond, Aborts: 0.1}); load.Transactions != want {
		t.Errorf("got %+v", load.Transactions)
	}
	if values := load.ClientValues(); values["enable.idempotence"] != "true" || values["isolation.level"] != "read_committed" {
		t.Errorf("got %v", values)
	}
	var decoded Workload
	if encoded, err := json.Marshal(load); err != nil || json.Unmarshal(encoded, &decoded) != nil {
		t.Fatalf("%s is not read back: %v", encoded, err)
	}
	expectSame(t, decoded, load)
	// An agent or a `bench compare` that knows no transactions can still read a plain workload.
	if encoded, _ := json.Marshal(Default()); strings.Contains(string(encoded), "transaction") {
		t.Errorf("a plain workload is stored as %s", encoded)
	}
}

func TestWhatCannotGoWithTransactionsIsRefusedAtItsLine(t *testing.T) {
	const on = "transaction-records: 100\n"
	for text, want := range map[string]string{
		"transaction-aborts: 0.1":                      ":1: a share of aborts needs transactions",
		"transaction-records: -1":                      ":1: ",
		"transaction-time: 1us":                        ":1: a transaction lasts from 1ms",
		"transaction-time: 11s":                        ":1: a transaction would be open for 11s",
		on + "transaction-aborts: 1":                   ":2: ",
		on + "rate: 5":                                 ":2: a transaction would be open for 19.8s",
		on + "acks: 1":                                 ":2: transactions need acks=all",
		on + "producer: fire-and-forget":               ":2: a transaction waits for every record's answer",
		on + "backlog: 1MB":                            ":2: a backlog cannot be written in transactions",
		on + "properties: {enable.idempotence: false}": ":2: transactions need enable.idempotence=true",
		on + "properties: {max.block.ms: 5}":           ":2: a transaction cannot drop a record",
		"properties: {transactional.id: mine}":         ":1: transactional.id cannot be set",
		on + "transaction-aborts: 0.1\nproperties: {isolation.level: read_uncommitted}": ":3: with aborts the consumers need",
	} {
		if _, err := loadText(t, text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	mustLoad(t, on+"properties: {isolation.level: read_uncommitted}")
}

func TestTheTimeoutOutlastsAnyTransactionAndIsOneThatKafkaTakes(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"transaction-time: 5s":                                        65 * time.Second,
		"transaction-records: 101\nrate: 100\nproducers: 2":           62 * time.Second,
		"transaction-records: 101\nrate: 100\ntransaction-time: 10ms": 60*time.Second + 10*time.Millisecond,
		"transaction-records: 100":                                    72 * time.Second,
		"transaction-records: 100\nduration: 24h":                     11 * time.Minute,
	} {
		if load := mustLoad(t, text); load.TransactionTimeout() != want {
			t.Errorf("%q: got %v, want %v", text, load.TransactionTimeout(), want)
		}
	}
}
