package avro

import (
	"encoding/binary"
	"errors"
)

// Confluent's serializers frame a key or value as
//
//	0 1 | schema's id 4 | Avro's binary form
const frameBytes = 5

// AppendFrame appends what goes before a record that was written with a schema.
func AppendFrame(dst []byte, id int32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, 0), uint32(id))
}

// CutFrame returns the id of a record's schema, and its binary form.
func CutFrame(framed []byte) (id int32, record []byte, err error) {
	if len(framed) < frameBytes || framed[0] != 0 {
		return 0, nil, errors.New("it does not start with a zero byte and a schema's id")
	}
	return int32(binary.BigEndian.Uint32(framed[1:])), framed[frameBytes:], nil
}
