package settings

import (
	"fmt"
	"regexp"
	"strings"
)

const jaasWord = `"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^\s;="']+`

var (
	jaasOption = regexp.MustCompile(`(` + jaasWord + `)\s*=\s*(` + jaasWord + `)`)
	jaasEntry  = regexp.MustCompile(`^([\w.$]+)\s+(?i:required|requisite|sufficient|optional)((?:\s*` + jaasOption.String() + `)*)\s*;$`)
	jaasEscape = regexp.MustCompile(`\\(.)`)
)

// parseJAAS returns the users of a PlainLoginModule: user_alice="secret". Other
// modules name none. Its error quotes nothing of the text.
func parseJAAS(name, text string) (map[string]Secret, error) {
	if text == "" {
		return nil, nil
	}
	entry := jaasEntry.FindStringSubmatch(text)
	if entry == nil {
		return nil, fmt.Errorf(`setting %s must be one entry, such as org.apache.kafka.common.security.plain.PlainLoginModule required user_NAME="PASSWORD";`, name)
	}
	passwords := map[string]Secret{}
	for _, option := range jaasOption.FindAllStringSubmatch(entry[2], -1) {
		user, isUser := strings.CutPrefix(jaasText(option[1]), "user_")
		if !isUser || !strings.HasSuffix(entry[1], "PlainLoginModule") {
			continue
		}
		if passwords[user] = Secret(jaasText(option[2])); user == "" || passwords[user] == "" {
			return nil, fmt.Errorf("setting %s has a user without a name or without a password", name)
		}
	}
	return passwords, nil
}

func jaasText(word string) string {
	if word[0] != '"' && word[0] != '\'' {
		return word
	}
	return jaasEscape.ReplaceAllString(word[1:len(word)-1], "$1")
}
