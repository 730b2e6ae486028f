package sasl

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha3"
	"encoding/json"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace/millrace/core/refusal"
)

// Every broker holds all users in memory, and in each snapshot of the metadata.
const (
	// MaxUsers bounds a cluster's users.
	MaxUsers = 20_000
	// MaxName bounds the bytes of a user's name.
	MaxName = 512
)

// Users is a cluster's users. It is never changed, and nil is empty.
type Users struct {
	stored
	// usual has the form that most credentials of each mechanism have.
	usual map[Mechanism]form
}

type stored struct {
	// Secret makes the decoys the same on every broker, and after a restart.
	Secret []byte                              `json:"secret"`
	ByName map[string]map[Mechanism]Credential `json:"by_name"`
}

// Edit sets one of a user's credentials or, with nil, deletes it. A user without any is gone.
type Edit struct {
	Name       string      `json:"name"`
	Mechanism  Mechanism   `json:"mechanism"`
	Credential *Credential `json:"credential,omitempty"`
}

// Change is edits that apply together.
type Change struct {
	Edits []Edit `json:"edits"`
	// IfNone makes the change do nothing if there are users.
	IfNone bool `json:"if_none,omitempty"`
	// Secret becomes the users', if they have none.
	Secret []byte `json:"secret"`
}

// NewChange returns a change with a secret.
func NewChange(edits []Edit) *Change { return &Change{Edits: edits, Secret: []byte(rand.Text())} }

// CheckName refuses what cannot be a user's name.
func CheckName(name string) error {
	if name == "" || len(name) > MaxName || !utf8.ValidString(name) {
		return refusal.New(kerr.UnacceptableCredential, "a user's name is from 1 to %d bytes of UTF-8", MaxName)
	}
	return nil
}

// After returns the users that follow a change.
func (u *Users) After(change Change) (*Users, error) {
	if change.IfNone && u.Len() > 0 {
		return u, nil
	}
	next := &Users{stored: stored{change.Secret, map[string]map[Mechanism]Credential{}}}
	if u != nil {
		next.Secret = u.Secret
		maps.Copy(next.ByName, u.ByName)
	}
	for _, edit := range change.Edits {
		user := map[Mechanism]Credential{}
		maps.Copy(user, next.ByName[edit.Name])
		if delete(user, edit.Mechanism); edit.Credential != nil {
			user[edit.Mechanism] = *edit.Credential
		}
		if next.ByName[edit.Name] = user; len(user) == 0 {
			delete(next.ByName, edit.Name)
		}
	}
	if next.Len() > MaxUsers {
		return u, refusal.New(kerr.PolicyViolation, "the cluster would have %d users, and the limit is %d", next.Len(), MaxUsers)
	}
	next.survey()
	return next, nil
}

// Len counts the users.
func (u *Users) Len() int {
	if u == nil {
		return 0
	}
	return len(u.ByName)
}

// Names lists the users in order.
func (u *Users) Names() []string {
	if u == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(u.ByName))
}

// Credential returns one of a user's, if there is such.
func (u *Users) Credential(name string, m Mechanism) (Credential, bool) {
	if u == nil {
		return Credential{}, false
	}
	c, found := u.ByName[name][m]
	return c, found
}

// form is what a client learns of a credential before it has proved anything.
type form struct {
	iterations, saltSize int
	// text is 1 for a salt of digits and small letters, as Java's clients make.
	text int
}

const saltLetters = "0123456789abcdefghijklmnopqrstuvwxyz"

func (u *Users) survey() {
	u.usual = map[Mechanism]form{}
	for _, m := range Scrams {
		counts := map[form]int{}
		for _, user := range u.ByName {
			if c, has := user[m]; has {
				f := form{iterations: c.Iterations, saltSize: len(c.Salt)}
				if len(bytes.Trim(c.Salt, saltLetters)) == 0 {
					f.text = 1
				}
				counts[f]++
			}
		}
		if len(counts) > 0 {
			u.usual[m] = slices.MaxFunc(slices.Collect(maps.Keys(counts)), func(a, b form) int {
				return cmp.Or(counts[a]-counts[b], a.iterations-b.iterations, a.saltSize-b.saltSize, a.text-b.text)
			})
		}
	}
}

// Challenge returns a user's credential or, if there is none, a decoy that no
// password fits. A decoy looks like most real ones, and is always the same for a
// name, so that neither an answer nor its delay tells who exists.
func (u *Users) Challenge(name string, m Mechanism) Credential {
	f, secret := form{MinIterations, 26, 1}, []byte(nil)
	if u != nil {
		f, secret = cmp.Or(u.usual[m], f), u.Secret
	}
	salt := sha3.SumSHAKE256(m.sign(secret, name), f.saltSize)
	for i := range f.text * len(salt) {
		salt[i] = saltLetters[int(salt[i])%len(saltLetters)]
	}
	if c, found := u.Credential(name, m); found {
		return c
	}
	return Credential{Salt: salt, Iterations: f.iterations}
}

// MarshalJSON implements json.Marshaler.
func (u *Users) MarshalJSON() ([]byte, error) { return json.Marshal(u.stored) }

// UnmarshalJSON implements json.Unmarshaler.
func (u *Users) UnmarshalJSON(encoded []byte) error {
	err := json.Unmarshal(encoded, &u.stored)
	u.survey()
	return err
}
