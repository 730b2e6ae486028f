// Package avro parses Avro schemas, tells whether one can read what another
// wrote, and converts records between Avro's binary form and JSON.
//
// hamba/avro parses the types, and judges each pair of a reader's and a writer's:
// promotions, names, aliases, sizes and symbols. What leads from one pair to the
// next is here, as are defaults and the conversions, because the library gets those
// wrong. shortfall_test.go shows each such fault, and names the code that stands in.
//
// It is internal to Millrace and not offered as API.
package avro

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	hamba "github.com/hamba/avro/v2"
)

const (
	// MaxSchemaBytes bounds the text of a schema.
	MaxSchemaBytes = 1 << 20
	// MaxReferences bounds the schemas that one refers to, directly or not.
	MaxReferences = 1000
	// MaxTotalBytes bounds their texts together with its own.
	MaxTotalBytes = 4 << 20
	// maxSchemaDepth bounds the nesting of a schema's JSON. A record takes three levels.
	maxSchemaDepth = 256
	// maxTypes bounds the types and aliases that a schema and its references mention.
	maxTypes = 50_000
	// maxNameBytes bounds a name with its namespace.
	maxNameBytes = 512
	// maxDefaultBytes bounds a schema's defaults once encoded. One may include others many times.
	maxDefaultBytes = 4 << 20
)

// ErrTooLarge is among the causes of a refusal for size.
var ErrTooLarge = errors.New("it is too large")

// Schema is a parsed schema. It is safe for concurrent use.
type Schema struct {
	// Text is the schema as it was written, without the spaces.
	Text string
	// Normal is the same for texts that differ only in the order of attributes and
	// in how names and primitives are spelt. Unlike Avro's canonical form, it
	// keeps defaults, docs, aliases, logical types and all other attributes.
	Normal string
	// BadDefault is the first default that does not suit its field, or nil. Such a
	// field counts as having none. Other registries hold schemas like that.
	BadDefault error

	root *node
}

// node is a type. Those of a recursive schema form a cycle.
type node struct {
	kind hamba.Type
	// shell is the type with its name, aliases and size, but nothing inside it. A union has none.
	shell hamba.Schema
	// label is a named type's full name, and otherwise the kind. It tells a union's branches apart.
	label string
	// aliases is how many the shell has.
	aliases int
	logical logical

	fields   []*field     // record
	symbols  []string     // enum
	fallback string       // enum: its default
	enum     hamba.Schema // enum: the shell, with the symbols and the default
	branches []*node      // union
	// index finds a field by name, a symbol, or a branch by label.
	index map[string]int
	items *node // array, map
	size  int   // fixed
}

type field struct {
	name    string
	aliases []string
	node    *node
	// written is the default in the schema, until it has been encoded.
	written    *value
	hasDefault bool
	encoded    []byte
}

// String describes the type for an error.
func (n *node) String() string {
	switch n.kind {
	case hamba.Union:
		const shown = 10
		var labels []string
		for _, branch := range n.branches[:min(len(n.branches), shown)] {
			labels = append(labels, branch.label)
		}
		if len(n.branches) > shown {
			labels = append(labels, "…")
		}
		return "union [" + strings.Join(labels, ", ") + "]"
	case hamba.Fixed:
		return fmt.Sprintf("fixed %s(%d)", n.label, n.size)
	case hamba.Record, hamba.Enum:
		return string(n.kind) + " " + n.label
	}
	return n.label
}

