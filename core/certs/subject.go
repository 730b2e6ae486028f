package certs

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"regexp"
	"strings"
)

// Subject is a certificate's subject as RFC 2253 and Java write it, such as "CN=alice,O=Example".
func Subject(certificate *x509.Certificate) string {
	// Subject.String would put the parts in an order of its own.
	var name pkix.RDNSequence
	if _, err := asn1.Unmarshal(certificate.RawSubject, &name); err != nil {
		return certificate.Subject.String()
	}
	return name.String()
}

var looseSpace = regexp.MustCompile(`\s*(=)\s*|([^\\],)\s+`)

// subjectPattern matches whole subjects. A star stands for any text within one part.
func subjectPattern(text string) *regexp.Regexp {
	quoted := regexp.QuoteMeta(looseSpace.ReplaceAllString(strings.ToValidUTF8(text, "?"), "$1$2"))
	return regexp.MustCompile(`^` + strings.ReplaceAll(quoted, `\*`, `[^,+\\]*`) + `$`)
}
