package yamlfile

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

type sample struct {
	title, mode string
	count       int
	wait        time.Duration
	size        int64
	on          bool
	settings    map[string]string
}

func decode(text string) (s sample, err error) {
	root, err := Parse("f.yaml", []byte(text))
	if err != nil {
		return s, err
	}
	err = root.Decode(Fields{
		"version": Version(1), "title": Into(&s.title, Node.Text), "mode": ChoiceInto(&s.mode, "uniform", "zipf"),
		"count": IntInto(&s.count, 1, 1e6), "wait": Into(&s.wait, Node.Duration), "size": Into(&s.size, Node.Bytes),
		"on": Into(&s.on, Node.Bool), "settings": Into(&s.settings, Node.Settings),
	}, "count")
	return s, err
}

const clean = "title: é\nmode: zipf\ncount: 1000\nwait: 1.5s\nsize: 2KiB\non: true\nsettings:\n  a.b: 010\n  c: no\n"

func TestUntidyFilesReadLikeCleanOnes(t *testing.T) {
	want := sample{"é", "zipf", 1000, 1500 * time.Millisecond, 2048, true, map[string]string{"a.b": "010", "c": "no"}}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":           clean,
		"CRLF and a BOM":  "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          wide,
		"trailing blanks": strings.ReplaceAll(clean, "\n", " \t\n"),
		"no-break spaces": strings.ReplaceAll(clean, " ", "\u00a0"),
		"markers":         "---\n" + clean + "---\n",
		"spellings":       strings.NewReplacer("1000", "1e3", "zipf", "Zipf", "1.5s", "1500 ms", "2KiB", "2_048", "true", "yes").Replace(clean),
		"a merge":         strings.Replace(clean, "  a.b: 010\n", "  <<: [{a.b: 010, c: yes}, {a.b: 2}]\n", 1),
	} {
		if got, err := decode(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n":                   "f.yaml: the file is empty",
		"count: 1\n\ncuont: 2":          `f.yaml:3: unknown field "cuont"; did you mean "count"?`,
		"xyzzyxyzzy: 2":                 "of: count, mode, on,",
		"count: 1\ncount: 2":            `f.yaml:2: "count" is already given on line 1`,
		"title: a":                      `f.yaml:1: "count" is missing`,
		"title: a\ncount:":              "f.yaml:2: count has no value",
		"count: 1.5":                    `count cannot be "1.5": want a whole number from 1 to 1000000`,
		"count: 1,000":                  `count cannot be "1,000"`,
		"count: 0x10":                   `count cannot be "0x10"`,
		"count: [1]":                    "count cannot be a list",
		"count: 1\nwait: 10":            "f.yaml:2: wait cannot be \"10\": want a time with its unit",
		"count: 1\nsize: 1K":            "want a size",
		"mode: zpif":                    `did you mean "zipf"?`,
		"version: 2":                    "reads up to version 1",
		"settings:\n  a: 1\n  b: [2]":   "f.yaml:3: b cannot be a list",
		"settings:\n\ta: 1":             "f.yaml:2: this line is indented with a tab",
		"count: 1\n  size: 2":           "f.yaml:2: not valid YAML",
		"count: 1\n---\ncount: 2":       "f.yaml:2: a second document",
		"settings: &a {b: *a}":          "aliases expanded",
		"```yaml\ncount: 1\n```":        "f.yaml:1: this line is a Markdown fence",
		"- count":                       "want lines of the form",
		"sasl.password=hunter2 and = 1": "want lines of the form",
	} {
		if _, err := decode(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestPathsStartFromTheFileAndFilesHaveALimit(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "f.yaml")
	for content, want := range map[string]string{"data/x": filepath.Join(dir, "data/x"), strings.Repeat("a", MaxBytes+1): "larger than the limit"} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		got := ""
		if root, err := Read(path); err != nil {
			got = err.Error()
		} else {
			got, _ = root.Path()
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %.100q, want %q", got, want)
		}
	}
	if got, err := Scalar("--flag", "data/x").Path(); got != "data/x" || err != nil {
		t.Errorf("a flag's path is %q, %v", got, err)
	}
}
