package avroio

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/millrace/millrace/core/schemas"
	"github.com/millrace/millrace/core/schemas/avro"
)

// maxWriters bounds the schemas that a Decoder remembers. It then starts afresh.
const maxWriters = 1000

// ContentError is a fault of one record, where any other error is one of the registry.
type ContentError struct{ error }

func (e ContentError) Unwrap() error { return e.error }

// Encoder writes keys or values with one schema. A nil Encoder changes nothing.
type Encoder struct {
	schema *avro.Schema
	id     int32
}

// NewEncoder registers a schema that was given as text under the subject.
func (r *Registry) NewEncoder(ctx context.Context, choice Choice, subject string) (*Encoder, error) {
	schema, id, err := r.fetch(ctx, choice, subject)
	if err == nil && id == 0 {
		id, err = ask(ctx, r, func(ctx context.Context, client *sr.Client) (int, error) {
			return client.RegisterSchema(ctx, subject, sr.Schema{Schema: schema.Text}, -1, -1)
		})
	}
	if err != nil {
		return nil, err
	}
	return &Encoder{schema, int32(id)}, nil
}

// Encode takes JSON. As in Confluent's serializers, null stays null whatever the schema.
func (e *Encoder) Encode(document []byte) ([]byte, error) {
	if e == nil {
		return document, nil
	} else if document == nil || string(bytes.TrimSpace(document)) == "null" {
		return nil, nil
	}
	return e.schema.Encode(avro.AppendFrame(make([]byte, 0, len(document)), e.id), document)
}

// Decoder reads keys or values, each with the schema that it names. It is for one
// goroutine. A nil Decoder changes nothing.
type Decoder struct {
	registry *Registry
	reader   *avro.Schema
	writers  map[int32]writer
}

// writer is how to read a schema's records, or why they cannot be.
type writer struct {
	resolution *avro.Resolution
	err        error
}

// NewDecoder returns a decoder that shows each record as it was written.
func (r *Registry) NewDecoder() *Decoder { return &Decoder{registry: r, writers: map[int32]writer{}} }

// ReadAs has every record shown as one of a chosen schema. It comes before any Decode.
func (d *Decoder) ReadAs(ctx context.Context, choice Choice, subject string) (err error) {
	if d.reader, _, err = d.registry.fetch(ctx, choice, subject); err == nil && choice.text != "" {
		return d.reader.BadDefault // One that a registry holds is beyond the user's mending.
	}
	return err
}

// Decode returns JSON, or nil for null.
func (d *Decoder) Decode(ctx context.Context, framed []byte) ([]byte, error) {
	if d == nil || framed == nil {
		return framed, nil
	}
	id, record, err := avro.CutFrame(framed)
	if err != nil {
		return nil, ContentError{fmt.Errorf("it is not Avro: %w", err)}
	}
	resolution, err := d.resolve(ctx, id)
	if err != nil {
		return nil, err
	}
	document, err := resolution.Decode(make([]byte, 0, 4*len(framed)), record)
	if err != nil {
		return nil, ContentError{fmt.Errorf("written with schema %d: %w", id, err)}
	}
	return document, nil
}

func (d *Decoder) resolve(ctx context.Context, id int32) (*avro.Resolution, error) {
	if known, ok := d.writers[id]; ok {
		return known.resolution, known.err
	}
	var found writer
	schema, err := d.registry.byID(ctx, int(id))
	_, unusable := errors.AsType[ContentError](err)
	switch {
	case unusable, refusedWith(err, schemas.SchemaNotFound):
		found.err = ContentError{err}
	case err != nil:
		return nil, err
	case d.reader != nil:
		found.resolution = avro.Resolve(d.reader, schema)
	default:
		found.resolution = avro.Resolve(schema, schema)
	}
	if len(d.writers) == maxWriters {
		clear(d.writers)
	}
	d.writers[id] = found
	return found.resolution, found.err
}
