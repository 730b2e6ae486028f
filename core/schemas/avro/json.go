package avro

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// kind is a kind of JSON value, named as errors name it.
type kind string

const (
	jsonNull   kind = "null"
	jsonBool   kind = "a boolean"
	jsonNumber kind = "a number"
	jsonString kind = "a string"
	jsonList   kind = "a list"
	jsonObject kind = "an object"
)

// value is JSON with nothing lost: numbers keep their digits, and objects their order.
type value struct {
	kind kind
	// text is a string's content, or another scalar as it was written.
	text string
	// items has a list's items, or an object's members, which have a name.
	items []*value
	name  string
}

func stringValue(text string) *value { return &value{kind: jsonString, text: text} }

// member returns an object's member, or nil.
func (v *value) member(name string) *value {
	for _, item := range v.items {
		if item.name == name && v.kind == jsonObject {
			return item
		}
	}
	return nil
}

// set replaces an object's member, or with nil removes it.
func (v *value) set(name string, to *value) {
	v.items = slices.DeleteFunc(v.items, func(item *value) bool { return item.name == name })
	if to != nil {
		named := *to
		named.name = name
		v.items = append(v.items, &named)
	}
}

// String describes the value for an error.
func (v *value) String() string {
	switch v.kind {
	case jsonList, jsonObject:
		return string(v.kind)
	case jsonString:
		return fmt.Sprintf("%.60q", v.text)
	}
	return fmt.Sprintf("%.60s", v.text)
}

// appendTo writes the value without spaces, and with members in order of name.
func (v *value) appendTo(dst []byte) []byte {
	items, brackets := v.items, "[]"
	switch v.kind {
	case jsonString:
		return appendString(dst, v.text)
	case jsonObject:
		items, brackets = slices.SortedFunc(slices.Values(items), func(a, b *value) int { return strings.Compare(a.name, b.name) }), "{}"
	case jsonList:
	default:
		return append(dst, v.text...)
	}
	dst = append(dst, brackets[0])
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		if v.kind == jsonObject {
			dst = append(appendString(dst, item.name), ':')
		}
		dst = item.appendTo(dst)
	}
	return append(dst, brackets[1])
}

// appendString takes valid UTF-8.
func appendString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for _, r := range text {
		dst = appendRune(dst, r)
	}
	return append(dst, '"')
}

// appendRune escapes every control code, so that none reaches a terminal.
func appendRune(dst []byte, r rune) []byte {
	const digits = "0123456789abcdef"
	switch {
	case r == '"' || r == '\\':
		return append(dst, '\\', byte(r))
	case r == '\n':
		return append(dst, `\n`...)
	case r == '\t':
		return append(dst, `\t`...)
	case r < ' ' || r >= 0x7f && r < 0xa0:
		return append(dst, '\\', 'u', '0', '0', digits[r>>4], digits[r&15])
	}
	return utf8.AppendRune(dst, r)
}

// parseJSON is stricter than encoding/json, which would replace bad characters
// and drop a member that is repeated.
func parseJSON(text []byte, maxDepth int) (*value, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("it is not UTF-8")
	}
	if !json.Valid(text) {
		err := json.Unmarshal(text, new(json.RawMessage))
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("it is not JSON: %w, at %s", err, placeOf(text[:syntax.Offset]))
		}
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	return (&scanner{text, maxDepth}).value(0)
}

// placeOf says where the last byte read is, as an editor would show it.
func placeOf(read []byte) string {
	before := read[:max(len(read)-1, 0)]
	start := bytes.LastIndexByte(before, '\n') + 1
	column := fmt.Sprint("column ", utf8.RuneCount(before[start:])+1)
	if start == 0 {
		return column
	}
	return fmt.Sprintf("line %d, %s", bytes.Count(before, []byte("\n"))+1, column)
}

// scanner takes apart JSON that is known to be valid.
type scanner struct {
	rest     []byte
	maxDepth int
}

func (s *scanner) peek() byte {
	for {
		switch s.rest[0] {
		case ' ', '\t', '\r', '\n', ',', ':':
			s.rest = s.rest[1:]
		default:
			return s.rest[0]
		}
	}
}

func (s *scanner) value(depth int) (*value, error) {
	v := &value{kind: jsonNumber}
	switch s.peek() {
	case '"':
		text, err := s.string()
		return stringValue(text), err
	case '[':
		v.kind = jsonList
		return v, s.fill(v, depth+1)
	case '{':
		v.kind = jsonObject
		return v, s.fill(v, depth+1)
	case 'n':
		v.kind = jsonNull
	case 't', 'f':
		v.kind = jsonBool
	}
	end := bytes.IndexAny(s.rest, " \t\r\n,]}")
	if end < 0 {
		end = len(s.rest)
	}
	v.text, s.rest = string(s.rest[:end]), s.rest[end:]
	return v, nil
}

func (s *scanner) fill(v *value, depth int) (err error) {
	if depth > s.maxDepth {
		return fmt.Errorf("it is nested more than %d deep", s.maxDepth)
	}
	seen := map[string]bool{}
	for s.rest = s.rest[1:]; s.peek() != ']' && s.peek() != '}'; {
		var name string
		if v.kind == jsonObject {
			if name, err = s.string(); err != nil {
				return err
			} else if seen[name] {
				return fmt.Errorf("%.60q is given twice in one object", name)
			}
			seen[name] = true
		}
		item, err := s.value(depth)
		if err != nil {
			return err
		}
		item.name, v.items = name, append(v.items, item)
	}
	s.rest = s.rest[1:]
	return nil
}

func (s *scanner) string() (text string, err error) {
	end, escaped := 1, false
	for ; s.rest[end] != '"'; end++ {
		if s.rest[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	quoted := s.rest[:end+1]
	if s.rest = s.rest[end+1:]; !escaped {
		return string(quoted[1:end]), nil
	}
	err = json.Unmarshal(quoted, &text)
	// Half of a surrogate pair comes out as a replacement character that was not written.
	const replacement = "\uFFFD"
	if got := strings.Count(text, replacement); got > 0 && got > bytes.Count(quoted, []byte(replacement))+bytes.Count(bytes.ToLower(quoted), []byte(`\ufffd`)) {
		return "", fmt.Errorf("the string %.60s escapes half of a character", quoted)
	}
	return text, err
}
