// Package schemas is the schema registry's replicated state: subjects, their
// versions, and the schemas that ids stand for. It is part of the cluster's
// metadata, changes only by applying a Change, and never parses a schema. Its
// JSON forms are part of the data format.
//
// It is internal to Millrace and not offered as API.
package schemas

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// ID names a schema in every record that was written with it. The first is 1.
type ID int32

// Number is a version's place in its subject. The first is 1.
type Number int32

// Latest stands for a subject's highest Number.
const Latest Number = -1

// State is the registry after some number of changes. Nothing in it is changed
// once it has been shared. The zero State is empty. It holds sorted lists, which
// cost far less to copy for each change than maps do.
type State struct {
	// Revision counts the changes applied.
	Revision uint64   `json:"revision"`
	Global   Settings `json:"global,omitzero"`
	// LastID only rises, so the id of a deleted schema is not given out again.
	LastID ID `json:"last_id"`
	// Subjects are in order of name, and Schemas of id.
	Subjects []*Subject `json:"subjects"`
	Schemas  []*Schema  `json:"schemas"`
	// Versions and Bytes are what the limits count.
	Versions int `json:"versions"`
	Bytes    int `json:"bytes"`

	byDigest []*Schema
}

// Subject is a history of schemas. It is kept while it has a version or a setting.
type Subject struct {
	Name string `json:"name"`
	// Revision is the state's at the subject's last change.
	Revision uint64   `json:"revision"`
	Settings Settings `json:"settings,omitzero"`
	// Versions are in order of number.
	Versions []Version `json:"versions,omitempty"`
}

// Version is a schema's place in a subject.
type Version struct {
	Number Number `json:"number"`
	ID     ID     `json:"id"`
	// Deleted hides it from all but those who ask. Its id can still be read.
	Deleted bool `json:"deleted,omitempty"`
}

// Schema is kept while any version has its id.
type Schema struct {
	ID ID `json:"id"`
	// Digest is the same for two texts, with their references, that mean the same.
	Digest     string      `json:"digest"`
	Text       string      `json:"text"`
	References []Reference `json:"references,omitempty"`
}

// Reference is a version whose named types another schema uses. It stays in the
// state for as long as that schema does.
type Reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version Number `json:"version"`
	ID      ID     `json:"id"`
}

// Totals are the sizes of a state. They include what was deleted, but not permanently.
type Totals struct{ Subjects, Versions, Schemas, Bytes int }

// Totals returns the state's sizes.
func (s State) Totals() Totals { return Totals{len(s.Subjects), s.Versions, len(s.Schemas), s.Bytes} }

// UnmarshalJSON reads a snapshot.
func (s *State) UnmarshalJSON(encoded []byte) error {
	type stored State
	if err := json.Unmarshal(encoded, (*stored)(s)); err != nil {
		return err
	}
	s.byDigest = slices.SortedFunc(slices.Values(s.Schemas), compareDigests)
	return nil
}

func compareDigests(a, b *Schema) int {
	return cmp.Or(cmp.Compare(a.Digest, b.Digest), cmp.Compare(a.ID, b.ID))
}

func (s State) findSubject(name string) (int, bool) {
	return slices.BinarySearchFunc(s.Subjects, name, func(subject *Subject, name string) int { return cmp.Compare(subject.Name, name) })
}

func (s State) findSchema(id ID) (int, bool) {
	return slices.BinarySearchFunc(s.Schemas, id, func(schema *Schema, id ID) int { return cmp.Compare(schema.ID, id) })
}

// Subject returns a subject, which is empty if the state does not have it.
func (s State) Subject(name string) *Subject {
	if at, found := s.findSubject(name); found {
		return s.Subjects[at]
	}
	return &Subject{Name: name}
}

// Schema returns a schema, or nil.
func (s State) Schema(id ID) *Schema {
	if at, found := s.findSchema(id); found {
		return s.Schemas[at]
	}
	return nil
}

// WithDigest returns the first schema whose digest starts with prefix, or nil.
func (s State) WithDigest(prefix string) *Schema {
	at, _ := slices.BinarySearchFunc(s.byDigest, &Schema{Digest: prefix}, compareDigests)
	if at < len(s.byDigest) && strings.HasPrefix(s.byDigest[at].Digest, prefix) {
		return s.byDigest[at]
	}
	return nil
}

// Listed returns the subject's versions, with or without the deleted ones.
func (s *Subject) Listed(deleted bool) []Version {
	return slices.DeleteFunc(slices.Clone(s.Versions), func(v Version) bool { return v.Deleted && !deleted })
}

// Existing is as Listed, but it is an error if there are none.
func (s *Subject) Existing(deleted bool) ([]Version, error) {
	listed := s.Listed(deleted)
	if len(listed) == 0 {
		return nil, SubjectNotFound.Errorf("Subject '%s' not found.", s.Name)
	}
	return listed, nil
}

// Version returns the version with a number, which may be Latest.
func (s *Subject) Version(number Number, deleted bool) (Version, error) {
	refusal := SubjectNotFound.Errorf("Subject '%s' not found.", s.Name)
	for _, version := range slices.Backward(s.Versions) {
		if (deleted || !version.Deleted) && (version.Number == number || number == Latest) {
			return version, nil
		}
	}
	if len(s.Listed(deleted)) > 0 {
		refusal = VersionNotFound.Errorf("Version %d not found.", number)
	}
	return Version{}, refusal
}

// Lookup returns the subject's latest version whose schema has a digest.
func (s State) Lookup(subject, digest string, deleted bool) (Version, bool) {
	for _, version := range slices.Backward(s.Subject(subject).Versions) {
		if (deleted || !version.Deleted) && s.Schema(version.ID).Digest == digest {
			return version, true
		}
	}
	return Version{}, false
}

// Referrers lists the schemas that refer to any of a subject's versions, and are
// themselves a version, with or without the deleted ones. The numbers are in order.
func (s State) Referrers(subject string, numbers []Number, deleted bool) []ID {
	referring := map[ID]bool{}
	for _, schema := range s.Schemas {
		for _, reference := range schema.References {
			if reference.Subject == subject {
				if _, found := slices.BinarySearch(numbers, reference.Version); found {
					referring[schema.ID] = true
				}
			}
		}
	}
	ids := []ID{}
	for _, other := range s.Subjects {
		for _, version := range other.Versions {
			if !referring[version.ID] || version.Deleted && !deleted {
				continue
			}
			// Versions that go together do not hold each other back.
			if _, among := slices.BinarySearch(numbers, version.Number); !among || other.Name != subject {
				ids = append(ids, version.ID)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
