package sasl

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

// The exchange of RFC 7677, section 3, whose password is "pencil".
const (
	clientNonce, brokerNonce = "rOprNGfwEbeRWgbNEkqO", "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
	salt                     = "W22ZaJ0SNY7soEsUEjb6gQ=="
	first                    = "n,,n=user,r=" + clientNonce
	challenge                = "r=" + clientNonce + brokerNonce + ",s=" + salt + ",i=4096"
	final                    = "c=biws,r=" + clientNonce + brokerNonce + ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="
	signature                = "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="
)

func rfcUsers(t testing.TB) *Users {
	decoded, _ := base64.StdEncoding.DecodeString(salt)
	credential, err := ScramSHA256.derive("pencil", decoded, 4096)
	if err != nil {
		t.Fatal(err)
	}
	users, _ := (*Users)(nil).After(*NewChange([]Edit{{"user", ScramSHA256, &credential}}))
	return users
}

func converse(users *Users, first, final string) (string, error) {
	s, reply, err := BeginScram(ScramSHA256, users, []byte(first), brokerNonce)
	if err != nil {
		return "", err
	}
	last, err := s.Finish(users, []byte(final))
	return string(reply) + " " + string(last), err
}

func TestTheExchangeOfTheRFC(t *testing.T) {
	users := rfcUsers(t)
	if got, err := converse(users, first, final); err != nil || got != challenge+" "+signature {
		t.Errorf("the broker said %q, %v", got, err)
	}
	s, _, _ := BeginScram(ScramSHA256, users, []byte(first), brokerNonce)
	gone, _ := users.After(Change{Edits: []Edit{{Name: "user", Mechanism: ScramSHA256}}})
	if _, err := s.Finish(gone, []byte(final)); !errors.Is(err, ErrRefused) {
		t.Errorf("a user who was deleted meanwhile got %v", err)
	}
	replayed, _, _ := BeginScram(ScramSHA256, users, []byte(first), "another")
	if _, err := replayed.Finish(users, []byte(final)); err == nil {
		t.Error("a recorded proof works again")
	}
}

func TestWhatRealClientsAddIsAccepted(t *testing.T) {
	users := rfcUsers(t)
	decoded, _ := base64.StdEncoding.DecodeString(salt)
	for name, test := range map[string]struct{ header, extension, nonce string }{
		"old librdkafka's nonce": {"n,,", "", clientNonce + clientNonce + brokerNonce},
		"an authorization id":    {"n,a=user,", "", clientNonce + brokerNonce},
		"an extension":           {"y,,", ",tokenauth=false", clientNonce + brokerNonce},
	} {
		bare, unproved := first[3:]+test.extension, "c="+base64.StdEncoding.EncodeToString([]byte(test.header))+",r="+test.nonce
		salted, _ := ScramSHA256.salt("pencil", decoded, 4096)
		proof := ScramSHA256.sign(salted, "Client Key")
		for i, b := range ScramSHA256.sign(ScramSHA256.digest(proof), bare+","+challenge+","+unproved) {
			proof[i] ^= b
		}
		if _, err := converse(users, test.header+bare, unproved+",p="+base64.StdEncoding.EncodeToString(proof)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// FuzzScram wants nothing but the one exchange to pass. Its seeds cut and change each byte.
func FuzzScram(f *testing.F) {
	users := rfcUsers(f)
	for i := range first {
		f.Add(first[:i], final)
		f.Add(first[:i]+","+first[i+1:], final)
	}
	for i := range final {
		f.Add(first, final[:i])
		f.Add(first, final[:i]+","+final[i+1:])
	}
	f.Fuzz(func(t *testing.T, one, two string) {
		// The proof's own spelling is not signed.
		if _, err := converse(users, one, two); err == nil && (one != first || !strings.HasPrefix(two, final[:strings.LastIndex(final, ",")])) {
			t.Errorf("%q and %q were accepted", one, two)
		}
	})
}

func TestPlainMessages(t *testing.T) {
	for message, want := range map[string]string{
		"\x00a\x00p w": "a:p w", "a\x00a\x00p": "a:p", "": ":", "\x00a\x00": ":", "\x00\x00p": ":", "b\x00a\x00p": ":", "\x00a\x00p\x00": ":", "a\x00p": ":",
	} {
		if name, password, err := ParsePlain([]byte(message)); name+":"+password != want || (err == nil) == (want == ":") {
			t.Errorf("%q gave %q, %q, %v", message, name, password, err)
		}
	}
}

func TestADecoyLooksLikeMostCredentialsAndFitsNoPassword(t *testing.T) {
	binary, text := Credential{Salt: bytes.Repeat([]byte{0xff}, 40), Iterations: 8192}, Credential{Salt: []byte("salt9"), Iterations: 4096}
	users, _ := (*Users)(nil).After(*NewChange([]Edit{{"a", ScramSHA256, &binary}, {"b", ScramSHA256, &binary}, {"c", ScramSHA256, &text}, {"c", ScramSHA512, &text}}))
	other, _ := (*Users)(nil).After(*NewChange([]Edit{{"a", ScramSHA256, &binary}}))
	for m, want := range map[Mechanism]string{ScramSHA256: "8192 40 false", ScramSHA512: "4096 5 true"} {
		decoy := users.Challenge("nobody", m)
		if got := fmt.Sprint(decoy.Iterations, len(decoy.Salt), len(bytes.Trim(decoy.Salt, saltLetters)) == 0); got != want || m.Verify(decoy, "") {
			t.Errorf("a decoy for %s is %s, and should be %s", m, got, want)
		}
	}
	if bytes.Equal(users.Challenge("nobody", ScramSHA256).Salt, other.Challenge("nobody", ScramSHA256).Salt) {
		t.Error("two clusters have the same decoy, so anyone can work it out")
	}
}

func TestUsersHaveALimitAndOnlyOneFirst(t *testing.T) {
	var change Change
	for i := range MaxUsers {
		change.Edits = append(change.Edits, Edit{fmt.Sprint(i), ScramSHA256, &Credential{}})
	}
	full, err := (*Users)(nil).After(change)
	if err != nil {
		t.Fatal(err)
	}
	one := Change{Edits: []Edit{{"one more", ScramSHA256, &Credential{}}}}
	if _, err := full.After(one); !errors.Is(err, kerr.PolicyViolation) || full.Len() != MaxUsers {
		t.Errorf("one more than the most gave %v", err)
	}
	one.IfNone = true
	if same, err := full.After(one); err != nil || same != full {
		t.Errorf("a first user was added to others: %v", err)
	}
}
