package agent

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace/millrace/bench/clientprops"
	"github.com/millrace/millrace/bench/workload"
)

// A broker's settings can name folders, files, classes and listeners, and new
// versions add more. So an agent passes on only what it knows to be none of
// those: quantities and switches, told by their names and their values alike,
// and a few choices among fixed words.

const maxSettings = 200

var (
	quantityName = regexp.MustCompile(`^([a-z][a-z0-9]*\.){1,10}(` +
		`ms|seconds|minutes|hours|bytes|size|messages|requests|records|threads|fetchers|connections|partitions|replicas|` +
		`isr|factor|ratio|percentage|rate|second|level|slots|enable|caching|preallocate)$`)
	quantityValue = regexp.MustCompile(`^(-?[0-9]{1,19}(\.[0-9]{1,19})?|(?i:true|false))$`)

	otherQuantities = []string{"num.recovery.threads.per.data.dir"}

	choices = map[string][]string{
		"compression.type":           {"producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"},
		"log.cleanup.policy":         {"delete", "compact", "compact,delete", "delete,compact"},
		"log.message.timestamp.type": {"CreateTime", "LogAppendTime"},
	}
)

// CheckSettings says why an agent would refuse to give a broker these settings.
func CheckSettings(settings map[string]string) error {
	if len(settings) > maxSettings {
		return fmt.Errorf("an agent takes at most %d broker settings, not %d", maxSettings, len(settings))
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		value := settings[name]
		switch words, isChoice := choices[name]; {
		case isChoice && !slices.Contains(words, value):
			return fmt.Errorf("the broker setting %s is %.80q, and must be one of %s", name, value, strings.Join(words, "; "))
		case isChoice:
		case !quantityName.MatchString(name) && !slices.Contains(otherQuantities, name):
			return fmt.Errorf("an agent does not pass on the broker setting %.80q: it takes sizes, times, counts and switches, "+
				"and nothing that could name a file, a class or an address", name)
		case !quantityValue.MatchString(value):
			return fmt.Errorf("the broker setting %.80s is %.80q, and through an agent it must be a number, true or false", name, value)
		}
	}
	return nil
}

var (
	propertyName = regexp.MustCompile(`^[a-z0-9._]{1,100}$`)
	// inlineSecrets are the private client properties whose values are contents, never paths.
	inlineSecrets = []string{
		"sasl.username", "sasl.password", "ssl.enabled.protocols", "ssl.endpoint.identification.algorithm",
		"ssl.truststore.certificates", "ssl.keystore.certificate.chain", "ssl.keystore.key",
	}
)

// checkProperties refuses a client property that would make the agent read a file.
func checkProperties(properties []workload.Setting) error {
	for _, property := range properties {
		if name := property.Name; !propertyName.MatchString(name) || clientprops.Private(name) && !slices.Contains(inlineSecrets, name) {
			return fmt.Errorf("an agent does not take the client property %.80q: it reads no file that a request names", name)
		}
	}
	return nil
}
