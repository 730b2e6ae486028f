// Package recordio reads and writes records as lines: plain ones, whose bytes
// are the record's, or JSON ones, which can carry any record.
//
// It is internal to Millrace and not offered as API.
package recordio

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxRecordBytes is the largest record for which a line is sure to have room.
	MaxRecordBytes = 64 << 20
	// maxLineBytes allows for JSON, which at worst doubles a key or value.
	maxLineBytes = 2*MaxRecordBytes + 1<<20
	readSize     = 64 << 10
)

// AnyPartition is the Partition of a record whose line names none.
const AnyPartition = -1

// Format is how records are laid out. The zero Format is one value on each line.
type Format struct {
	JSON bool
	// KeySeparator, if not empty, follows the key on each plain line.
	KeySeparator string
	// JSONKey and JSONValue say that a record's key or value is itself JSON on one line.
	// It then stands in a line as it is, and null stands for none.
	JSONKey, JSONValue bool
}

// Append adds a record's line to dst. A plain line cannot tell null from empty,
// nor a line break in a value from the end of the record.
func (f Format) Append(dst []byte, record *kgo.Record) []byte {
	if f.JSON {
		return f.appendJSON(dst, record)
	}
	if f.KeySeparator != "" {
		dst = append(appendPart(dst, record.Key, f.JSONKey), f.KeySeparator...)
	}
	return append(appendPart(dst, record.Value, f.JSONValue), '\n')
}

// Reader reads records. It returns each as soon as its line has arrived.
type Reader struct {
	format  Format
	input   *bufio.Reader
	maxLine int
	line    int64
	ended   bool
}

// NewReader returns a Reader of input. JSON may be UTF-8 or, with a byte-order
// mark, UTF-16. Plain lines are bytes: a mark or a carriage return is data.
func (f Format) NewReader(input io.Reader) *Reader {
	if f.JSON || f.JSONValue {
		input = transform.NewReader(input, unicode.BOMOverride(transform.Nop))
	}
	return &Reader{format: f, input: bufio.NewReaderSize(input, readSize), maxLine: maxLineBytes}
}

// Line returns how many whole lines have been read, which is the number of the
// last record's.
func (r *Reader) Line() int64 { return r.line }

// Next returns the next record, which the caller owns, or io.EOF. Any other
// error names its line, and is the last thing to be read.
func (r *Reader) Next() (*kgo.Record, error) {
	for {
		line, err := r.readLine()
		if errors.Is(err, io.EOF) {
			return nil, io.EOF
		} else if err != nil {
			return nil, fmt.Errorf("line %d: %w", r.line+1, err)
		}
		r.line++
		parse := r.format.parsePlain
		if r.format.JSON {
			// Files that were joined have a byte-order mark where each began.
			if line, parse = bytes.Trim(line, " \t\r\uFEFF"), r.format.parseJSON; len(line) == 0 {
				continue
			}
		}
		if !r.format.JSON && (r.format.JSONValue || r.format.JSONKey && r.format.KeySeparator != "") {
			if line = bytes.TrimPrefix(line, []byte("\uFEFF")); len(bytes.TrimSpace(line)) == 0 {
				continue
			}
		}
		record, err := parse(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", r.line, err)
		}
		return record, nil
	}
}

// readLine returns a line without its line feed, and never nil. The end of the
// input ends a line; a failure to read does not, and that part is dropped.
func (r *Reader) readLine() ([]byte, error) {
	line := []byte{}
	for !r.ended { // A terminal would wait for more after its end.
		part, err := r.input.ReadSlice('\n')
		if line = append(line, bytes.TrimSuffix(part, []byte{'\n'})...); len(line) > r.maxLine {
			return nil, fmt.Errorf("it is longer than %d bytes", r.maxLine)
		}
		switch {
		case err == nil:
			return line, nil
		case errors.Is(err, io.EOF):
			r.ended = true
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
	if len(line) == 0 {
		return nil, io.EOF
	}
	return line, nil
}

func (f Format) parsePlain(line []byte) (*kgo.Record, error) {
	if f.KeySeparator == "" {
		return &kgo.Record{Value: line, Partition: AnyPartition}, nil
	}
	key, value, err := f.cutKey(line)
	if err != nil {
		return nil, err
	}
	return &kgo.Record{Key: key, Value: value, Partition: AnyPartition}, nil
}
