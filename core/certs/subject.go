package certs

import (
	"crypto/x509"
	"regexp"
	"strings"

	"github.com/millrace/millrace/core/principal"
)

// Subject is a certificate's subject as ACLs know it, such as "CN=alice,O=Example", or empty if it cannot be read.
func Subject(certificate *x509.Certificate) string {
	name, _ := principal.DistinguishedName(certificate.RawSubject)
	return name
}

var looseSpace = regexp.MustCompile(`\s*(=)\s*|([^\\],)\s+`)

// subjectPattern matches whole subjects. A star stands for any text within one part.
func subjectPattern(text string) *regexp.Regexp {
	quoted := regexp.QuoteMeta(looseSpace.ReplaceAllString(strings.ToValidUTF8(text, "?"), "$1$2"))
	return regexp.MustCompile(`^` + strings.ReplaceAll(quoted, `\*`, `[^,+\\]*`) + `$`)
}
