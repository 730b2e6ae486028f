package settings

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "# a comment\nnum.partitions=3\nlog.cleanup.policy=compact,\\\n  delete\nbroker.rack=caf\u00e9\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, content := range map[string]string{
		"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"BOM": "\ufeff" + strings.TrimPrefix(clean, "# a comment\n"), "UTF-16": utf16, "Latin-1": strings.ReplaceAll(clean, "\u00e9", "\xe9"),
		"stray spaces": strings.NewReplacer("=", " =\t", "\n", "  \n ").Replace(clean), "no-break spaces": strings.ReplaceAll(clean, "=", "\u00a0=\u00a0"),
		"no last newline": strings.TrimSpace(clean),
	} {
		path := filepath.Join(t.TempDir(), "server.properties")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		want := map[string]string{"num.partitions": "3", "log.cleanup.policy": "compact,delete", "broker.rack": "caf\u00e9"}
		if got, err := ReadFile(path); err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestAMistakeIsNamed(t *testing.T) {
	for _, c := range [][3]string{
		{"num.partition", "3", `unknown setting "num.partition"; did you mean "num.partitions"?`},
		{"colour", "red", `unknown setting "colour"`},
		{"num.partitions", "0", `setting num.partitions is "0", and must be a whole number from 1 to 2147483647`},
		{"write.caching", "yes", `setting write.caching is "yes", and must be true or false`},
		{"log.retention.bytes", "1GB", `setting log.retention.bytes is "1GB", and must be a whole number of at least -1`},
	} {
		if _, err := ParseBroker(map[string]string{c[0]: c[1]}); err == nil || err.Error() != c[2] {
			t.Errorf("%s=%s gave %v", c[0], c[1], err)
		}
	}
}

func TestTheFinestUnitAndTheTopicsOwnSettingWin(t *testing.T) {
	for _, c := range []struct {
		broker, own map[string]string
		millis      int64
	}{
		{nil, nil, 7 * 24 * 3_600_000},
		{map[string]string{"log.retention.hours": "2"}, nil, 7_200_000},
		{map[string]string{"log.retention.hours": "-1"}, nil, -1},
		{map[string]string{"log.retention.hours": "2", "log.retention.minutes": "3"}, nil, 180_000},
		{map[string]string{"log.retention.minutes": "3", "log.retention.ms": "4"}, nil, 4},
		{map[string]string{"log.retention.ms": "4"}, map[string]string{"retention.ms": " 5 "}, 5},
	} {
		broker, err := ParseBroker(c.broker)
		if err != nil {
			t.Fatal(err)
		}
		if topic, err := broker.Topic(c.own); err != nil || topic.RetentionMillis != c.millis {
			t.Errorf("%v under %v gave %+v, %v", c.own, c.broker, topic, err)
		}
	}
}

func TestVariablesNameSettings(t *testing.T) {
	given, ignored := FromEnvironment([]string{"HOME=/", "MILLRACE_NUM_PARTITIONS=4", "MILLRACE_SERVICE_HOST=x"})
	if !maps.Equal(given, map[string]string{"num.partitions": "4"}) || len(ignored) != 1 || ignored[0] != "MILLRACE_SERVICE_HOST" {
		t.Errorf("given %v, ignored %v", given, ignored)
	}
}
