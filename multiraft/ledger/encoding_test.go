package ledger

import (
	"bytes"
	"slices"
	"testing"
)

func TestARoundOfCommandsSurvivesEncoding(t *testing.T) {
	want := [][]byte{[]byte("first"), {}, bytes.Repeat([]byte{7}, 70_000)}
	entry := Entry{Kind: Command}
	for _, command := range want {
		entry.AddCommand(command)
	}
	decoded, err := DecodeEntries(entry.AppendTo(nil))
	if err != nil || !slices.EqualFunc(slices.Collect(decoded[0].Commands()), want, bytes.Equal) {
		t.Fatalf("the commands changed, or could not be decoded: %v", err)
	}
	if entry.Kind = Membership; len(slices.Collect(entry.Commands())) > 0 {
		t.Error("a change of members has commands")
	}
	for _, length := range []int{2, 6, len(entry.Data) - 1} {
		if _, err := DecodeEntries(Entry{Kind: Command, Data: entry.Data[:length]}.AppendTo(nil)); err == nil {
			t.Errorf("a round cut to %d bytes was decoded", length)
		}
	}
}
