package settings

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/magiconair/properties"
	encodings "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes is far above any real settings file, and stops a wrong path from
// filling memory.
const maxFileBytes = 1 << 20

// ReadFile reads a Java properties file, in UTF-8 or, with a byte-order mark,
// UTF-16. A file that is neither is read as Latin-1, as Java does.
func ReadFile(path string) (map[string]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, encodings.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes for a settings file", path, maxFileBytes)
	}
	loader := properties.Loader{Encoding: properties.ISO_8859_1, DisableExpansion: true}
	if utf8.Valid(content) {
		loader.Encoding = properties.UTF8
		content = bytes.ReplaceAll(content, []byte("\u00a0"), []byte(" "))
	}
	// Stray spaces after a backslash, or the \r of a Windows line end, would
	// undo a line's continuation.
	var tidy []byte
	for line := range bytes.Lines(bytes.ReplaceAll(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))) {
		tidy = append(append(tidy, bytes.TrimRight(line, " \t\n")...), '\n')
	}
	parsed, err := loader.LoadBytes(tidy)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return parsed.Map(), nil
}

const environmentPrefix = "MILLRACE_"

// FromEnvironment picks the settings out of NAME=VALUE pairs:
// MILLRACE_NUM_PARTITIONS is num.partitions. Variables that name no setting are
// returned apart, since Kubernetes and scripts set such names for other ends.
func FromEnvironment(environment []string) (given map[string]string, ignored []string) {
	known := map[string]string{}
	for _, name := range BrokerNames() {
		known[environmentPrefix+strings.Map(variableLetter, name)] = name
	}
	given = map[string]string{}
	for _, pair := range environment {
		variable, value, _ := strings.Cut(pair, "=")
		if name, isSetting := known[variable]; isSetting {
			given[name] = value
		} else if strings.HasPrefix(variable, environmentPrefix) {
			ignored = append(ignored, variable)
		}
	}
	return given, ignored
}

func variableLetter(r rune) rune {
	if r == '.' {
		return '_'
	}
	return unicode.ToUpper(r)
}
