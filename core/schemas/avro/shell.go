package avro

import (
	"errors"
	"regexp"
	"strings"

	hamba "github.com/hamba/avro/v2"
)

var fullName = regexp.MustCompile(`^[A-Za-z_]\w*(\.[A-Za-z_]\w*)*$`)

// encase makes the types by which the library judges a node: its shell, and an enum's
// symbols. parsed is what the library made of the outline, which had no aliases.
func (n *node) encase(parsed hamba.Schema, aliases []string) (err error) {
	var usable []string
	for _, alias := range aliases {
		if fullName.MatchString(alias) { // Avro allows any text, but no other can be a writer's name.
			usable = append(usable, outlinePrefix+alias)
		}
	}
	name, also := outlinePrefix+n.label, hamba.WithAliases(usable)
	switch n.aliases = len(usable); n.kind {
	case hamba.Record:
		n.shell, err = hamba.NewRecordSchema(name, "", nil, also)
	case hamba.Enum:
		if n.shell, err = hamba.NewEnumSchema(name, "", []string{"any"}, also); err == nil {
			n.enum, err = hamba.NewEnumSchema(name, "", n.symbols, also, hamba.WithDefault(n.fallback))
		}
	case hamba.Fixed:
		n.shell, err = hamba.NewFixedSchema(name, "", n.size, nil, also)
	case hamba.Array:
		n.shell = hamba.NewArraySchema(&hamba.NullSchema{})
	case hamba.Map:
		n.shell = hamba.NewMapSchema(&hamba.NullSchema{})
	case hamba.Union: // Its branches are judged one by one.
	default:
		n.shell = parsed
	}
	return err
}

// reworded returns an error of the library's in the names that the user wrote.
func reworded(err error) error {
	return errors.New(strings.NewReplacer("avro: ", "", outlinePrefix, "", "\n", " ").Replace(err.Error()))
}
