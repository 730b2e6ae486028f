//go:build interop

package interop

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const franzPackage = "github.com/twmb/franz-go/pkg/kgo"

// franzLeftOut has the tests that need what Millrace lacks, and do not find that out for themselves.
var franzLeftOut = map[string]string{"TestTxnEtl": "it needs transactions"}

// franzSkips matches the reasons for which a test may skip itself. Any other skip is a failure.
var franzSkips = regexp.MustCompile(`broker (does not support (KIP-848|share groups)|still takes produce v2)`)

// TestFranzGo runs franz-go's own integration tests, at the version that Millrace's go.mod names.
// Some have short deadlines, so they do not run beside the other clients.
func TestFranzGo(t *testing.T) {
	names := franzIntegrationTests(t)
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprintf("brokers=%d", size), func(t *testing.T) {
			t.Parallel()
			outcomes := runFranzTests(t, startCluster(t, size), names)
			for _, name := range names {
				if outcomes[name] == nil {
					t.Errorf("%s did not run", name)
				}
			}
			reportFranzTests(t, outcomes)
		})
	}
}

// franzIntegrationTests returns the tests that call franz-go's helpers for
// reaching a broker. The package's other tests say nothing about one.
func franzIntegrationTests(t *testing.T) (names []string) {
	helpers := []string{"newTestClient", "adm", "tmpTopic", "tmpTopicPartitions"}
	dir, err := run(t.Context(), "", []string{"go", "list", "-f", "{{.Dir}}", franzPackage})
	must(t, err)
	paths, err := filepath.Glob(filepath.Join(strings.TrimSpace(dir), "*_test.go"))
	must(t, err)
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		must(t, err)
		for _, declaration := range file.Decls {
			function, ok := declaration.(*ast.FuncDecl)
			if !ok || !strings.HasPrefix(function.Name.Name, "Test") || franzLeftOut[function.Name.Name] != "" {
				continue
			}
			for node := range ast.Preorder(function) {
				if name, ok := node.(*ast.Ident); ok && slices.Contains(helpers, name.Name) {
					names = append(names, function.Name.Name)
					break
				}
			}
		}
	}
	if !slices.Contains(names, "TestGroupETL") {
		t.Fatalf("franz-go's main integration test is not among %v", names)
	}
	return names
}

// franzOutcome is what `go test -json` said of one test.
type franzOutcome struct {
	action string // the last: pass, fail or skip, unless the test never ended
	output []string
}

func runFranzTests(t *testing.T, c *cluster, names []string) map[string]*franzOutcome {
	log := newLog(t, "franz-go.json")
	command := newCommand(t.Context(), []string{
		"go", "test", "-json", "-count=1", "-vet=off", "-timeout=10m", "-parallel=8",
		"-run", "^(" + strings.Join(names, "|") + ")$", franzPackage,
	})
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
			outcomes[event.Test].output = append(outcomes[event.Test].output, event.Output)
		}
	}
	return outcomes
}

func reportFranzTests(t *testing.T, outcomes map[string]*franzOutcome) {
	var passed, skipped int
	for _, name := range slices.Sorted(maps.Keys(outcomes)) {
		action, output := outcomes[name].action, strings.Join(outcomes[name].output, "")
		switch reason := franzSkips.FindString(output); {
		case action == "pass":
			passed++
			t.Logf("passed    %s", name)
		case action == "skip" && reason != "":
			skipped++
			t.Logf("skipped   %s: %s", name, reason)
		default:
			t.Errorf("FAILED    %s (%s)\n%.2000s", name, action, output)
		}
	}
	for name, reason := range franzLeftOut {
		t.Logf("left out  %s: %s", name, reason)
	}
	t.Logf("%d passed, %d skipped, %d failed, %d left out", passed, skipped, len(outcomes)-passed-skipped, len(franzLeftOut))
}
