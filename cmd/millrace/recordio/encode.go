package recordio

import (
	"bytes"
	"encoding/base64"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

// base64Suffix ends the name of a field whose bytes are not text.
const base64Suffix = "_base64"

// appendJSON writes, on one line:
//
//	{"topic":"t","partition":0,"offset":7,"timestamp":1700000000000,
//	 "key":null,"value":"text","headers":[{"key":"k","value_base64":"/w=="}]}
func (f Format) appendJSON(dst []byte, record *kgo.Record) []byte {
	dst = appendBytes(append(dst, '{'), "topic", []byte(record.Topic))
	dst = strconv.AppendInt(append(dst, `,"partition":`...), int64(record.Partition), 10)
	dst = strconv.AppendInt(append(dst, `,"offset":`...), record.Offset, 10)
	dst = strconv.AppendInt(append(dst, `,"timestamp":`...), record.Timestamp.UnixMilli(), 10)
	dst = appendField(append(dst, ','), "key", record.Key, f.JSONKey)
	dst = appendField(append(dst, ','), "value", record.Value, f.JSONValue)
	dst = append(dst, `,"headers":[`...)
	for i, header := range record.Headers {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(appendPair(append(dst, '{'), []byte(header.Key), header.Value), '}')
	}
	return append(dst, "]}\n"...)
}

func appendPair(dst, key, value []byte) []byte {
	return appendBytes(append(appendBytes(dst, "key", key), ','), "value", value)
}

// escapes has the letter that follows the backslash, for the bytes of text that need one.
var escapes = [256]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}

func appendBytes(dst []byte, name string, data []byte) []byte {
	dst = append(append(dst, '"'), name...)
	switch {
	case data == nil:
		return append(dst, `":null`...)
	case !isText(data):
		return append(base64.StdEncoding.AppendEncode(append(dst, base64Suffix+`":"`...), data), '"')
	}
	dst = append(dst, `":"`...)
	for _, b := range data {
		if letter := escapes[b]; letter != 0 {
			dst = append(dst, '\\', letter)
		} else {
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}

// isText is false of what a JSON string cannot hold, and of control codes,
// which would swell sixfold or reach a terminal.
func isText(data []byte) bool {
	return utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool { return unicode.IsControl(r) && escapes[byte(r)] == 0 })
}
