package interop

import (
	"fmt"
	"strconv"
	"strings"
)

// null stands for a null key or value.
const null = "NULL"

// codec is a value of compression.type.
type codec string

// record has each field as the drivers print it.
type record struct{ headers, key, value string }

func (r record) String() string {
	return fmt.Sprintf("{%s %s %.40q, %d bytes}", r.headers, r.key, r.value, len(r.value))
}

type position struct {
	partition int32
	offset    int64
}

func (p position) String() string {
	return fmt.Sprintf("offset %d of partition %d", p.offset, p.partition)
}

// delivery is a record that a consumer printed.
type delivery struct {
	position
	record
}

// shipment is what one run of a producer writes. No record is in two shipments.
type shipment struct {
	codec codec
	// idempotent is set if the writer's retries can neither repeat nor reorder records.
	idempotent bool
	// headers are those of every record, since kcat takes them on its command line.
	headers string
	records []record
}

// newShipment returns records that every codec shrinks, with a null key, a null
// value and a value that spans several of any codec's blocks among them.
func newShipment(writer string, wave int, compression codec, idempotent bool) shipment {
	const count, usualRepeats, largeRepeats = 24, 20, 4000
	s := shipment{
		codec: compression, idempotent: idempotent,
		headers: fmt.Sprintf("writer:%s,wave:%d,codec:%s", writer, wave, compression),
	}
	for i := range count {
		name := fmt.Sprintf("%s/%d/%s/%d", writer, wave, compression, i)
		r := record{s.headers, name, name + strings.Repeat(" Mühlgraben 水路 millrace", usualRepeats)}
		switch i {
		case 1:
			r.key = null
		case 2:
			r.value = null
		case 3:
			r.value = strings.Repeat(name+" Mühlgraben", largeRepeats)
		}
		s.records = append(s.records, r)
	}
	return s
}

// parseDeliveries reads a consumer's output, apart from a last line that is still being written.
func parseDeliveries(output string) ([]delivery, error) {
	var deliveries []delivery
	for line := range strings.Lines(output) {
		line, whole := strings.CutSuffix(line, "\n")
		if !whole {
			break
		}
		fields := strings.Split(line, "\t")
		if len(fields) != 5 {
			return nil, fmt.Errorf("the line %.200q is not a record", line)
		}
		partition, err := strconv.ParseInt(strings.TrimPrefix(fields[0], "Partition:"), 10, 32)
		if err != nil {
			return nil, err
		}
		offset, err := strconv.ParseInt(strings.TrimPrefix(fields[1], "Offset:"), 10, 64)
		if err != nil {
			return nil, err
		}
		// kcat prints name=value.
		headers := strings.ReplaceAll(fields[2], "=", ":")
		deliveries = append(deliveries, delivery{position{int32(partition), offset}, record{headers, fields[3], fields[4]}})
	}
	return deliveries, nil
}
