package avro

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	hamba "github.com/hamba/avro/v2"
)

// A few bytes can declare any number of nulls or empty records. So a record's JSON,
// with the fields that are dropped, is bounded by its size.
const (
	baseJSONBytes = 16 << 20
	maxExpansion  = 256
	maxJSONBytes  = 512 << 20
)

var errShort = errors.New("the record ends too soon")

// Decode appends to dst the JSON of a record in binary form, on one line. Encode
// gives the same values back. An error names the field.
func (r *Resolution) Decode(dst, record []byte) ([]byte, error) {
	d := &decoder{in: record, out: dst, limit: len(dst) + min(baseJSONBytes+maxExpansion*len(record), maxJSONBytes)}
	if err := d.decode(r.root, 0); err != nil {
		return nil, err
	} else if len(d.in) > 0 {
		return nil, fmt.Errorf("the record has %d bytes more than its schema describes", len(d.in))
	}
	return d.out, nil
}

type decoder struct {
	in, out []byte
	// dropped is set within a field that the reader lacks.
	dropped bool
	limit   int
}

func (d *decoder) long() (int64, error) {
	n, size := binary.Varint(d.in)
	if size == 0 {
		return 0, errShort
	} else if size < 0 {
		return 0, errors.New("a number has more than 64 bits")
	}
	d.in = d.in[size:]
	return n, nil
}

func (d *decoder) take(size int64) ([]byte, error) {
	if size < 0 {
		return nil, fmt.Errorf("a length is %d", size)
	} else if size > int64(len(d.in)) {
		return nil, errShort
	}
	taken := d.in[:size]
	d.in = d.in[size:]
	return taken, nil
}

func (d *decoder) sized() ([]byte, error) {
	size, err := d.long()
	if err != nil {
		return nil, err
	}
	return d.take(size)
}

// choice reads the index of a branch or symbol.
func (d *decoder) choice(n *node, count int) (int, error) {
	at, err := d.long()
	if err == nil && (at < 0 || at >= int64(count)) {
		err = fmt.Errorf("%s has nothing at index %d", n, at)
	}
	return int(at), err
}

func (d *decoder) decode(p *plan, depth int) error {
	switch {
	case p.failure != nil:
		return p.failure
	case depth > maxDepth:
		return errTooDeep
	case len(d.out) > d.limit:
		return errors.New("its JSON would be far larger than the record")
	case p.writer.kind == hamba.Union:
		at, err := d.choice(p.writer, len(p.inner))
		if err != nil {
			return err
		}
		return d.decode(p.inner[at], depth)
	case p.reader.kind == hamba.Union:
		return d.branch(p.reader, p.inner[0], depth)
	case p.reader.kind == hamba.Record:
		return d.record(p, depth+1)
	case p.reader.items != nil:
		return d.collection(p, depth+1)
	}
	return d.scalar(p.reader, p.writer)
}

// branch writes a value bare if the union has nothing else but null, and otherwise
// in an object that names its branch.
func (d *decoder) branch(union *node, p *plan, depth int) error {
	if p.reader.kind == hamba.Null {
		return d.decode(p, depth)
	}
	var room [64]byte
	wrapper, start := append(append(append(room[:0], `{"`...), p.reader.label...), `":`...), len(d.out)
	_, nullable := union.index["null"]
	bare := len(union.branches) == 1 || len(union.branches) == 2 && nullable
	if !bare {
		d.out, depth = append(d.out, wrapper...), depth+1
	}
	if err := d.decode(p, depth); err != nil {
		return err
	}
	// An object whose first key is the branch's name would be taken for such a wrapper.
	if bare && bytes.HasPrefix(d.out[start:], wrapper) {
		d.out, bare = slices.Insert(d.out, start, wrapper...), false
	}
	if !bare {
		d.out = append(d.out, '}')
	}
	return nil
}

// record decodes the writer's fields, then writes the reader's after them, and moves that into place.
func (d *decoder) record(p *plan, depth int) error {
	start, outer := len(d.out), d.dropped
	bounds := append(make([]int, 0, len(p.inner)+1), start)
	for at, inner := range p.inner {
		d.dropped = outer || !p.wanted[at]
		if err := d.decode(inner, depth); err != nil {
			return within("."+p.writer.fields[at].name, err)
		}
		if bounds = append(bounds, len(d.out)); !p.wanted[at] {
			d.limit -= bounds[at+1] - bounds[at]
		}
	}
	end := len(d.out)
	d.out, d.dropped = append(d.out, '{'), outer
	// Until the move, all that was decoded is there twice.
	d.limit += end - start
	for i, f := range p.reader.fields {
		if i > 0 {
			d.out = append(d.out, ',')
		}
		d.out = append(append(append(d.out, '"'), f.name...), `":`...)
		if at := p.sources[i]; at >= 0 {
			d.out = append(d.out, d.out[bounds[at]:bounds[at+1]]...)
		} else if err := d.fallback(f, p.defaults[i], depth); err != nil {
			return within("."+f.name, err)
		}
	}
	d.limit -= end - start
	d.out = append(append(d.out[:start], d.out[end:]...), '}')
	return nil
}

// fallback writes the default of a field that the writer lacks.
func (d *decoder) fallback(f *field, p *plan, depth int) error {
	if p == nil {
		return errNoDefault
	}
	rest := d.in
	d.in = f.encoded
	err := d.decode(p, depth)
	d.in = rest
	return err
}

