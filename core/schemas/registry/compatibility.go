package registry

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/core/schemas"
	"github.com/millrace/millrace/core/schemas/avro"
)

// rivals returns the versions that a subject's level holds a new one to.
func rivals(state schemas.State, subject string) []schemas.Version {
	live := state.Subject(subject).Listed(false)
	if state.Effective(subject).Level.Transitive() {
		return live
	}
	return live[max(len(live)-1, 0):]
}

// conflicts says why a schema does not suit the latest of the versions that it does not suit.
func (c *call) conflicts(state schemas.State, candidate *avro.Schema, versions []schemas.Version) (messages []string, err error) {
	level := state.Effective(c.subject).Level
	for _, version := range slices.Backward(versions) {
		if level == schemas.None || len(messages) > 0 {
			break
		} else if c.ctx.Err() != nil {
			return nil, errTimedOut
		}
		stored := state.Schema(version.ID)
		old, err := parse(state, stored.Text, stored.References)
		if err != nil {
			return nil, err
		}
		if level.ReadsOld() {
			for _, problem := range avro.Resolve(candidate, old).Problems {
				messages = append(messages, fmt.Sprintf("the new schema cannot read what version %d wrote: %v", version.Number, problem))
			}
		}
		if level.ReadByOld() {
			for _, problem := range avro.Resolve(old, candidate).Problems {
				messages = append(messages, fmt.Sprintf("version %d cannot read what the new schema writes: %v", version.Number, problem))
			}
		}
	}
	return messages, nil
}

// checkDefaults lets a schema from another registry keep a default that is no good.
func checkDefaults(state schemas.State, subject string, parsed *avro.Schema) error {
	if parsed.BadDefault != nil && state.Effective(subject).Mode != schemas.Import {
		return invalid("%v", parsed.BadDefault)
	}
	return nil
}

type verdict struct {
	Compatible bool     `json:"is_compatible"`
	Messages   []string `json:"messages,omitzero"`
}

// testCompatibility tests against one version, or against those that registering would.
func (c *call) testCompatibility() (answer verdict, err error) {
	p, err := c.readProposal()
	if err != nil {
		return answer, err
	}
	state, err := c.current(c.ctx)
	if err != nil {
		return answer, err
	}
	versions := rivals(state, c.subject)
	// A subject with no version takes any schema as its first.
	if c.number > 0 || c.number == schemas.Latest && len(versions) > 0 {
		version, err := state.Subject(c.subject).Version(c.number, false)
		if err != nil {
			return answer, err
		}
		versions = []schemas.Version{version}
	}
	err = c.examine(state, p, func(parsed *avro.Schema, _ schemas.Schema) error {
		if err := checkDefaults(state, c.subject, parsed); err != nil {
			return err
		}
		messages, err := c.conflicts(state, parsed, versions)
		if answer.Compatible = len(messages) == 0; c.flag("verbose") {
			answer.Messages = append([]string{}, messages...)
		}
		return err
	})
	// As in Confluent's registry, whoever asks for reasons gets an invalid schema's among them.
	if refusal, refused := errors.AsType[*schemas.Error](err); refused && refusal.Code == schemas.InvalidSchema && c.flag("verbose") {
		return verdict{Messages: []string{refusal.Message}}, nil
	}
	return answer, err
}
