package main

import (
	"encoding/json"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestCompletionOffersCommandsSettingsAndTheClustersNames(t *testing.T) {
	s := newShell(t)
	s.ok("topic create orders")
	s.ok("topic create offers")
	s.ok("topic create payments")
	client, err := kgo.NewClient(kgo.SeedBrokers(s.broker.Addr()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for _, group := range []string{"billing", "b$(date)"} {
		if err := kadm.NewClient(client).CommitAllOffsets(t.Context(), group, kadm.Offsets{"orders": {0: {Topic: "orders"}}}); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string]string{
		"lo":                                  "log",
		"serve --set num.par":                 "num.partitions=",
		"topic describe B o":                  "offers orders",
		"topic describe B orders ":            "",
		"topic delete B orders ":              "offers payments",
		"topic create B o":                    "",
		"consume B -X max.poll.records=5 p":   "payments",
		"consume B orders --group b":          "billing",
		"group describe B ":                   "billing",
		"group describe --client-config=no b": "",
	} {
		status, stdout, _ := runWords(t.Context(), "__completeNoDesc", strings.Split(strings.Replace(line, "B", s.bootstrap, 1), " ")...)
		if offered, _, _ := strings.Cut(stdout, ":"); status != 0 || strings.Join(strings.Fields(offered), " ") != want {
			t.Errorf("%q: exit status %d with %q, want %q", line, status, stdout, want)
		}
	}
	for _, name := range []string{"bash", "zsh", "fish"} {
		if status, stdout, _ := runWords(t.Context(), "completion", name); status != 0 || !strings.Contains(stdout, "__complete") {
			t.Errorf("%s: exit status %d", name, status)
		}
	}
	expectOneLine(t, exitUsage, "tcsh", "completion tcsh")
}

func TestVersionTellsWhatTheBinaryWasBuiltFrom(t *testing.T) {
	stamped := versionOf(&debug.BuildInfo{Main: debug.Module{Version: "v1.2.3"}, Settings: []debug.BuildSetting{
		{Key: "vcs.revision", Value: "0123456789abcdef"}, {Key: "vcs.modified", Value: "true"},
	}})
	if text := stamped.text(); !strings.HasPrefix(text, "millrace v1.2.3 (commit 0123456789ab, modified, go") {
		t.Errorf("a stamped build is %q", text)
	}
	if text := versionOf(&debug.BuildInfo{Main: debug.Module{Version: "(devel)"}}).text(); !strings.HasPrefix(text, "millrace devel (go") {
		t.Errorf("a build without a stamp is %q", text)
	}
	for _, words := range []string{"version", "--version"} {
		if status, stdout, _ := runWords(t.Context(), words); status != 0 || stdout != ownVersion().text() {
			t.Errorf("%s: exit status %d with %q", words, status, stdout)
		}
	}
	var got buildVersion
	if _, stdout, _ := runWords(t.Context(), "version --json"); json.Unmarshal([]byte(stdout), &got) != nil || got != ownVersion() {
		t.Errorf("--json gives %s", stdout)
	}
}
