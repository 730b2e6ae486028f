package schemas

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func addition(subject, digest string) Change {
	return Change{Subject: subject, Add: &Addition{Schema: Schema{Digest: digest, Text: digest}}}
}

func after(s State, change Change) (State, error) {
	change.Basis = s.Basis(change.Subject)
	return s.After(change)
}

func encode(t *testing.T, s State) []byte {
	t.Helper()
	encoded, err := json.Marshal(s)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestRandomHistoriesKeepIDsReferencesAndSnapshots(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var state State
	meanings, refusals := map[ID]string{}, 0
	for range 2000 {
		subject, other := fmt.Sprint("s", random.IntN(5)), state.Subject(fmt.Sprint("s", random.IntN(5)))
		change := addition(subject, fmt.Sprintf("%02d", random.IntN(30)))
		if versions := state.Subject(subject).Versions; len(versions) > 0 && random.IntN(3) > 0 {
			chosen := versions[random.IntN(len(versions))]
			change = Change{Subject: subject, Delete: &Deletion{[]Number{chosen.Number}, chosen.Deleted}}
		} else if referred, err := other.Version(Latest, true); err == nil && random.IntN(3) == 0 {
			change.Add.Schema.References = []Reference{{"r", other.Name, referred.Number, referred.ID}}
			change.Add.Schema.Digest = fmt.Sprint(other.Name, referred.Number, ".", change.Add.Schema.Digest)
		}
		before := encode(t, state)
		var restored State
		if err := json.Unmarshal(before, &restored); err != nil {
			t.Fatal(err)
		}
		next, err := after(state, change)
		if err != nil {
			refusals++
		}
		if same, _ := after(restored, change); !reflect.DeepEqual(encode(t, same), encode(t, next)) || !reflect.DeepEqual(before, encode(t, state)) {
			t.Fatalf("%+v changed a shared state, or applies otherwise after a snapshot", change)
		}
		state = next
		var counted Totals
		for _, s := range state.Subjects {
			counted.Subjects, counted.Versions, counted.Bytes = counted.Subjects+1, counted.Versions+len(s.Versions), counted.Bytes+storedSize(s.Name)
		}
		for _, schema := range state.Schemas {
			counted.Schemas, counted.Bytes = counted.Schemas+1, counted.Bytes+storedSize(schema)
			if earlier, used := meanings[schema.ID]; used && earlier != schema.Digest || state.WithDigest(schema.Digest) != schema {
				t.Fatalf("id %d was %q and is %q, or that has another id", schema.ID, earlier, schema.Digest)
			}
			meanings[schema.ID] = schema.Digest
			for _, r := range schema.References {
				if version, err := state.Subject(r.Subject).Version(r.Version, true); err != nil || version.ID != r.ID || state.Schema(r.ID) == nil {
					t.Fatalf("schema %d has lost %+v", schema.ID, r)
				}
			}
		}
		if counted != state.Totals() {
			t.Fatalf("the totals are %+v, not %+v", state.Totals(), counted)
		}
	}
	if refusals == 0 || len(meanings) < 100 {
		t.Errorf("only %d refusals and %d ids", refusals, len(meanings))
	}
}

func TestAChangeDecidedOnAnOlderSubjectIsStale(t *testing.T) {
	for _, c := range []struct {
		between Change
		want    error
	}{
		{addition("s", "b"), ErrStale},
		{Change{Subject: "s", Configure: &Settings{Level: Full}}, ErrStale},
		{Change{Subject: Global, Configure: &Settings{Mode: ReadOnly}}, ErrStale},
		{addition("other", "b"), nil},
	} {
		state, _ := after(State{}, c.between)
		if _, err := state.After(addition("s", "a")); !errors.Is(err, c.want) {
			t.Errorf("after %+v: %v", c.between, err)
		}
	}
}

func TestLimitsRefuseAdditionsButNotDeletions(t *testing.T) {
	base, _ := after(State{}, addition("s", "a"))
	for mention, fill := range map[string]func(*State){
		"64 MiB":          func(s *State) { s.Bytes = MaxBytes },
		"100000 versions": func(s *State) { s.Versions = MaxVersions },
		"last id":         func(s *State) { s.LastID = math.MaxInt32 },
		"10000 versions": func(s *State) {
			s.Subjects = []*Subject{{Name: "s"}}
			for n := range Number(MaxSubjectVersions) {
				s.Subjects[0].Versions = append(s.Subjects[0].Versions, Version{Number: n + 1, ID: 1})
			}
		},
	} {
		full := base
		fill(&full)
		if _, err := after(full, addition("s", "b")); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("%s: %v", mention, err)
		}
		if _, err := after(full, Change{Subject: "s", Delete: &Deletion{Numbers: []Number{1}}}); err != nil {
			t.Errorf("%s: %v", mention, err)
		}
	}
}
