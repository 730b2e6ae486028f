package differential

import (
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/millrace/millrace/core/api"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/compatibility.md")

func TestThePageIsUpToDate(t *testing.T) {
	const path = "../../docs/compatibility.md"
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	page, err := Page(string(stored), api.Advertised(), slices.Concat(Deliberates, SecuredDeliberates))
	if err == nil && *update {
		err = os.WriteFile(path, []byte(page), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if !*update && page != string(stored) {
		t.Error("docs/compatibility.md is out of date: run go test ./experiments/differential -update")
	}
}