// Parse parses a schema. It may use the types that the references name, each of
// which may use those before it. Nothing is remembered from one call to the next.
func Parse(text string, references ...string) (*Schema, error) {
	if len(text) > MaxSchemaBytes {
		return nil, fmt.Errorf("%w: %d bytes, where the limit is %d", ErrTooLarge, len(text), MaxSchemaBytes)
	}
	total := len(text)
	for _, reference := range references {
		total += len(reference)
	}
	if total > MaxTotalBytes || len(references) > MaxReferences {
		return nil, fmt.Errorf("%w: %d bytes with its %d references, where the limits are %d and %d", ErrTooLarge, total, len(references), MaxTotalBytes, MaxReferences)
	}
	text = strings.TrimPrefix(text, "\uFEFF")
	names := &normalizer{declared: map[string]*value{}}
	// The library is given one record, with a field for each reference and the last for the schema.
	whole := &value{kind: jsonList}
	var normal *value
	for i, source := range append(references[:len(references):len(references)], text) {
		written, err := parseJSON([]byte(source), maxSchemaDepth)
		if err == nil {
			normal, err = names.normalize(written, "")
		}
		if err != nil && i < len(references) {
			return nil, fmt.Errorf("in a schema that it refers to: %w", err)
		} else if err != nil {
			return nil, err
		}
		whole.items = append(whole.items, outlineField("f"+strconv.Itoa(i), normal))
	}
	outlined := append(whole.appendTo([]byte(`{"type":"record","name":"whole","fields":`)), '}')
	parsed, err := hamba.ParseBytesWithCache(outlined, "", &hamba.SchemaCache{})
	if err != nil {
		return nil, reworded(err)
	}
	b := &builder{declared: names.declared, built: map[string]*node{}}
	var compact bytes.Buffer
	_ = json.Compact(&compact, []byte(text)) // It has been found valid.
	schema := &Schema{Text: compact.String(), Normal: string(normal.appendTo(nil))}
	if schema.root = b.build(parsed.(*hamba.RecordSchema).Fields()[len(references)].Type()); b.err != nil {
		return nil, reworded(b.err)
	}
	schema.BadDefault = b.encodeDefaults()
	return schema, nil
}

// builder joins the library's types with what the outline left out.
type builder struct {
	declared map[string]*value
	built    map[string]*node
	records  []*node
	err      error
}

func (b *builder) build(parsed hamba.Schema) *node {
	if reference, ok := parsed.(*hamba.RefSchema); ok {
		parsed = reference.Schema()
	}
	n := &node{kind: parsed.Type(), label: string(parsed.Type()), logical: logicalOf(parsed)}
	var declaration *value
	var aliases []string
	if named, ok := parsed.(hamba.NamedSchema); ok {
		n.label = strings.TrimPrefix(named.FullName(), outlinePrefix)
		if earlier := b.built[n.label]; earlier != nil {
			return earlier
		}
		b.built[n.label], declaration = n, b.declared[n.label]
		aliases = texts(declaration.member("aliases"))
	}
	switch parsed := parsed.(type) {
	case *hamba.RecordSchema:
		b.records, n.index = append(b.records, n), map[string]int{}
		for i, written := range declaration.member("fields").items {
			f := parsed.Fields()[i]
			n.index[f.Name()] = i
			n.fields = append(n.fields, &field{name: f.Name(), aliases: texts(written.member("aliases")), written: written.member("default"), node: b.build(f.Type())})
		}
	case *hamba.EnumSchema:
		n.symbols, n.fallback, n.index = parsed.Symbols(), parsed.Default(), map[string]int{}
		for i, symbol := range n.symbols {
			n.index[symbol] = i
		}
	case *hamba.UnionSchema:
		n.index = map[string]int{}
		for i, branch := range parsed.Types() {
			n.branches = append(n.branches, b.build(branch))
			n.index[n.branches[i].label] = i
		}
	case *hamba.ArraySchema:
		n.items = b.build(parsed.Items())
	case *hamba.MapSchema:
		n.items = b.build(parsed.Values())
	case *hamba.FixedSchema:
		n.size = parsed.Size()
	}
	b.err = cmp.Or(b.err, n.encase(parsed, aliases))
	return n
}

// texts returns the strings of a list, which may be nil.
func texts(list *value) (all []string) {
	if list != nil {
		for _, item := range list.items {
			all = append(all, item.text)
		}
	}
	return all
}

// encodeDefaults returns the first default that cannot be encoded.
func (b *builder) encodeDefaults() error {
	e := &encoder{defaults: &defaults{room: maxDefaultBytes}}
	for _, record := range b.records {
		for _, f := range record.fields {
			e.settle(f, 0)
		}
	}
	return e.defaults.firstBad
}
