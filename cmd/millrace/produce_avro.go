package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/cmd/millrace/avroio"
)

// findSchemas gets the ids to write with, registering the schemas that were given as text.
func (p *production) findSchemas(ctx context.Context) (err error) {
	encoder := func(part avroPart, name string) (*avroio.Encoder, error) {
		if !part.on {
			return nil, nil
		}
		encoder, err := p.avro.registry.NewEncoder(ctx, *cmp.Or(part.schema, &avroio.Latest), p.topic+"-"+name)
		if part.schema == nil && avroio.IsNoSubject(err) {
			err = fmt.Errorf("%w Give the first schema with --%s-schema", err, name)
		}
		return encoder, err
	}
	if p.keys, err = encoder(p.avro.key, "key"); err != nil {
		return fmt.Errorf("the keys' schema: %w", explainInterruption(ctx, err))
	}
	if _, err = p.keys.Encode(p.key); err != nil {
		return usageError{fmt.Errorf("--key: %w", err)}
	}
	if p.values, err = encoder(p.avro.value, "value"); err != nil {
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
		if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
			return fmt.Errorf("value: %w; want one whole value on each line, as jq -c prints", err)
		}
		return fmt.Errorf("value: %w", err)
	}
	return nil
}
