package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace/cmd/millrace/avroio"
)

// avroFlags make produce and consume convert between JSON and Avro.
type avroFlags struct {
	addresses  []string
	key, value avroPart

	registry *avroio.Registry // filled by resolve, if anything is converted
}

// avroPart is what is asked for the keys, or for the values.
type avroPart struct {
	on      bool
	written string
	schema  *avroio.Choice // filled by resolve, if one is named
}

// bind takes the usage of the flags that name a schema, with %s for "keys" or "values".
func (f *avroFlags) bind(command *cobra.Command, schemaUsage string) {
	flags := command.Flags()
	flags.StringSliceVar(&f.addresses, "registry", nil, "reach the schema registry, a broker's --http, at `URL`[,...]; alone, it implies --avro")
	flags.BoolVar(&f.value.on, "avro", false, "values are Avro in the topic, and JSON here")
	flags.BoolVar(&f.key.on, "avro-key", false, "keys are Avro in the topic, and JSON here")
	flags.StringVar(&f.value.written, "value-schema", "", fmt.Sprintf(schemaUsage, "values")+"; implies --avro")
	flags.StringVar(&f.key.written, "key-schema", "", fmt.Sprintf(schemaUsage, "keys")+"; implies --avro-key")
}

func (p *avroPart) resolve(command *cobra.Command, flag string) error {
	if !command.Flags().Changed(flag) {
		return nil
	}
	choice, err := avroio.ParseChoice(p.written)
	if err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	p.on, p.schema = true, &choice
	return nil
}

// resolve comes after the stream's own, and tells its format what is JSON. The
// registry is reached with the trust, the certificate and the user of the Kafka client.
func (f *avroFlags) resolve(command *cobra.Command, stream *streamFlags) error {
	if err := errors.Join(f.key.resolve(command, "key-schema"), f.value.resolve(command, "value-schema")); err != nil {
		return err
	}
	hasRegistry := command.Flags().Changed("registry")
	if hasRegistry && !f.key.on && !command.Flags().Changed("avro") {
		f.value.on = true
	}
	switch {
	case !f.key.on && !f.value.on:
		return nil
	case !hasRegistry:
		return errors.New("converting Avro needs --registry, with the address that a broker has as --http")
	case f.key.on && !stream.json && stream.keySeparator == "" && !command.Flags().Changed("key"):
		return errors.New("plain lines have no keys to convert: add --json or --key-separator")
	}
	stream.format.JSONKey, stream.format.JSONValue = f.key.on, f.value.on
	client, err := stream.config.Security.HTTPClient()
	if err != nil {
		return err
	}
	scheme := "http"
	if stream.config.Security.Encrypts() {
		scheme = "https"
	}
	if f.registry, err = avroio.NewRegistry(f.addresses, scheme, client); err != nil {
		return fmt.Errorf("--registry: %w", err)
	}
	return nil
}
