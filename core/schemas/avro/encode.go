package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"

	hamba "github.com/hamba/avro/v2"
)

const (
	// maxDepth bounds the nesting of a record, which a recursive schema does not.
	maxDepth = 1000
	// maxEncodedBytes bounds a record, which defaults can make far larger than its JSON.
	maxEncodedBytes = 128 << 20
)

var errTooDeep = fmt.Errorf("it is nested more than %d deep", maxDepth)

// Encode appends the binary form of a JSON document to dst. An error names the field.
func (s *Schema) Encode(dst, document []byte) ([]byte, error) {
	v, err := parseJSON(document, maxDepth)
	if err != nil {
		return nil, err
	}
	e := &encoder{out: dst}
	if err := e.encode(s.root, v, 0); err != nil {
		return nil, err
	}
	return e.out, nil
}

type encoder struct {
	out []byte
	// defaults is set while a schema's defaults are encoded. Those are written as the
	// underlying type, whatever the logical one, and never name a union's branch.
	defaults *defaults
}

type defaults struct {
	room     int
	firstBad error
}

// settle encodes a field's default, unless that has been tried. One that includes
// itself finds the field without any.
func (e *encoder) settle(f *field, depth int) {
	written := f.written
	if written == nil {
		return
	}
	f.written = nil
	own := &encoder{defaults: e.defaults}
	if err := own.encode(f.node, written, depth); err == nil {
		f.hasDefault, f.encoded = true, own.out
	} else if e.defaults.firstBad == nil {
		e.defaults.firstBad = fmt.Errorf("the default of field %s does not suit its type: %w", f.name, err)
	}
}

func (e *encoder) long(n int64) { e.out = binary.AppendVarint(e.out, n) }

func (e *encoder) text(text string) {
	e.long(int64(len(text)))
	e.out = append(e.out, text...)
}

func mismatch(n *node, v *value) error { return fmt.Errorf("want %s, not %s", n, v) }

func (e *encoder) encode(n *node, v *value, depth int) error {
	switch {
	case depth > maxDepth:
		return errTooDeep
	case n.kind == hamba.Union:
		at, inner, err := e.branch(n, v)
		if err != nil {
			return err
		}
		e.long(int64(at))
		return e.encode(n.branches[at], inner, depth)
	case !e.takes(n, v):
		return mismatch(n, v)
	case n.kind == hamba.Record:
		return e.record(n, v, depth+1)
	case n.kind == hamba.Array, n.kind == hamba.Map:
		return e.collection(n, v, depth+1)
	}
	return e.scalar(n, v)
}

func (e *encoder) logical(n *node) logical {
	if e.defaults != nil {
		return logical{}
	}
	return n.logical
}

// takes tells whether a type has any values of that kind of JSON.
func (e *encoder) takes(n *node, v *value) bool {
	switch n.kind {
	case hamba.Null:
		return v.kind == jsonNull
	case hamba.Boolean:
		return v.kind == jsonBool
	case hamba.Int, hamba.Long:
		return v.kind == jsonNumber || v.kind == jsonString && e.logical(n).clock != nil
	case hamba.Float, hamba.Double:
		return v.kind == jsonNumber || v.kind == jsonString && (v.text == "NaN" || v.text == "Infinity" || v.text == "-Infinity")
	case hamba.Array:
		return v.kind == jsonList
	case hamba.Record, hamba.Map:
		return v.kind == jsonObject
	}
	return v.kind == jsonString || v.kind == jsonNumber && e.logical(n).precision > 0
}

func (e *encoder) record(n *node, v *value, depth int) error {
	if err := e.spend(len(n.fields)); err != nil {
		return err
	}
	given := make([]*value, len(n.fields))
	for _, member := range v.items {
		if at, known := n.index[member.name]; known {
			given[at] = member
		} else if e.defaults == nil {
			return fmt.Errorf("%s has no field %.60q", n, member.name)
		}
	}
	for i, f := range n.fields {
		var err error
		if given[i] != nil {
			err = e.encode(f.node, given[i], depth)
		} else {
			err = e.omitted(f, depth)
		}
		if err != nil {
			return within("."+f.name, err)
		}
	}
	return nil
}

