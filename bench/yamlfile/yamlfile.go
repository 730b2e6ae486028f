// Package yamlfile reads the YAML that users write: workloads, experiments and
// hosts. It is strict. A name that nobody asked for, a repeated name and an
// empty value are errors, and every error begins with FILE:LINE.
//
// It is internal to Millrace and not offered as API.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Limits of a file.
const (
	MaxBytes = 1 << 20
	maxNodes = 100_000 // with aliases expanded, which also stops one that refers to itself
	maxDepth = 32
)

// Error is a mistake and where it was made.
type Error struct {
	Place string // FILE:LINE, or a flag
	Err   error
}

func (e *Error) Error() string { return e.Place + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Node is a value and its place. It is immutable. The zero Node is an absent
// value, on which only IsZero and the other Is methods may be called.
type Node struct {
	yaml *yaml.Node
	file string
	name string // the name that it is the value of, if any
}

// Read parses the file at path.
func Read(path string) (Node, error) {
	data, err := ReadLimited(path, MaxBytes)
	if err != nil {
		return Node{}, err
	}
	return Parse(path, data)
}

// ReadLimited returns the contents of a file that a user named, or an error if
// it has more than limit bytes.
func ReadLimited(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err == nil && int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes", path, limit)
	}
	return data, err
}

// Parse reads one YAML document, in UTF-8 or, after a byte order mark, UTF-16.
// file names it in errors, and relative paths in it start from file's folder.
func Parse(file string, data []byte) (Node, error) {
	if utf8.Valid(data) { // Text that is pasted from a web page has no-break spaces.
		data = bytes.ReplaceAll(data, []byte("\u00a0"), []byte(" "))
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var root *yaml.Node
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return Node{}, syntaxError(file, data, err)
		}
		switch content := document.Content[0]; {
		case isNull(content):
		case root != nil:
			return Node{}, Node{yaml: &document, file: file}.Errorf("a second document begins here, and a file holds one")
		default:
			root = content
		}
	}
	if root == nil {
		return Node{}, &Error{file, errors.New("the file is empty")}
	}
	node := Node{yaml: root, file: file}
	if budget := maxNodes; !fits(root, maxDepth, &budget) {
		return Node{}, node.Errorf("with its aliases expanded the file has more than %d values, or more than %d levels", maxNodes, maxDepth)
	}
	return node, nil
}

func fits(node *yaml.Node, depth int, budget *int) bool {
	if *budget--; *budget < 0 || depth < 0 {
		return false
	}
	for _, child := range resolve(node).Content {
		if !fits(child, depth-1, budget) {
			return false
		}
	}
	return true
}

var parserMessage = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)

// commonSlips explain lines for which the parser's own message does not help.
var commonSlips = []struct {
	line   *regexp.Regexp
	advice string
}{
	{regexp.MustCompile("(?m)^```"), "this line is a Markdown fence: take it out"},
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`), "this line is indented with a tab, and YAML takes only spaces"},
}

func syntaxError(file string, data []byte, err error) error {
	for _, slip := range commonSlips {
		if at := slip.line.FindIndex(data); at != nil {
			line := 1 + bytes.Count(data[:at[0]], []byte("\n"))
			return &Error{file + ":" + strconv.Itoa(line), errors.New(slip.advice)}
		}
	}
	parts := parserMessage.FindStringSubmatch(err.Error())
	switch {
	case parts == nil:
		return &Error{file, err}
	case parts[1] != "":
		file += ":" + parts[1]
	}
	return &Error{file, errors.New("not valid YAML: " + parts[2])}
}

// Scalar returns a value that did not come from a file. place names it in
// errors: a flag, for example. A path in it starts from the working folder.
func Scalar(place, text string) Node {
	return Node{yaml: &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}, file: place}
}

// IsZero reports whether n is the zero Node.
func (n Node) IsZero() bool { return n.yaml == nil }

// IsMapping reports whether n holds names and values.
func (n Node) IsMapping() bool { return n.is(yaml.MappingNode) }

// IsList reports whether n is a sequence.
func (n Node) IsList() bool { return n.is(yaml.SequenceNode) }

// IsScalar reports whether n is a single value.
func (n Node) IsScalar() bool { return n.is(yaml.ScalarNode) }

// IsNull reports whether n is null, or a name with nothing after it.
func (n Node) IsNull() bool { return n.yaml != nil && isNull(n.yaml) }

func (n Node) is(kind yaml.Kind) bool { return n.yaml != nil && resolve(n.yaml).Kind == kind }

// Place returns FILE:LINE, or the place of a Scalar.
func (n Node) Place() string {
	if n.yaml.Line == 0 {
		return n.file
	}
	return n.file + ":" + strconv.Itoa(n.yaml.Line)
}

// Errorf returns an *Error at n.
func (n Node) Errorf(format string, args ...any) error {
	return &Error{n.Place(), fmt.Errorf(format, args...)}
}

// Wrap places err at n, unless it is nil or already has a place.
func (n Node) Wrap(err error) error {
	if _, placed := errors.AsType[*Error](err); err == nil || placed {
		return err
	}
	return &Error{n.Place(), err}
}

// Dir returns the folder from which relative paths in n start.
func (n Node) Dir() string {
	if n.yaml.Line == 0 {
		return "."
	}
	return filepath.Dir(n.file)
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return resolve(node).ShortTag() == "!!null" }
