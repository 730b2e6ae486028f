package schemas

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"
)

// The limits keep the metadata's snapshot well within one message between brokers.
const (
	// MaxBytes bounds the schemas and the subjects' names, as they are stored.
	MaxBytes = 64 << 20
	// MaxSubjects and MaxVersions bound the whole registry.
	MaxSubjects = 100_000
	MaxVersions = 100_000
	// MaxSubjectVersions bounds one subject, and so the work of a transitive check.
	MaxSubjectVersions = 10_000
)

// ErrStale refuses a change that was decided on a state that has since changed.
var ErrStale = errors.New("the subject has changed since the request was checked")

// Change is one change to a subject, or to the Global settings. Exactly one field
// besides Subject and Basis is set.
//
// What takes a parser, such as compatibility, is checked by the broker that proposes
// it. Basis makes sure that what that broker saw still holds when it is applied.
type Change struct {
	Subject string `json:"subject"`
	Basis   Basis  `json:"basis"`

	Add       *Addition `json:"add,omitempty"`
	Delete    *Deletion `json:"delete,omitempty"`
	Configure *Settings `json:"configure,omitempty"`
}

// Basis differs between two states if a subject, or what it inherits, does.
type Basis struct {
	Revision uint64   `json:"revision"`
	Global   Settings `json:"global,omitzero"`
}

// Basis returns that of a change to a subject, or to Global.
func (s State) Basis(subject string) Basis { return Basis{s.Subject(subject).Revision, s.Global} }

// Addition adds a version. Without an id the schema gets that of one with the
// same digest, or else a new one. Without a number the version gets the next.
type Addition struct {
	Schema Schema `json:"schema"`
	Number Number `json:"number,omitempty"`
}

// Deletion hides versions, or removes them.
type Deletion struct {
	// Numbers are in order.
	Numbers   []Number `json:"numbers"`
	Permanent bool     `json:"permanent,omitempty"`
}

// After returns the state that follows a change. With an error it returns s.
func (s State) After(change Change) (State, error) {
	if change.Basis != s.Basis(change.Subject) {
		return s, ErrStale
	}
	next, subject := s, *s.Subject(change.Subject)
	next.Revision++
	var err error
	switch {
	case change.Configure != nil && change.Subject == Global:
		next.Global = *change.Configure
		return next, nil
	case change.Configure != nil:
		subject.Settings = *change.Configure
	case change.Add != nil:
		err = next.add(&subject, *change.Add)
	case change.Delete != nil:
		err = next.delete(&subject, *change.Delete)
	default:
		err = errors.New("the change of schemas is empty, or from a newer Millrace")
	}
	if err != nil {
		return s, err
	}
	next.put(&subject)
	if change.Delete != nil && change.Delete.Permanent {
		next.dropUnused()
	}
	if err := next.checkLimits(&subject); err != nil {
		return s, err
	}
	return next, nil
}

func (s *State) checkLimits(changed *Subject) error {
	const advice = "the most that it can. Deleting with permanent=true makes room."
	switch {
	case len(changed.Versions) > MaxSubjectVersions:
		return NotPermitted.Errorf("Subject '%s' has %d versions, %s", changed.Name, MaxSubjectVersions, advice)
	case len(s.Subjects) > MaxSubjects:
		return NotPermitted.Errorf("The registry has %d subjects, %s", MaxSubjects, advice)
	case s.Versions > MaxVersions:
		return NotPermitted.Errorf("The registry has %d versions, %s", MaxVersions, advice)
	case s.Bytes > MaxBytes:
		return NotPermitted.Errorf("The registry would hold over %d MiB of schemas, %s", MaxBytes>>20, advice)
	}
	return nil
}

func storedSize[T string | *Schema](part T) int {
	encoded, _ := json.Marshal(part)
	return len(encoded)
}

// inserted leaves list as it is.
func inserted[T any](list []T, at int, item T) []T {
	return slices.Concat(list[:at], []T{item}, list[at:])
}

