package survey

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace/bench/observation"
	"github.com/millrace/millrace/experiments/target"
)

func TestASurveyThatFailsKeepsItsRunsAndDeletesItsData(t *testing.T) {
	out, data, broken := filepath.Join(t.TempDir(), "new"), t.TempDir(), errors.New("no more")
	s := Survey{Name: "example", Measure: func(_ context.Context, lab *Lab) error {
		log := filepath.Join(lab.DataDir, "0.log")
		lab.Record(observation.Run{System: "a", Case: "good", Round: 1, Values: map[string]float64{"rate": 3}}, os.WriteFile(log, nil, 0o600))
		lab.Record(observation.Run{System: "a", Case: "bad", Round: 1}, fmt.Errorf("read %s: 5 MB/s is too slow", log))
		return broken
	}}
	if _, err := s.Run(t.Context(), Options{Out: out, DataDir: data, Log: io.Discard}); !errors.Is(err, broken) {
		t.Fatalf("Run says: %v", err)
	}
	set, err := observation.Read(out)
	if err != nil {
		t.Fatal(err)
	}
	if set.Complete || len(set.Runs) != 2 || set.Runs[0].Error != "" || set.Runs[1].Error != "read …/0.log: 5 MB/s is too slow" {
		t.Errorf("complete is %v, with the runs %+v", set.Complete, set.Runs)
	}
	if left, err := os.ReadDir(data); err != nil || len(left) > 0 {
		t.Errorf("the data folder has %v: %v", left, err)
	}
}

func TestAKafkaThatCannotRunIsSkippedByName(t *testing.T) {
	empty := t.TempDir()
	t.Chdir(empty)
	for _, name := range []string{"PATH", "JAVA_HOME", "HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, empty)
	}
	lab := &Lab{Options: Options{Log: io.Discard}, set: &observation.Set{}}
	if kinds := lab.Brokers(t.Context()); !slices.Equal(kinds, []target.Kind{target.Millrace}) {
		t.Errorf("the brokers are %v", kinds)
	}
	if skips := lab.set.Skipped; len(skips) != 1 || skips[0].What != "Apache Kafka" || skips[0].Why == "" || strings.Contains(skips[0].Why, empty) {
		t.Errorf("skipped: %+v", skips)
	}
}

func TestRoundsAlternate(t *testing.T) {
	things := []string{"A", "B"}
	if got := slices.Concat(InTurn(1, things), InTurn(2, things), InTurn(3, things)); strings.Join(got, "") != "ABBAAB" {
		t.Errorf("the order is %v", got)
	}
}

func TestASecondSurveyInAFolderKeepsTheFirst(t *testing.T) {
	options := Options{Out: t.TempDir(), DataDir: t.TempDir(), Log: io.Discard}
	for _, name := range []string{"first", "second"} {
		if _, err := (Survey{Name: name, Measure: func(context.Context, *Lab) error { return nil }}).Run(t.Context(), options); err != nil {
			t.Fatal(err)
		}
	}
	latest, err := observation.Read(options.Out)
	kept, _ := filepath.Glob(filepath.Join(options.Out, "observations-*.json")) // The pattern is well formed.
	if err != nil || latest.Name != "second" || len(kept) != 1 {
		t.Fatalf("the latest is %+v (%v), beside %v", latest, err, kept)
	}
	if content, err := os.ReadFile(kept[0]); err != nil || !strings.Contains(string(content), `"first"`) {
		t.Errorf("%s holds %s: %v", kept[0], content, err)
	}
}