func (d *decoder) collection(p *plan, depth int) error {
	brackets := "[]"
	if p.reader.kind == hamba.Map {
		brackets = "{}"
	}
	d.out = append(d.out, brackets[0])
	for index := 0; ; {
		count, err := d.long()
		if count < 0 { // The block's size in bytes follows.
			count = max(-count, -(count + 1)) // The lowest long has no opposite.
			_, err = d.long()
		}
		if err != nil || count == 0 {
			d.out = append(d.out, brackets[1])
			return err
		}
		for range count {
			if index > 0 {
				d.out = append(d.out, ',')
			}
			if err := d.item(p, index, depth); err != nil {
				return err
			}
			index++
		}
	}
}

func (d *decoder) item(p *plan, index, depth int) error {
	if p.reader.kind == hamba.Array {
		if err := d.decode(p.inner[0], depth); err != nil {
			return within(fmt.Sprintf("[%d]", index), err)
		}
		return nil
	}
	key, err := d.sized()
	if err == nil {
		err = d.text(key)
	}
	if d.out = append(d.out, ':'); err == nil {
		err = d.decode(p.inner[0], depth)
	}
	if err != nil {
		return within(fmt.Sprintf("[%.60q]", key), err)
	}
	return nil
}

func (d *decoder) text(content []byte) error {
	if !d.dropped && !utf8.Valid(content) {
		return errors.New("a string is not UTF-8")
	}
	d.out = appendString(d.out, string(content))
	return nil
}

func (d *decoder) scalar(reader, writer *node) error {
	switch writer.kind {
	case hamba.Null:
		d.out = append(d.out, "null"...)
		return nil
	case hamba.Boolean:
		content, err := d.take(1)
		if err != nil {
			return err
		} else if content[0] > 1 {
			return fmt.Errorf("a boolean is %d", content[0])
		}
		d.out = strconv.AppendBool(d.out, content[0] == 1)
		return nil
	case hamba.Int, hamba.Long:
		return d.whole(reader, writer)
	case hamba.Float:
		content, err := d.take(4)
		if err == nil {
			d.float(reader, float64(math.Float32frombits(binary.LittleEndian.Uint32(content))))
		}
		return err
	case hamba.Double:
		content, err := d.take(8)
		if err == nil {
			d.float(reader, math.Float64frombits(binary.LittleEndian.Uint64(content)))
		}
		return err
	case hamba.Enum:
		return d.symbol(reader, writer)
	}
	return d.bytes(reader, writer)
}

func (d *decoder) whole(reader, writer *node) error {
	n, err := d.long()
	switch {
	case err != nil:
		return err
	case writer.kind == hamba.Int && int64(int32(n)) != n:
		return fmt.Errorf("%d is out of range for int", n)
	case reader.kind == hamba.Float:
		d.float(reader, float64(float32(n)))
	case reader.kind == hamba.Double:
		d.float(reader, float64(n))
	case reader.logical.clock != nil:
		d.out = meaning(reader, writer).clock.append(d.out, n)
	default:
		d.out = strconv.AppendInt(d.out, n, 10)
	}
	return nil
}

// meaning is the logical type in which to show a value that the reader has one for. Avro
// lets the unit or the scale change between versions, and only the writer's is true.
func meaning(reader, writer *node) logical {
	if writer.logical.clock != nil || writer.logical.precision > 0 {
		return writer.logical
	}
	return reader.logical
}

func (d *decoder) float(reader *node, n float64) {
	bits, format := 64, byte('f')
	if reader.kind == hamba.Float {
		bits = 32
	}
	if size := math.Abs(n); size != 0 && (size < 1e-6 || size >= 1e21) {
		format = 'e'
	}
	switch {
	case math.IsNaN(n):
		d.out = append(d.out, `"NaN"`...)
	case math.IsInf(n, 1):
		d.out = append(d.out, `"Infinity"`...)
	case math.IsInf(n, -1):
		d.out = append(d.out, `"-Infinity"`...)
	default:
		d.out = strconv.AppendFloat(d.out, n, format, -1, bits)
	}
}

func (d *decoder) symbol(reader, writer *node) error {
	at, err := d.choice(writer, len(writer.symbols))
	if err != nil {
		return err
	}
	symbol := writer.symbols[at]
	if _, known := reader.index[symbol]; !known && reader.fallback == "" {
		return fmt.Errorf("reader %s is missing symbol %.100s, and has no default", reader.label, symbol)
	} else if !known {
		symbol = reader.fallback
	}
	d.out = appendString(d.out, symbol)
	return nil
}

func (d *decoder) bytes(reader, writer *node) (err error) {
	var content []byte
	if writer.kind == hamba.Fixed {
		content, err = d.take(int64(writer.size))
	} else {
		content, err = d.sized()
	}
	switch {
	case err != nil:
	case reader.kind == hamba.String:
		err = d.text(content)
	case reader.logical.precision > 0:
		d.out, err = meaning(reader, writer).appendDecimal(d.out, content)
	default:
		d.out = append(d.out, '"')
		for _, b := range content {
			d.out = appendRune(d.out, rune(b))
		}
		d.out = append(d.out, '"')
	}
	return err
}
