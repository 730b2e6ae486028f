package sasl

import (
	"crypto/hmac"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var (
	errScram   = errors.New("the message is not the next one of a SCRAM exchange")
	errBinding = errors.New("SCRAM with channel binding is not served")
	errToken   = errors.New("delegation tokens are not served")

	unescapeName = strings.NewReplacer("=2C", ",", "=3D", "=")
)

// Scram is an exchange that awaits the client's proof:
//
//	client  n,[a=NAME],n=NAME,r=CLIENT-NONCE[,extensions]
//	broker  r=NONCE,s=SALT,i=ITERATIONS
//	client  c=HEADER,r=NONCE[,extensions],p=PROOF
//	broker  v=SIGNATURE
//
// The Go libraries' servers do not unescape names, and refuse the nonce that
// librdkafka sent until 2.6.1, so this one is written out.
type Scram struct {
	mechanism Mechanism
	// Name is who the client claims to be.
	Name                       string
	header, clientNonce, nonce string
	transcript                 string
}

// BeginScram answers the client's first message. The broker's nonce must be
// random, printable and without commas.
func BeginScram(m Mechanism, users *Users, message []byte, nonce string) (*Scram, []byte, error) {
	fields := strings.Split(string(message), ",")
	if len(fields) < 4 {
		return nil, nil, errScram
	}
	name, hasName := strings.CutPrefix(fields[2], "n=")
	clientNonce, hasNonce := strings.CutPrefix(fields[3], "r=")
	switch {
	case strings.HasPrefix(fields[0], "p="):
		return nil, nil, errBinding
	case fields[0] != "n" && fields[0] != "y", !hasName, !hasNonce, name == "", clientNonce == "",
		strings.Count(name, "=") != strings.Count(name, "=2C")+strings.Count(name, "=3D"):
		return nil, nil, errScram
	case fields[1] != "" && fields[1] != "a="+name:
		return nil, nil, errImpersonate
	case slices.Contains(fields[4:], "tokenauth=true"):
		return nil, nil, errToken
	}
	s := &Scram{mechanism: m, Name: unescapeName.Replace(name), header: fields[0] + "," + fields[1] + ",", clientNonce: clientNonce, nonce: clientNonce + nonce}
	c := users.Challenge(s.Name, m)
	challenge := fmt.Sprintf("r=%s,s=%s,i=%d", s.nonce, base64.StdEncoding.EncodeToString(c.Salt), c.Iterations)
	s.transcript = string(message[len(s.header):]) + "," + challenge
	return s, []byte(challenge), nil
}

// Finish checks the proof against the users as they are now, and returns the broker's own.
func (s *Scram) Finish(users *Users, message []byte) ([]byte, error) {
	fields := strings.Split(string(message), ",")
	last := fields[len(fields)-1]
	encoded, hasProof := strings.CutPrefix(last, "p=")
	proof, err := base64.StdEncoding.DecodeString(encoded)
	if len(fields) < 3 || !hasProof || err != nil || len(proof) != s.mechanism.hash().Size() ||
		fields[0] != "c="+base64.StdEncoding.EncodeToString([]byte(s.header)) ||
		fields[1] != "r="+s.nonce && fields[1] != "r="+s.clientNonce+s.nonce {
		return nil, errScram
	}
	c, signed := users.Challenge(s.Name, s.mechanism), s.transcript+","+string(message[:len(message)-len(last)-1])
	subtle.XORBytes(proof, proof, s.mechanism.sign(c.StoredKey, signed))
	if !hmac.Equal(s.mechanism.digest(proof), c.StoredKey) {
		return nil, ErrRefused
	}
	return []byte("v=" + base64.StdEncoding.EncodeToString(s.mechanism.sign(c.ServerKey, signed))), nil
}
