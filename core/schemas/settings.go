package schemas

import (
	"cmp"
	"strings"
)

// Level says which earlier versions a new one must suit, and in which direction.
type Level string

// The levels. A transitive one holds against every version, and the others against the latest.
const (
	None               Level = "NONE"
	Backward           Level = "BACKWARD"
	BackwardTransitive Level = "BACKWARD_TRANSITIVE"
	Forward            Level = "FORWARD"
	ForwardTransitive  Level = "FORWARD_TRANSITIVE"
	Full               Level = "FULL"
	FullTransitive     Level = "FULL_TRANSITIVE"
)

// Levels lists every Level.
var Levels = []Level{None, Backward, BackwardTransitive, Forward, ForwardTransitive, Full, FullTransitive}

// ReadsOld tells whether a new schema must read what earlier ones wrote.
func (l Level) ReadsOld() bool { return l != None && l != Forward && l != ForwardTransitive }

// ReadByOld tells whether earlier schemas must read what a new one writes.
func (l Level) ReadByOld() bool { return l != None && l != Backward && l != BackwardTransitive }

// Transitive tells whether the level holds against every version.
func (l Level) Transitive() bool { return strings.HasSuffix(string(l), "_TRANSITIVE") }

// Mode says which changes are allowed.
type Mode string

// The modes. ReadOnlyOverride, as the global mode, beats the subjects' own. Import
// takes schemas with the ids that another registry gave them, and checks no compatibility.
const (
	ReadWrite        Mode = "READWRITE"
	ReadOnly         Mode = "READONLY"
	ReadOnlyOverride Mode = "READONLY_OVERRIDE"
	Import           Mode = "IMPORT"
)

// Modes lists every Mode.
var Modes = []Mode{ReadWrite, ReadOnly, ReadOnlyOverride, Import}

// Settings are a subject's or the global ones. What is empty is not set.
type Settings struct {
	Level Level `json:"level,omitempty"`
	Mode  Mode  `json:"mode,omitempty"`
	// Normalize is kept for clients that set it. Schemas are always compared in normal form.
	Normalize bool `json:"normalize,omitempty"`
}

// Global is the name that stands for the whole registry where a subject's could.
const Global = ""

// Own returns what is set for a subject itself, or for Global.
func (s State) Own(subject string) Settings {
	if subject == Global {
		return s.Global
	}
	return s.Subject(subject).Settings
}

// Effective returns the settings that hold for a subject, or for Global.
func (s State) Effective(subject string) Settings {
	own := s.Own(subject)
	if s.Global.Mode == ReadOnlyOverride {
		own.Mode = ReadOnlyOverride
	}
	return Settings{cmp.Or(own.Level, s.Global.Level, Backward), cmp.Or(own.Mode, s.Global.Mode, ReadWrite), own.Normalize || s.Global.Normalize}
}

// Writable refuses a subject, or Global, that is read-only.
func (s State) Writable(subject string) error {
	switch mode := s.Effective(subject).Mode; {
	case mode != ReadOnly && mode != ReadOnlyOverride:
		return nil
	case subject == Global:
		return NotPermitted.Errorf("The registry is in read-only mode.")
	}
	return NotPermitted.Errorf("Subject '%s' is in read-only mode.", subject)
}
