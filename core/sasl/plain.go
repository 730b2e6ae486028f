package sasl

import (
	"errors"
	"strings"
)

// The errors of an exchange are for the client and for the log, and so never
// quote a message: a mistyped name is often a password.
var (
	// ErrRefused is the one answer to an unknown name and to a wrong password.
	ErrRefused = errors.New("the user name or the password is wrong")

	errPlain       = errors.New("the message is not a name and a password in the form of SASL PLAIN")
	errImpersonate = errors.New("the authorization id differs from the user name")
)

// ParsePlain reads PLAIN's only message:
//
//	authorization id, or nothing | 0 | name | 0 | password
func ParsePlain(message []byte) (name, password string, err error) {
	fields := strings.SplitN(string(message), "\x00", 4)
	switch {
	case len(fields) != 3 || fields[1] == "" || fields[2] == "":
		return "", "", errPlain
	case fields[0] != "" && fields[0] != fields[1]:
		return "", "", errImpersonate
	}
	return fields[1], fields[2], nil
}