func (e *encoder) omitted(f *field, depth int) error {
	if e.defaults != nil {
		e.settle(f, depth)
	}
	if !f.hasDefault {
		return errors.New("it is missing, and has no default")
	} else if len(e.out) > maxEncodedBytes {
		return fmt.Errorf("with its defaults the record is over %d bytes", maxEncodedBytes)
	} else if err := e.spend(len(f.encoded)); err != nil {
		return err
	}
	e.out = append(e.out, f.encoded...)
	return nil
}

// spend counts the work on a schema's defaults that its size does not bound.
func (e *encoder) spend(amount int) error {
	if e.defaults != nil {
		if e.defaults.room -= amount; e.defaults.room < 0 {
			return fmt.Errorf("%w: the defaults come to over %d bytes", ErrTooLarge, maxDefaultBytes)
		}
	}
	return nil
}

func (e *encoder) collection(n *node, v *value, depth int) error {
	if len(v.items) > 0 {
		e.long(int64(len(v.items)))
	}
	for i, item := range v.items {
		if n.kind == hamba.Map {
			e.text(item.name)
		}
		if err := e.encode(n.items, item, depth); err != nil && n.kind == hamba.Map {
			return within(fmt.Sprintf("[%.60q]", item.name), err)
		} else if err != nil {
			return within(fmt.Sprintf("[%d]", i), err)
		}
	}
	e.long(0)
	return nil
}

// scalar is given a value that the type takes.
func (e *encoder) scalar(n *node, v *value) error {
	switch n.kind {
	case hamba.Boolean:
		if e.out = append(e.out, 0); v.text == "true" {
			e.out[len(e.out)-1] = 1
		}
	case hamba.Int, hamba.Long:
		whole, err := wholeNumber(n, v)
		e.long(whole)
		return err
	case hamba.Float, hamba.Double:
		return e.float(n, v)
	case hamba.String:
		if e.logical(n).uuid && !uuidForm.MatchString(v.text) {
			return fmt.Errorf("want a UUID, not %s", v)
		}
		e.text(v.text)
	case hamba.Enum:
		at, known := n.index[v.text]
		if !known {
			return fmt.Errorf("%s has no symbol %s", n, v)
		}
		e.long(int64(at))
	case hamba.Bytes, hamba.Fixed:
		return e.bytes(n, v)
	}
	return nil
}

func wholeNumber(n *node, v *value) (int64, error) {
	if v.kind == jsonString {
		return n.logical.clock.parse(v.text)
	}
	whole, err := strconv.ParseInt(v.text, 10, 64)
	if err != nil {
		exact, err := scaled(v.text, 0)
		if err != nil {
			return 0, mismatch(n, v)
		} else if !exact.IsInt64() {
			return 0, fmt.Errorf("%s is out of range for %s", v, n)
		}
		whole = exact.Int64()
	}
	if n.kind == hamba.Int && int64(int32(whole)) != whole {
		return 0, fmt.Errorf("%s is out of range for %s", v, n)
	}
	return whole, nil
}

func (e *encoder) float(n *node, v *value) error {
	bits := 64
	if n.kind == hamba.Float {
		bits = 32
	}
	number, err := strconv.ParseFloat(v.text, bits)
	if err != nil {
		return fmt.Errorf("%s is out of range for %s", v, n)
	}
	if bits == 32 {
		e.out = binary.LittleEndian.AppendUint32(e.out, math.Float32bits(float32(number)))
	} else {
		e.out = binary.LittleEndian.AppendUint64(e.out, math.Float64bits(number))
	}
	return nil
}

func (e *encoder) bytes(n *node, v *value) (err error) {
	var content []byte
	if decimal := e.logical(n); decimal.precision > 0 {
		if content, err = decimal.decimalBytes(v.text, n.size); err != nil {
			return err
		}
	} else {
		for _, r := range v.text {
			if r > math.MaxUint8 {
				return fmt.Errorf(`%q is no byte: want one character from \u0000 to \u00ff for each`, r)
			}
			content = append(content, byte(r))
		}
	}
	if n.kind == hamba.Bytes {
		e.long(int64(len(content)))
	} else if len(content) != n.size {
		return fmt.Errorf("want %s, not %d bytes", n, len(content))
	}
	e.out = append(e.out, content...)
	return nil
}
