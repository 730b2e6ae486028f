package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Hidden is printed in the place of a secret.
const Hidden = "[hidden]"

// secretParts mark the names that Kafka gives the type Password.
var secretParts = []string{"password", "secret", "jaas.config", "ssl.keystore.key", "ssl.keystore.certificate.chain", "ssl.truststore.certificates"}

// IsSecret tells whether a setting's value must never be shown.
func IsSecret(name string) bool {
	return slices.ContainsFunc(secretParts, func(part string) bool { return strings.Contains(strings.ToLower(name), part) })
}

// Secret is text that prints as Hidden, so that no log or error can carry it by accident.
type Secret string

func (Secret) String() string { return Hidden }

// GoString implements fmt.GoStringer.
func (Secret) GoString() string { return Hidden }

// MarshalText implements encoding.TextMarshaler.
func (Secret) MarshalText() ([]byte, error) { return []byte(Hidden), nil }

// mistake refuses a setting's value. want says what it must be.
func mistake(name, text string, want error) error {
	if IsSecret(name) {
		return fmt.Errorf("setting %s must be %w", name, want)
	}
	return fmt.Errorf("setting %s is %q, and must be %w", name, text, want)
}

// checkSecrets catches two ways in which a file fails to give the secret that was meant.
func checkSecrets(given map[string]string) error {
	for name, value := range given {
		// Each line of the key has become a name, which the usual error would print.
		if strings.HasPrefix(name, "-----") {
			return errors.New("a PEM value is spread over several lines: end each but the last with a backslash")
		}
		if IsSecret(name) && given["config.providers"] != "" && strings.Contains(value, "${") {
			return fmt.Errorf("setting %s refers to one of config.providers, which Millrace does not have: give the value itself", name)
		}
	}
	return nil
}
