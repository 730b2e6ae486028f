package avro

import "slices"

// outlinePrefix gives every name a namespace, since the library would put one that
// has none into the namespace around it.
const outlinePrefix = "outline_."

// outline returns what the library is shown of a type in normal form. Defaults are
// left out: it panics on one that mentions its own record, and allocates all that
// one for a fixed declares. So are aliases, which it would let hide a real name.
func outline(v *value) *value {
	switch v.kind {
	case jsonString:
		if slices.Contains(primitives, v.text) {
			return v
		}
		return stringValue(outlinePrefix + v.text)
	case jsonList:
		union := &value{kind: jsonList}
		for _, branch := range v.items {
			union.items = append(union.items, outline(branch))
		}
		return union
	}
	typ, shown := v.member("type"), &value{kind: jsonObject}
	shown.set("type", typ)
	if declares(v) {
		shown.set("name", stringValue(outlinePrefix+v.member("name").text))
	}
	switch typ.text {
	case "record", "error":
		fields := &value{kind: jsonList}
		for _, f := range v.member("fields").items {
			fields.items = append(fields.items, outlineField(f.member("name").text, f.member("type")))
		}
		shown.set("fields", fields)
	case "enum":
		shown.set("symbols", v.member("symbols"))
		shown.set("default", v.member("default"))
	case "array":
		shown.set("items", outline(v.member("items")))
	case "map":
		shown.set("values", outline(v.member("values")))
	default:
		if typ.text == "fixed" {
			shown.set("size", v.member("size"))
		} else if !slices.Contains(primitives, typ.text) {
			return outline(typ)
		}
		for _, name := range []string{"logicalType", "precision", "scale"} {
			shown.set(name, v.member(name))
		}
	}
	return shown
}

func outlineField(name string, typ *value) *value {
	f := &value{kind: jsonObject}
	f.set("name", stringValue(name))
	f.set("type", outline(typ))
	return f
}
