package settings

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// foreign.txt names Kafka's broker settings that have no meaning here. A name
// that ends in a dot stands for all that start with it.
//
//go:embed foreign.txt
var foreignText string

var foreignNames = strings.Fields(foreignText)

func isForeign(name string) bool {
	return slices.ContainsFunc(foreignNames, func(foreign string) bool {
		return name == foreign || strings.HasSuffix(foreign, ".") && strings.HasPrefix(name, foreign)
	})
}

// isSlipFor tells whether a name that only shares a foreign prefix is a letter or
// two from one that has a meaning.
func isSlipFor(name string, known []string) bool {
	return !slices.Contains(foreignNames, name) && slices.ContainsFunc(known, func(k string) bool { return len(name) <= len(k)+2 && levenshtein.ComputeDistance(name, k) <= 2 })
}

// securityParts mark the settings that are never ignored without a warning.
var securityParts = []string{"ssl.", "sasl.", "security.", "delegation.token.", "reauth", "authentication", "principal", "super.users", ".acl.", "policy.class"}

func isSecurity(name string) bool {
	return slices.ContainsFunc(securityParts, func(part string) bool { return strings.Contains(name, part) })
}

// checkHarmless refuses the settings whose being ignored would leave data open.
func checkHarmless(name, value string) error {
	switch {
	case value == "":
	case name == "ssl.engine.factory.class" && !strings.HasSuffix(value, ".DefaultSslEngineFactory"),
		strings.HasSuffix(name, "sasl.server.callback.handler.class") && !strings.HasPrefix(value, "org.apache.kafka."),
		name == "principal.builder.class" && !strings.HasSuffix(value, ".DefaultKafkaPrincipalBuilder"):
		return fmt.Errorf("setting %s names a Java class that decides who may connect, and Millrace cannot run it", name)
	}
	return nil
}
