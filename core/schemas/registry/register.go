package registry

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/schemas"
	"github.com/millrace/millrace/core/schemas/avro"
)

var errSchemaNotFound = schemas.SchemaNotFound.Errorf("Schema not found")

// find returns the subject's version that is the proposed schema.
func (c *call) find(state schemas.State, p proposal, deleted bool) (found described, err error) {
	if _, err := state.Subject(c.subject).Existing(deleted); err != nil {
		return found, err
	}
	err = c.examine(state, p, func(_ *avro.Schema, stored schemas.Schema) error {
		version, has := state.Lookup(c.subject, stored.Digest, deleted)
		if !has {
			return errSchemaNotFound
		}
		found = c.describeVersion(state, c.subject, version)
		return nil
	})
	return found, err
}

func (c *call) lookup() (described, error) {
	p, err := c.readProposal()
	if err != nil {
		return described{}, err
	}
	return settled(c.ctx, c.Registry, func(state schemas.State) (described, error) { return c.find(state, p, c.flag("deleted")) })
}

func (c *call) register() (described, error) {
	if err := c.authorize(kmsg.ACLOperationWrite, c.subject); err != nil {
		return described{}, err
	}
	p, err := c.readProposal()
	if err != nil {
		return described{}, err
	}
	// Ids are shared by all subjects, so choosing one takes more.
	if p.ID != 0 {
		if err := c.authorize(kmsg.ACLOperationAlter, schemas.Global); err != nil {
			return described{}, err
		}
	}
	found, err := c.registerVersion(p)
	if !c.takesNewFields() {
		found = described{ID: found.ID}
	}
	return found, err
}

func (c *call) registerVersion(p proposal) (described, error) {
	// Serializers register their schema at each start, and nearly always it is there.
	if found, err := c.find(c.store.State(), p, false); err == nil && p.ID == 0 && p.Version == 0 {
		brief, cancel := context.WithTimeout(c.ctx, settledTime)
		defer cancel()
		_ = c.syncs.join().await(brief) // Without a controller, this broker's copy will do.
		state := c.store.State()
		if version, err := state.Subject(c.subject).Version(found.Version, false); err == nil && version.ID == found.ID {
			return found, nil
		}
	}
	for {
		digest, err := commit(c.ctx, c.Registry, c.subject, func(state schemas.State) (digest string, change *schemas.Change, err error) {
			err = c.examine(state, p, func(parsed *avro.Schema, stored schemas.Schema) error {
				digest = stored.Digest
				change, err = c.decideAddition(state, parsed, schemas.Addition{Schema: stored, Number: p.Version})
				return err
			})
			return digest, change, err
		})
		if err != nil {
			return described{}, err
		}
		// The id was chosen as the change was applied. A deletion may have followed at once.
		state := c.store.State()
		if version, has := registered(state, c.subject, schemas.Addition{Schema: schemas.Schema{ID: p.ID, Digest: digest}, Number: p.Version}); has {
			return c.describeVersion(state, c.subject, version), nil
		}
	}
}

// registered returns the live version that an addition asks for, if it is there.
func registered(state schemas.State, subject string, wanted schemas.Addition) (schemas.Version, bool) {
	for _, version := range slices.Backward(state.Subject(subject).Versions) {
		if !version.Deleted && state.Schema(version.ID).Digest == wanted.Schema.Digest &&
			cmp.Or(wanted.Schema.ID, version.ID) == version.ID && cmp.Or(wanted.Number, version.Number) == version.Number {
			return version, true
		}
	}
	return schemas.Version{}, false
}

// decideAddition returns no change for a version that is there.
func (c *call) decideAddition(state schemas.State, parsed *avro.Schema, addition schemas.Addition) (*schemas.Change, error) {
	if _, has := registered(state, c.subject, addition); has {
		return nil, nil
	} else if err := cmp.Or(state.Writable(c.subject), checkDefaults(state, c.subject, parsed)); err != nil {
		return nil, err
	}
	settings := state.Effective(c.subject)
	last, _ := state.Subject(c.subject).Version(schemas.Latest, true)
	switch importing := settings.Mode == schemas.Import; {
	case importing && addition.Schema.ID == 0:
		return nil, schemas.NotPermitted.Errorf("Subject '%s' is in import mode, so a schema needs its id.", c.subject)
	case importing:
		return &schemas.Change{Add: &addition}, nil
	case addition.Schema.ID != 0:
		return nil, schemas.NotPermitted.Errorf("Subject '%s' is not in import mode, so a schema cannot bring its id.", c.subject)
	case addition.Number != 0 && addition.Number-1 != last.Number:
		return nil, invalid("its version is %d, and the subject's last is %d", addition.Number, last.Number)
	}
	messages, err := c.conflicts(state, parsed, rivals(state, c.subject))
	if len(messages) > 0 {
		err = schemas.Incompatible.Errorf("Schema being registered is incompatible with an earlier schema for subject '%s', under %s: %s.",
			c.subject, settings.Level, strings.Join(messages, "; "))
	}
	return &schemas.Change{Add: &addition}, err
}
