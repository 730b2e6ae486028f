package avro

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	primitives = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}
	// keywords can be the names of types too, but not after "type".
	keywords   = []string{"record", "error", "enum", "fixed", "array", "map"}
	simpleName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// normalizer rewrites schemas into their normal form, in place. It refuses what
// the library would let pass, or could not say the place of.
type normalizer struct {
	// declared has the named types so far, by full name.
	declared map[string]*value
	types    int
}

func qualify(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func splitName(full string) (namespace, name string) {
	at := strings.LastIndexByte(full, '.')
	return full[:max(at, 0)], full[at+1:]
}

func (n *normalizer) count() error {
	if n.types++; n.types > maxTypes {
		return fmt.Errorf("%w: it mentions more than %d types", ErrTooLarge, maxTypes)
	}
	return nil
}

// attribute returns a member that an object must have.
func attribute(object *value, name string, want kind) (*value, error) {
	member := object.member(name)
	if member == nil {
		return nil, fmt.Errorf("%q is missing", name)
	} else if want != "" && member.kind != want {
		return nil, fmt.Errorf("%q must be %s, not %s", name, want, member)
	}
	return member, nil
}

func (n *normalizer) normalize(v *value, namespace string) (*value, error) {
	if err := n.count(); err != nil {
		return nil, err
	}
	switch v.kind {
	case jsonString:
		return n.mention(v.text, namespace)
	case jsonList:
		return v, n.union(v, namespace)
	case jsonObject:
	default:
		return nil, fmt.Errorf("%s is no type: want a name in quotes, an object or a list", v)
	}
	typ, err := attribute(v, "type", jsonString)
	if err != nil {
		return nil, err
	}
	switch typ.text {
	case "record", "error", "enum", "fixed":
		return v, n.declare(v, typ.text, namespace)
	case "array":
		return v, n.inner(v, "items", namespace)
	case "map":
		return v, n.inner(v, "values", namespace)
	}
	name, err := n.mention(typ.text, namespace)
	if err != nil || len(v.items) == 1 || slices.Contains(keywords, name.text) {
		return name, err
	}
	v.set("type", name)
	return v, nil
}

// inner normalizes the type that an attribute holds.
func (n *normalizer) inner(object *value, name, namespace string) error {
	member, err := attribute(object, name, "")
	if err == nil {
		member, err = n.normalize(member, namespace)
	}
	if err == nil {
		object.set(name, member)
	}
	return err
}

// mention resolves the use of a name. As in Java, one that its namespace lacks may have none.
func (n *normalizer) mention(name, namespace string) (*value, error) {
	if slices.Contains(primitives, name) {
		return stringValue(name), nil
	}
	for _, full := range []string{qualify(name, namespace), name} {
		if n.declared[full] != nil {
			return stringValue(full), nil
		}
	}
	return nil, fmt.Errorf("type %.100q is unknown: define it before its use, or give a reference to it", qualify(name, namespace))
}

func (n *normalizer) union(v *value, namespace string) (err error) {
	seen := map[string]bool{}
	for i, branch := range v.items {
		if branch.kind == jsonList {
			return errors.New("a union cannot hold a union")
		} else if branch, err = n.normalize(branch, namespace); err != nil {
			return err
		}
		label := branch.text
		if branch.kind == jsonObject {
			if label = branch.member("type").text; declares(branch) {
				label = branch.member("name").text
			}
		}
		if seen[label] {
			return fmt.Errorf("a union has %s twice", label)
		}
		v.items[i], seen[label] = branch, true
	}
	return nil
}

// declares tells whether an object in normal form defines a named type.
func declares(object *value) bool {
	return slices.Contains([]string{"record", "error", "enum", "fixed"}, object.member("type").text)
}

func (n *normalizer) declare(v *value, typ, namespace string) error {
	name, err := attribute(v, "name", jsonString)
	if err != nil {
		return fmt.Errorf("a type of %s: %w", typ, err)
	}
	if own := v.member("namespace"); own != nil && own.kind == jsonString {
		namespace = own.text
	} else if own != nil && own.kind != jsonNull {
		return fmt.Errorf(`"namespace" must be a string, not %s`, own)
	}
	full := qualify(name.text, namespace)
	switch {
	case len(full) > maxNameBytes:
		return fmt.Errorf("%w: the name %.60q is over %d bytes", ErrTooLarge, full, maxNameBytes)
	case !fullName.MatchString(full):
		return fmt.Errorf("a type cannot be named %q: between the dots, want letters, digits and underscores, and no digit first", full)
	case slices.Contains(primitives, full):
		return fmt.Errorf("a type cannot be named %s", full)
	case n.declared[full] != nil:
		return fmt.Errorf("type %s is defined twice", full)
	}
	n.declared[full] = v
	namespace, _ = splitName(full)
	v.set("name", stringValue(full))
	v.set("namespace", nil)
	if err := n.aliases(v, namespace); err != nil {
		return err
	}
	switch typ {
	case "enum":
		err = checkSymbols(v)
	case "fixed":
		err = checkSize(v)
	default:
		return n.fields(v, namespace)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", typ, full, err)
	}
	return nil
}

func (n *normalizer) aliases(v *value, namespace string) error {
	list := v.member("aliases")
	if list == nil {
		return nil
	} else if list.kind != jsonList || slices.ContainsFunc(list.items, func(alias *value) bool { return alias.kind != jsonString }) {
		return errors.New(`"aliases" must be a list of strings`)
	}
	for _, alias := range list.items {
		if err := n.count(); err != nil {
			return err
		}
		alias.text = qualify(alias.text, namespace)
	}
	if slices.SortFunc(list.items, func(a, b *value) int { return strings.Compare(a.text, b.text) }); len(list.items) == 0 {
		v.set("aliases", nil)
	}
	return nil
}

func checkSymbols(enum *value) error {
	symbols, err := attribute(enum, "symbols", jsonList)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, symbol := range symbols.items {
		if symbol.kind != jsonString || seen[symbol.text] {
			return fmt.Errorf("symbol %s is repeated, or is no string", symbol)
		}
		seen[symbol.text] = true
	}
	if fallback := enum.member("default"); fallback != nil && fallback.kind != jsonNull && (fallback.kind != jsonString || !seen[fallback.text]) {
		return fmt.Errorf("its default, %s, is none of its symbols", fallback)
	}
	return nil
}

func checkSize(fixed *value) error {
	size, err := attribute(fixed, "size", jsonNumber)
	if err != nil {
		return err
	}
	if _, err := strconv.ParseUint(size.text, 10, 31); err != nil {
		return fmt.Errorf("its size cannot be %s", size)
	}
	return nil
}

func (n *normalizer) fields(record *value, namespace string) error {
	fields, err := attribute(record, "fields", jsonList)
	if err != nil {
		return fmt.Errorf("record %s: %w", record.member("name").text, err)
	}
	seen := map[string]bool{}
	for i, f := range fields.items {
		name, err := attribute(f, "name", jsonString)
		switch {
		case err != nil:
			return fmt.Errorf("field %d of record %s: %w", i+1, record.member("name").text, err)
		case !simpleName.MatchString(name.text) || len(name.text) > maxNameBytes:
			return fmt.Errorf("a field cannot be named %s: want up to %d letters, digits and underscores, and no digit first", name, maxNameBytes)
		case seen[name.text]:
			return within("."+name.text, errors.New("it is defined twice"))
		}
		seen[name.text] = true
		if err := n.field(f, namespace); err != nil {
			return within("."+name.text, err)
		}
	}
	return nil
}

func (n *normalizer) field(f *value, namespace string) error {
	if order := f.member("order"); order != nil {
		switch strings.ToLower(order.text) {
		case "ascending":
			f.set("order", nil)
		case "descending", "ignore":
		default:
			return fmt.Errorf("its order cannot be %s", order)
		}
	}
	if err := n.aliases(f, ""); err != nil {
		return err
	}
	return n.inner(f, "type", namespace)
}
