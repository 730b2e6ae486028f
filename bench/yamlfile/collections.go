package yamlfile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/spelling"
)

// Entry is one name of a mapping and its value.
type Entry struct {
	Name  string
	Key   Node // the place of the name
	Value Node
}

// Entries returns a mapping in the file's order. Those that a merge key (<<)
// brings come first, less the ones that the mapping overrides.
func (n Node) Entries() ([]Entry, error) {
	if !n.IsMapping() {
		// It is not quoted, since it may be a whole file of another kind, with secrets.
		return nil, n.Errorf("%s: want lines of the form `name: value`", cmp.Or(n.name, "this is not a mapping"))
	}
	var own, merged []Entry
	lines := map[string]int{}
	for pair := range slices.Chunk(resolve(n.yaml).Content, 2) {
		key, value := Node{yaml: pair[0], file: n.file}, Node{yaml: pair[1], file: n.file}
		if pair[0].ShortTag() == "!!merge" {
			more, err := value.merged()
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
			continue
		}
		name, err := key.Text()
		if err != nil {
			return nil, err
		}
		if line, repeated := lines[name]; repeated {
			return nil, key.Errorf("%q is already given on line %d", name, line)
		}
		lines[name], value.name = pair[0].Line, name
		own = append(own, Entry{name, key, value})
	}
	merged = slices.DeleteFunc(merged, func(entry Entry) bool {
		_, overridden := lines[entry.Name]
		lines[entry.Name] = 0
		return overridden
	})
	return append(merged, own...), nil
}

func (n Node) merged() (all []Entry, err error) {
	for _, source := range n.List() {
		entries, err := source.Entries()
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}

// List returns the items of a sequence. Any other value is a list of one.
func (n Node) List() []Node {
	if !n.IsList() {
		return []Node{n}
	}
	var items []Node
	for _, item := range resolve(n.yaml).Content {
		items = append(items, Node{item, n.file, n.name})
	}
	return items
}

// Fields says how to read each name that a mapping may hold.
type Fields map[string]func(Node) error

// Names returns the names in order.
func (f Fields) Names() []string { return slices.Sorted(maps.Keys(f)) }

// Read passes one entry to its reader. An error that has no place gets the
// value's. An unknown name is reported with the nearest valid one.
func (f Fields) Read(entry Entry) error {
	read, known := f[entry.Name]
	if !known {
		return entry.Key.Unknown("field", entry.Name, f.Names())
	}
	return entry.Value.Wrap(read(entry.Value))
}

// Decode reads each entry of a mapping in the file's order, and stops at the
// first mistake. The required names must be there.
func (n Node) Decode(fields Fields, required ...string) error {
	entries, err := n.Entries()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := fields.Read(entry); err != nil {
			return err
		}
	}
	for _, name := range required {
		if !slices.ContainsFunc(entries, func(entry Entry) bool { return entry.Name == name }) {
			return n.Errorf("%q is missing", name)
		}
	}
	return nil
}

// Unknown returns the error for a name of some kind ("field", "target") that is
// not among the known ones. It suggests the nearest, or lists them if none is near.
func (n Node) Unknown(kind, name string, known []string) error {
	if nearest, near := spelling.Nearest(name, known); near {
		return n.Errorf("unknown %s %q; did you mean %q?", kind, name, nearest)
	} else if nearest != "" {
		return n.Errorf("unknown %s %q; the nearest is %q, of: %s", kind, name, nearest, strings.Join(known, ", "))
	}
	return n.Errorf("unknown %s %q; there are none", kind, name)
}

// Settings returns a mapping of single values, such as a broker's settings.
func (n Node) Settings() (map[string]string, error) {
	entries, err := n.Entries()
	settings := map[string]string{}
	for _, entry := range entries {
		if settings[entry.Name], err = entry.Value.Text(); err != nil {
			break
		}
	}
	return settings, err
}

// Into returns a reader for Fields that stores what read returns:
//
//	"title": yamlfile.Into(&title, yamlfile.Node.Text)
func Into[T any](field *T, read func(Node) (T, error)) func(Node) error {
	return func(n Node) error {
		value, err := read(n)
		if err == nil {
			*field = value
		}
		return err
	}
}

// IntInto returns a reader for Fields that stores a whole number within bounds.
func IntInto(field *int, least, most int) func(Node) error {
	return Into(field, func(n Node) (int, error) { return n.Int(least, most) })
}

// ChoiceInto returns a reader for Fields that stores one of the choices.
func ChoiceInto[T ~string](field *T, choices ...T) func(Node) error {
	return Into(field, func(n Node) (T, error) { return Choice(n, choices...) })
}