// put stores a subject, or removes one that holds nothing.
func (s *State) put(subject *Subject) {
	subject.Revision = s.Revision
	s.Versions += len(subject.Versions) - len(s.Subject(subject.Name).Versions)
	empty := len(subject.Versions) == 0 && subject.Settings == Settings{}
	switch at, found := s.findSubject(subject.Name); {
	case found && empty:
		s.Subjects = slices.Concat(s.Subjects[:at], s.Subjects[at+1:])
		s.Bytes -= storedSize(subject.Name)
	case found:
		s.Subjects = slices.Clone(s.Subjects)
		s.Subjects[at] = subject
	case !empty:
		s.Subjects = inserted(s.Subjects, at, subject)
		s.Bytes += storedSize(subject.Name)
	}
}

func (s *State) add(subject *Subject, addition Addition) error {
	for _, reference := range addition.Schema.References {
		if version, err := s.Subject(reference.Subject).Version(reference.Version, false); err != nil || version.ID != reference.ID {
			return InvalidSchema.Errorf("Invalid schema: it refers to version %d of subject '%s', which has been deleted.", reference.Version, reference.Subject)
		}
	}
	number := addition.Number
	if number == 0 {
		last, _ := subject.Version(Latest, true)
		if last.Number == math.MaxInt32 {
			return NotPermitted.Errorf("Subject '%s' has used its last version number.", subject.Name)
		}
		number = last.Number + 1
	}
	id, err := s.keep(addition.Schema)
	if err != nil {
		return err
	}
	at, taken := slices.BinarySearchFunc(subject.Versions, number, func(v Version, n Number) int { return cmp.Compare(v.Number, n) })
	after := subject.Versions[at:]
	if taken {
		if after[0].ID != id {
			return NotPermitted.Errorf("Version %d of subject '%s' is already the schema with id %d.", number, subject.Name, after[0].ID)
		}
		after = after[1:]
	}
	subject.Versions = slices.Concat(subject.Versions[:at], []Version{{Number: number, ID: id}}, after)
	return nil
}

// keep stores a schema unless it is there, and returns its id.
func (s *State) keep(schema Schema) (ID, error) {
	if schema.ID == 0 {
		if same := s.WithDigest(schema.Digest); same != nil {
			return same.ID, nil
		} else if s.LastID == math.MaxInt32 {
			return 0, NotPermitted.Errorf("The registry has used its last id, %d.", s.LastID)
		}
		schema.ID = s.LastID + 1
	}
	at, taken := s.findSchema(schema.ID)
	if taken && s.Schemas[at].Digest != schema.Digest {
		return 0, NotPermitted.Errorf("Id %d already stands for another schema.", schema.ID)
	} else if !taken {
		s.Schemas = inserted(s.Schemas, at, &schema)
		at, _ = slices.BinarySearchFunc(s.byDigest, &schema, compareDigests)
		s.byDigest = inserted(s.byDigest, at, &schema)
		s.LastID, s.Bytes = max(s.LastID, schema.ID), s.Bytes+storedSize(&schema)
	}
	return schema.ID, nil
}

func (s *State) delete(subject *Subject, deletion Deletion) error {
	// A deleted schema's records can still be read, which takes all that it refers to.
	if ids := s.Referrers(subject.Name, deletion.Numbers, deletion.Permanent); len(ids) > 0 {
		const shown = 20
		return Referenced.Errorf("One or more references exist to subject '%s', from the schemas with ids %v. Delete those first, in the same way.",
			subject.Name, ids[:min(len(ids), shown)])
	}
	var kept []Version
	hadLive := len(subject.Listed(false)) > 0
	for _, version := range subject.Versions {
		_, named := slices.BinarySearch(deletion.Numbers, version.Number)
		if version.Deleted = version.Deleted || named; !named || !deletion.Permanent {
			kept = append(kept, version)
		}
	}
	if subject.Versions = kept; hadLive && len(subject.Listed(false)) == 0 {
		subject.Settings = Settings{}
	}
	return nil
}

func (s *State) dropUnused() {
	used := make(map[ID]bool, len(s.Schemas))
	for _, subject := range s.Subjects {
		for _, version := range subject.Versions {
			used[version.ID] = true
		}
	}
	unused := func(schema *Schema) bool { return !used[schema.ID] }
	for _, schema := range s.Schemas {
		if unused(schema) {
			s.Bytes -= storedSize(schema)
		}
	}
	s.Schemas, s.byDigest = slices.DeleteFunc(slices.Clone(s.Schemas), unused), slices.DeleteFunc(slices.Clone(s.byDigest), unused)
}
