package main

import (
	"fmt"
	"io"
	"strings"
)

const null = "NULL"

// header converts to each library's own type that has these fields.
type header struct {
	Key   string
	Value []byte
}

type record struct {
	headers    []header
	key, value []byte // nil for null
}

func readRecords(input io.Reader) ([]record, error) {
	text, err := io.ReadAll(input)
	if err != nil {
		return nil, err
	}
	var records []record
	for line := range strings.Lines(string(text)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(fields) != 3 {
			return nil, fmt.Errorf("line %d has %d fields, not 3", len(records)+1, len(fields))
		}
		r := record{key: nullable(fields[1]), value: nullable(fields[2])}
		for pair := range strings.SplitSeq(fields[0], ",") {
			name, value, _ := strings.Cut(pair, ":")
			r.headers = append(r.headers, header{name, []byte(value)})
		}
		records = append(records, r)
	}
	return records, nil
}

// print writes a whole line at once, so goroutines may call it together.
func (r record) print(partition int32, offset int64) {
	var pairs []string
	for _, h := range r.headers {
		pairs = append(pairs, h.Key+":"+string(h.Value))
	}
	fmt.Printf("Partition:%d\tOffset:%d\t%s\t%s\t%s\n", partition, offset, strings.Join(pairs, ","), printable(r.key), printable(r.value))
}

func nullable(field string) []byte {
	if field == null {
		return nil
	}
	return []byte(field)
}

func printable(field []byte) string {
	if field == nil {
		return null
	}
	return string(field)
}
