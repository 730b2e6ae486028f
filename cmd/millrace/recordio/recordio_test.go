package recordio

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/text/encoding/unicode"
)

var jsonLines = Format{JSON: true}

func readAll(reader *Reader) (records []*kgo.Record, err error) {
	for {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return records, err
		}
		records = append(records, record)
	}
}

func FuzzJSONRoundTripsAnyBytes(f *testing.F) {
	for nulls, seed := range []string{"", "", "a\"\\\r\n\tb", "\xff\x00", "\uFEFFé😀\uFFFD\u2028", "\x1b[2J\u009b", `\ud800`, "null"} {
		f.Add([]byte(seed), []byte(seed), seed, uint8(0))
		f.Add([]byte(seed), []byte(seed), seed, uint8(nulls))
	}
	f.Fuzz(func(t *testing.T, key, value []byte, name string, nulls uint8) {
		orNull := func(bit uint8, data []byte) []byte {
			if nulls&bit != 0 {
				return nil
			}
			return append([]byte{}, data...)
		}
		want := &kgo.Record{
			Key: orNull(1, key), Value: orNull(2, value), Partition: 3, Timestamp: time.UnixMilli(int64(nulls)),
			Headers: []kgo.RecordHeader{{Key: name, Value: orNull(4, value)}, {Key: name, Value: orNull(0, key)}},
		}
		line := jsonLines.Append(nil, want)
		got, err := readAll(jsonLines.NewReader(bytes.NewReader(line)))
		if err != nil || !json.Valid(line) || !reflect.DeepEqual(got, []*kgo.Record{want}) {
			t.Errorf("%q was read as %+v, %v", line, got, err)
		}
	})
}

func FuzzFieldsAreThoseOfEncodingJSON(f *testing.F) {
	for _, seed := range []string{`{}`, `{ }`, `{ "a" : [1,{"b":"]},:"}] , "" : "\\\\" ,"c\\"":null }`, `{"headers":[ {"key":"k"} , 1],"value":""}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		_, _ = readAll(jsonLines.NewReader(bytes.NewReader(line))) // It must not panic.
		var want map[string]json.RawMessage
		if line = bytes.TrimSpace(line); !utf8.Valid(line) || json.Unmarshal(line, &want) != nil {
			return
		}
		got := map[string]json.RawMessage{}
		err := eachField(line, func(name string, raw json.RawMessage) error {
			got[name] = raw
			return nil
		})
		if err == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	})
}

func TestPlainLinesKeepTheirBytes(t *testing.T) {
	input := "\uFEFFa:1\r\n:\n\xff:\x00:" + strings.Repeat("x", 3*readSize) + "\nlast:line"
	for _, format := range []Format{{}, {KeySeparator: ":"}} {
		records, err := readAll(format.NewReader(strings.NewReader(input)))
		var output []byte
		for _, record := range records {
			if output = format.Append(output, record); record.Value == nil || (record.Key == nil) != (format.KeySeparator == "") {
				t.Errorf("%+v: key %q, value %.20q", format, record.Key, record.Value)
			}
		}
		if err != nil || len(records) != 4 || string(output) != input+"\n" {
			t.Errorf("%+v: %d records, %.40q, %v", format, len(records), output, err)
		}
	}
}

func TestJSONReadsTheSameHoweverItWasSaved(t *testing.T) {
	const first, second = `{"key":"é","value":"a\r\n\ud83d\ude00","headers":{"h":null}}`, `{"value":{"n": 1.0},"partition":null}`
	want := []*kgo.Record{
		{Key: []byte("é"), Value: []byte("a\r\n😀"), Headers: []kgo.RecordHeader{{Key: "h"}}, Partition: AnyPartition},
		{Value: []byte(`{"n": 1.0}`), Partition: AnyPartition},
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(first + "\r\n" + second + "\r\n")
	for _, input := range []string{first + "\n" + second, "\uFEFF" + first + "\r\n\r\n \uFEFF" + second + " \r\n\n", wide} {
		if got, err := readAll(jsonLines.NewReader(iotest.OneByteReader(strings.NewReader(input)))); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", input, got, err)
		}
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for line, want := range map[string]string{
		`hello`:                                 "not one JSON object",
		`{"value":1}{"value":2}`:                "not one JSON object",
		`[1]`:                                   "want an object",
		`{"key":"k"}`:                           "tombstone",
		`{"Value":"v"}`:                         "no such field",
		`{"value":"a","value":"b"}`:             "twice",
		`{"value":"a","value_base64":""}`:       "not both",
		`{"value_base64":"!"}`:                  "base64",
		"{\"value\":\"\xe9\"}":                  "not UTF-8",
		`{"value":"\ud800"}`:                    "half of a character",
		`{"value":"","headers":{"\udc00x":""}}`: "half of a character",
		`{"value":"","headers":[{"value":""}]}`: "needs a key",
		`{"value":"","headers":"h"}`:            "want a list",
		`{"value":"","partition":1.5}`:          "whole number",
		`{"value":"","timestamp":1e18}`:         "whole number",
		strings.Repeat(" ", 101):                "longer than 100 bytes",
	} {
		reader := jsonLines.NewReader(strings.NewReader("{\"value\":null}\n\n" + line + "\n"))
		reader.maxLine = 100
		if got, err := readAll(reader); len(got) != 1 || err == nil || !strings.HasPrefix(err.Error(), "line 3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %d records and %v, want %q", line, len(got), err, want)
		}
	}
}

func TestAFailedReadDropsItsPartOfALine(t *testing.T) {
	got, err := readAll(Format{}.NewReader(io.MultiReader(strings.NewReader("whole\npar"), iotest.ErrReader(io.ErrClosedPipe))))
	if len(got) != 1 || !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %d records and %v", len(got), err)
	}
}
