package recordio

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

// maxTimestamp is the last millisecond that franz-go can send, in the year 2262.
const maxTimestamp = math.MaxInt64 / int64(time.Millisecond)

// parseJSON is stricter than encoding/json, which would replace bad characters,
// and drop fields that are repeated or misspelt.
func (f Format) parseJSON(line []byte) (*kgo.Record, error) {
	if !utf8.Valid(line) {
		return nil, errors.New("it is not UTF-8; save the file as UTF-8, and give other bytes as value_base64")
	}
	if !json.Valid(line) {
		return nil, fmt.Errorf("it is not one JSON object: %w", json.Unmarshal(line, new(json.RawMessage)))
	}
	record, content := &kgo.Record{Partition: AnyPartition}, pair{payload{isJSON: f.JSONKey}, payload{isJSON: f.JSONValue}}
	err := eachField(line, func(name string, raw json.RawMessage) (err error) {
		switch name {
		case "topic", "offset": // They tell where the record was, and not where it goes.
		case "partition":
			var partition int64
			partition, err = parseNumber(raw, AnyPartition, math.MaxInt32)
			record.Partition = int32(partition)
		case "timestamp":
			if !isNull(raw) {
				var milliseconds int64
				milliseconds, err = parseNumber(raw, -1, maxTimestamp)
				record.Timestamp = time.UnixMilli(milliseconds)
			}
		case "headers":
			record.Headers, err = parseHeaders(raw)
		default:
			err = content.set(name, raw)
		}
		return err
	})
	if err == nil && !content.value.given {
		err = errors.New(`it has no "value"; a tombstone has "value":null`)
	}
	record.Key, record.Value = content.key.data, content.value.data
	return record, err
}

// eachField visits the fields of a valid JSON value, which must be an object.
func eachField(object []byte, visit func(name string, raw json.RawMessage) error) error {
	if object[0] != '{' {
		return errors.New(`want an object, such as {"key":"k","value":"v"}`)
	}
	seen := map[string]bool{}
	for quoted, rest := cutValue(object[1:]); len(quoted) > 0; quoted, rest = cutValue(rest) {
		var raw []byte
		raw, rest = cutValue(rest)
		text, err := parseBytes(quoted)
		name := string(text)
		if err == nil && seen[name] {
			err = errors.New("it is given twice")
		} else if err == nil {
			err = visit(name, raw)
		}
		if err != nil {
			return fmt.Errorf("%.40q: %w", name, err)
		}
		seen[name] = true
	}
	return nil
}

// cutValue splits the inside of a valid JSON object or list at the mark that
// ends its next name or value. There is none after the last. A json.Decoder for
// each line would cost several times all else that produce does.
func cutValue(inside []byte) (value, rest []byte) {
	depth, inString := 0, false
	for at := 0; at < len(inside); at++ {
		switch b := inside[at]; {
		case b == '\\':
			at++
		case b == '"':
			inString = !inString
		case inString:
		case b == '{' || b == '[':
			depth++
		case depth == 0 && (b == ',' || b == ':' || b == '}' || b == ']'):
			return bytes.TrimSpace(inside[:at]), inside[at+1:]
		case b == '}' || b == ']':
			depth--
		}
	}
	return nil, nil
}

// pair is the key and value of a record or a header.
type pair struct{ key, value payload }

type payload struct {
	data   []byte
	given  bool
	isJSON bool
}

func (p *pair) set(name string, raw json.RawMessage) (err error) {
	name, encoded := strings.CutSuffix(name, base64Suffix)
	field := &p.value
	if name == "key" {
		field = &p.key
	} else if name != "value" {
		return errors.New(`there is no such field; a record's content goes in "key", "value" and "headers"`)
	}
	if field.given {
		return fmt.Errorf("give %s or %s, not both", name, name+base64Suffix)
	}
	if field.given = true; field.isJSON && encoded {
		return fmt.Errorf("give %s as JSON, since it is to be converted", name)
	} else if field.isJSON && !isNull(raw) {
		field.data = raw
		return nil
	}
	if field.data, err = parseBytes(raw); err == nil && encoded && field.data != nil {
		field.data, err = base64.StdEncoding.DecodeString(string(field.data))
	}
	return err
}

// parseBytes returns nil for null, a string's text, or else the JSON as it is written.
func parseBytes(raw json.RawMessage) ([]byte, error) {
	switch {
	case isNull(raw):
		return nil, nil
	case raw[0] != '"':
		return raw, nil
	case bytes.IndexByte(raw, '\\') < 0:
		return raw[1 : len(raw)-1], nil
	}
	var text string
	err := errors.Join(checkSurrogates(raw), json.Unmarshal(raw, &text))
	return []byte(text), err
}

// checkSurrogates refuses a valid JSON string that escapes half a character.
func checkSurrogates(quoted []byte) error {
	const escapeLength = len(`\u0000`)
	escaped := func(at int) rune {
		if !bytes.HasPrefix(quoted[at:], []byte(`\u`)) {
			return 0
		}
		code, _ := strconv.ParseUint(string(quoted[at+2:at+escapeLength]), 16, 16)
		return rune(code)
	}
	for at := 0; at < len(quoted); at++ {
		if quoted[at] != '\\' {
			continue
		}
		if first := escaped(at); utf16.IsSurrogate(first) {
			if at += escapeLength; utf16.DecodeRune(first, escaped(at)) == unicode.ReplacementChar {
				return fmt.Errorf(`\u%04x is half of a character; give such bytes in base64`, first)
			}
		}
		at++
	}
	return nil
}

// parseHeaders takes a list of pairs, or an object, in which names cannot repeat.
func parseHeaders(raw json.RawMessage) (headers []kgo.RecordHeader, err error) {
	if raw[0] == '{' {
		err = eachField(raw, func(name string, raw json.RawMessage) error {
			value, err := parseBytes(raw)
			headers = append(headers, kgo.RecordHeader{Key: name, Value: value})
			return err
		})
		return headers, err
	}
	if isNull(raw) {
		return nil, nil
	} else if raw[0] != '[' {
		return nil, errors.New(`want a list, such as [{"key":"k","value":"v"}], or an object`)
	}
	for item, rest := cutValue(raw[1:]); len(item) > 0; item, rest = cutValue(rest) {
		var header pair
		if err := eachField(item, header.set); err != nil {
			return nil, err
		}
		if header.key.data == nil {
			return nil, errors.New("a header needs a key")
		}
		headers = append(headers, kgo.RecordHeader{Key: string(header.key.data), Value: header.value.data})
	}
	return headers, nil
}

// parseNumber takes null for least.
func parseNumber(raw json.RawMessage, least, most int64) (int64, error) {
	if isNull(raw) {
		return least, nil
	}
	n, err := strconv.ParseInt(string(raw), 10, 64)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("want a whole number from %d to %d", least, most)
	}
	return n, nil
}

func isNull(raw json.RawMessage) bool { return string(raw) == "null" }
