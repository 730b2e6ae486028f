package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/cmd/millrace/avroio"
)

// findSchemas gets the schemas to read with. Those that records name are fetched as they come.
func (c *consumption) findSchemas(ctx context.Context) (err error) {
	decoder := func(part avroPart, subject string) (decoder *avroio.Decoder, err error) {
		if part.on {
			decoder = c.avro.registry.NewDecoder()
		}
		if part.schema != nil {
			err = explainInterruption(ctx, decoder.ReadAs(ctx, *part.schema, subject))
		}
		return decoder, err
	}
	if c.keys, err = decoder(c.avro.key, c.topic+"-key"); err != nil {
		return fmt.Errorf("the keys' schema: %w", err)
	}
	if c.values, err = decoder(c.avro.value, c.topic+"-value"); err != nil {
		return fmt.Errorf("the values' schema: %w", err)
	}
	return nil
}

// appendRecord adds a record's line to a chunk and counts it, unless it is skipped or fails.
func (c *consumption) appendRecord(ctx context.Context, chunk []byte, record *kgo.Record) ([]byte, error) {
	if c.avro.registry != nil {
		shown, part := *record, "key"
		var err error
		if shown.Key, err = c.keys.Decode(ctx, record.Key); err == nil {
			part = "value"
			shown.Value, err = c.values.Decode(ctx, record.Value)
		}
		if err != nil {
			return chunk, c.undecoded(fmt.Errorf("partition %d, offset %d: %s: %w", record.Partition, record.Offset, part, err))
		}
		record = &shown
	}
	c.left--
	return c.format.Append(chunk, record), nil
}

// undecoded skips a record only for a fault of its own, and never because the registry is away.
func (c *consumption) undecoded(err error) error {
	if _, own := errors.AsType[avroio.ContentError](err); !own {
		return err
	} else if !c.skipInvalid {
		return fmt.Errorf("%w; --skip-invalid passes over such records", err)
	}
	c.warn(fmt.Errorf("skipped %w", err))
	return nil
}
