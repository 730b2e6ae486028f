package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/cmd/millrace/avroio"
)

// findSchemas gets the ids to write with, registering the schemas that were given as text.
func (p *production) findSchemas(ctx context.Context) (err error) {
	encoder := func(part avroPart, subject string) (*avroio.Encoder, error) {
		if !part.on {
			return nil, nil
		}
		return p.avro.registry.NewEncoder(ctx, *cmp.Or(part.schema, &avroio.Latest), subject)
	}
	if p.keys, err = encoder(p.avro.key, p.topic+"-key"); err != nil {
		return fmt.Errorf("the keys' schema: %w", explainInterruption(ctx, err))
	}
	if _, err = p.keys.Encode(p.key); err != nil {
		return usageError{fmt.Errorf("--key: %w", err)}
	}
	if p.values, err = encoder(p.avro.value, p.topic+"-value"); err != nil {
		return fmt.Errorf("the values' schema: %w", explainInterruption(ctx, err))
	}
	return nil
}

// encode converts the parts of a record that are to be Avro.
func (p *production) encode(record *kgo.Record) (err error) {
	if record.Key, err = p.keys.Encode(record.Key); err != nil {
		return fmt.Errorf("key: %w", err)
	}
	if record.Value, err = p.values.Encode(record.Value); err != nil {
		return fmt.Errorf("value: %w", err)
	}
	return nil
}
