package registry

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/core/schemas"
	"github.com/millrace/millrace/core/schemas/avro"
)

const avroType = "AVRO"

// proposal is the body of a request that brings a schema.
type proposal struct {
	Schema     string      `json:"schema"`
	Type       string      `json:"schemaType"`
	References []reference `json:"references"`
	// ID and Version are not given unless they are above 0.
	ID       schemas.ID     `json:"id"`
	Version  schemas.Number `json:"version"`
	Metadata unused         `json:"metadata"`
	Rules    unused         `json:"ruleSet"`
}

type reference struct {
	Name    string         `json:"name"`
	Subject string         `json:"subject"`
	Version schemas.Number `json:"version"`
}

func invalid(format string, args ...any) error {
	return schemas.InvalidSchema.Errorf("Invalid schema: "+format+".", args...)
}

func (c *call) readProposal() (proposal, error) {
	p, err := readBody[proposal](c)
	switch {
	case err != nil:
	case p.Type != "" && !strings.EqualFold(p.Type, avroType):
		err = invalid("its type is %.40q, and only %s is supported", p.Type, avroType)
	case strings.TrimSpace(p.Schema) == "":
		err = invalid(`"schema" is missing or empty`)
	case p.Metadata.filled || p.Rules.filled:
		err = invalid("metadata and rule sets are not supported")
	case len(p.Schema) > avro.MaxSchemaBytes:
		err = schemas.SchemaTooLarge.Errorf("The schema has %d bytes, where the limit is %d.", len(p.Schema), avro.MaxSchemaBytes)
	case len(p.References) > avro.MaxReferences:
		err = errTooManyReferences
	}
	p.ID, p.Version = max(p.ID, 0), max(p.Version, 0)
	return p, err
}

var errTooManyReferences = schemas.SchemaTooLarge.Errorf("The schema refers to more than %d others, directly or not.", avro.MaxReferences)

// examine parses a proposal, and gives use the schema as parsed and as it would be
// stored. The parsed one must not be kept.
func (c *call) examine(state schemas.State, p proposal, use func(*avro.Schema, schemas.Schema) error) error {
	stored := schemas.Schema{ID: p.ID}
	for _, given := range p.References {
		subject, err := parseSubject(given.Subject)
		var version schemas.Version
		if err == nil {
			// The latest is a live one. Any other may be looked up, and After refuses to add to it.
			version, err = state.Subject(subject).Version(given.Version, given.Version != schemas.Latest)
		}
		if err != nil {
			return invalid("it refers to version %d of subject %.100q, which does not exist", given.Version, given.Subject)
		} else if len(given.Name) > maxSubjectBytes {
			return invalid("the name of a reference is over %d bytes", maxSubjectBytes)
		}
		stored.References = append(stored.References, schemas.Reference{Name: given.Name, Subject: subject, Version: version.Number, ID: version.ID})
	}
	if err := c.parsing.take(c.ctx); err != nil {
		return err
	}
	defer c.parsing.release()
	parsed, err := parse(state, p.Schema, stored.References)
	if err != nil {
		return err
	}
	stored.Text, stored.Digest = parsed.Text, digest(parsed.Normal, stored.References)
	return use(parsed, stored)
}

// digest is part of the data format: a change to it, or to the normal form, would
// give a registered schema a second id.
func digest(normal string, references []schemas.Reference) string {
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, normal)
	for _, r := range slices.SortedFunc(slices.Values(references), func(a, b schemas.Reference) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Version, b.Version))
	}) {
		_, _ = fmt.Fprintf(hash, "%x %x %d\n", r.Name, r.Subject, r.Version)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// parse parses a schema together with all that it refers to.
func parse(state schemas.State, text string, references []schemas.Reference) (*avro.Schema, error) {
	var texts []string
	seen := map[string]bool{}
	var gather func([]schemas.Reference)
	gather = func(references []schemas.Reference) {
		for _, r := range references {
			if referred := state.Schema(r.ID); !seen[referred.Digest] && len(seen) <= avro.MaxReferences {
				seen[referred.Digest] = true
				gather(referred.References)
				texts = append(texts, referred.Text)
			}
		}
	}
	if gather(references); len(texts) > avro.MaxReferences {
		return nil, errTooManyReferences
	}
	parsed, err := avro.Parse(text, texts...)
	if errors.Is(err, avro.ErrTooLarge) {
		return nil, schemas.SchemaTooLarge.Errorf("Invalid schema: %v.", err)
	} else if err != nil {
		return nil, invalid("%.1000v", err)
	}
	return parsed, nil
}
