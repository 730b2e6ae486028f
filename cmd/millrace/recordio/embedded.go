package recordio

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// appendPart writes the key or value of a plain line.
func appendPart(dst, part []byte, isJSON bool) []byte {
	if isJSON && part == nil {
		return append(dst, "null"...)
	}
	return append(dst, part...)
}

// appendField writes the key or value of a JSON line.
func appendField(dst []byte, name string, part []byte, isJSON bool) []byte {
	if !isJSON {
		return appendBytes(dst, name, part)
	}
	return appendPart(append(append(append(dst, '"'), name...), `":`...), part, true)
}

// cutKey splits a plain line at its separator, which a key in JSON may also hold.
func (f Format) cutKey(line []byte) (key, value []byte, err error) {
	skip := 0
	if f.JSONKey {
		// A key that is not JSON is left for whoever converts it to describe.
		if first := json.NewDecoder(bytes.NewReader(line)); first.Decode(new(json.RawMessage)) == nil && bytes.ContainsAny(line[:first.InputOffset()], `"[{`) {
			skip = int(first.InputOffset())
		}
	}
	at := bytes.Index(line[skip:], []byte(f.KeySeparator))
	if at < 0 {
		return nil, nil, fmt.Errorf("it lacks the key separator %q", f.KeySeparator)
	}
	return line[: skip+at : skip+at], line[skip+at+len(f.KeySeparator):], nil
}
