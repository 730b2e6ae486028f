// Package principal turns a client's certificate into the name that ACLs know it
// by, as Kafka does.
//
// It is internal to Millrace and not offered as API.
package principal

import (
	"encoding/asn1"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// keywords is the attributes that RFC 2253 names. Others go by number.
var keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// attributeSET is a SET to encoding/asn1, by the end of its name.
type attributeSET []attribute

// DistinguishedName writes a certificate's RawSubject as Java does, so that ACLs
// and rules made for Kafka fit. Go's own form reorders the attributes.
func DistinguishedName(subject []byte) (string, error) {
	var sets []attributeSET
	if _, err := asn1.Unmarshal(subject, &sets); err != nil {
		return "", fmt.Errorf("the certificate's subject cannot be read: %w", err)
	}
	var parts []string
	for _, set := range slices.Backward(sets) {
		var attributes []string
		for _, a := range set {
			attributes = append(attributes, a.String())
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ","), nil
}

func (a attribute) String() string {
	keyword, known := keywords[a.Type.String()]
	if !known {
		keyword = a.Type.String()
	}
	var text string
	if _, err := asn1.Unmarshal(a.Value.FullBytes, &text); err != nil || !known {
		return keyword + "=#" + hex.EncodeToString(a.Value.FullBytes)
	}
	var escaped strings.Builder
	start, end := len(text)-len(strings.TrimLeft(text, " \r")), len(strings.TrimRight(text, " \r"))
	for i, r := range text {
		if r == 0 {
			escaped.WriteString(`\00`)
			continue
		}
		if i < start || i >= end || strings.ContainsRune(`,=+<>#;"\`, r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return keyword + "=" + escaped.String()
}
