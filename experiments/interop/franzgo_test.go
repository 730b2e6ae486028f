//go:build interop

package interop

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const franzPackage = "github.com/twmb/franz-go/pkg/kgo"

// TestFranzGo runs every test of franz-go's client, at the version that Millrace's go.mod names.
// Some have short deadlines, so they do not run beside the other clients.
func TestFranzGo(t *testing.T) {
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprintf("brokers=%d", size), func(t *testing.T) {
			t.Parallel()
			outcomes := runFranzTests(t, startCluster(t, size, nil))
			tally := map[string]int{}
			for _, name := range slices.Sorted(maps.Keys(outcomes)) {
				switch action := outcomes[name].action; {
				case action == "skip":
					t.Logf("skipped %s: %s", name, franzSkips[name].why)
				case slices.Contains(franzRequired, name):
					t.Logf("%-7s %s", action, name)
				}
				tally[outcomes[name].action]++
			}
			t.Logf("%d tests and subtests passed, %d skipped, %d failed", tally["pass"], tally["skip"], len(outcomes)-tally["pass"]-tally["skip"])
			for _, fault := range checkFranz(outcomes) {
				t.Error(fault)
			}
		})
	}
}

func runFranzTests(t *testing.T, c *cluster) map[string]*franzOutcome {
	log := newLog(t, "franz-go.json")
	command := newCommand(t.Context(), []string{"go", "test", "-json", "-count=1", "-vet=off", "-timeout=10m", "-parallel=8", franzPackage})
	command.Env = append(command.Env, "KGO_SEEDS="+c.bootstrap(), "KGO_TEST_RF="+strconv.Itoa(len(c.brokers)),
		"KGO_TEST_RECORDS="+cmp.Or(os.Getenv("KGO_TEST_RECORDS"), "20000"))
	command.Stdout, command.Stderr = log, t.Output()
	if err := command.Run(); err != nil {
		t.Errorf("go test: %v", err)
	}
	events, err := os.ReadFile(log.Name())
	must(t, err)
	outcomes := map[string]*franzOutcome{}
	for line := range strings.Lines(string(events)) {
		var event struct{ Action, Test, Output string }
		must(t, json.Unmarshal([]byte(line), &event))
		switch {
		case event.Test == "":
		case event.Action == "run":
			outcomes[event.Test] = &franzOutcome{action: event.Action}
		case event.Action != "output":
			outcomes[event.Test].action = event.Action
		// The lines that do not come from the testing package are the clients' logs.
		case strings.Contains(event.Output, "_test.go:"):
			outcomes[event.Test].output += event.Output
		}
	}
	return outcomes
}
