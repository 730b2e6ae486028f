package main

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestConsumeHonoursTheIsolationLevel(t *testing.T) {
	s := newShell(t)
	s.produce("plain\n", "t")
	client, err := kgo.NewClient(kgo.SeedBrokers(s.broker.Addr()), kgo.TransactionalID("x"), kgo.DefaultProduceTopic("t"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for _, value := range []string{"committed", "aborted", "open"} {
		err := errors.Join(client.BeginTransaction(), client.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr())
		if value != "open" {
			err = errors.Join(err, client.EndTransaction(t.Context(), value == "committed"))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	s.prints("plain\ncommitted\naborted\nopen\n", "consume t -e")
	s.prints("plain\ncommitted\n", "consume t -e -X isolation.level=read_committed")
	s.prints("", "consume t -g late -e --from latest -X isolation.level=read_committed")
	if err := client.EndTransaction(t.Context(), kgo.TryCommit); err != nil {
		t.Fatal(err)
	}
	s.prints("open\n", "consume t -g late -n 1 -X isolation.level=read_committed")
}
