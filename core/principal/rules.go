package principal

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Rules is ssl.principal.mapping.rules. The first that matches a name gives its short form.
type Rules []rule

// rule keeps every name as it is, if pattern is nil.
type rule struct {
	pattern, whole *regexp.Regexp
	template       string
	// letters is "L" for lower case, "U" for upper, or empty.
	letters string
}

var (
	firstRule = regexp.MustCompile(`^\s*(?:DEFAULT|RULE:((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?)/?)\s*(?:,|$)`)
	// special is what means something in one of Java's replacements.
	special = regexp.MustCompile(`\\.|\$\{\w+\}|\$\d*`)
)

// ParseRules reads DEFAULT and RULE:PATTERN/REPLACEMENT/[LU], with commas between.
// Its error says what the text must be.
func ParseRules(text string) (rules Rules, err error) {
	if strings.TrimSpace(text) == "" {
		return Rules{{}}, nil
	}
	for strings.TrimSpace(text) != "" {
		parts := firstRule.FindStringSubmatch(text)
		if parts == nil {
			return nil, errors.New("a list of DEFAULT and RULE:PATTERN/REPLACEMENT/, each with L or U after it if wanted")
		}
		r := rule{letters: parts[3]}
		if text = text[len(parts[0]):]; strings.Contains(parts[0], "RULE:") {
			if r.pattern, err = regexp.Compile(parts[1]); err == nil {
				r.whole, err = regexp.Compile(`\A(?:` + parts[1] + `)\z`)
			}
			if err != nil {
				return nil, fmt.Errorf("made of regular expressions of RE2 (%w)", err)
			}
			r.template = template(parts[2], r.pattern.NumSubexp())
		}
		rules = append(rules, r)
	}
	return rules, nil
}

// template translates a replacement. In Java a group's number is as many digits
// as name a group, and in Kafka one that names none stays as it is written.
func template(replacement string, groups int) string {
	return special.ReplaceAllStringFunc(replacement, func(token string) string {
		switch {
		case token[0] == '\\':
			return strings.ReplaceAll(token[1:], "$", "$$")
		case strings.HasPrefix(token, "${"):
			return token
		}
		for end := len(token); end > 1; end-- {
			if group, err := strconv.Atoi(token[1:end]); err == nil && group <= groups {
				return fmt.Sprintf("${%d}%s", group, token[end:])
			}
		}
		return "$" + token
	})
}

// Apply returns the short form of a distinguished name.
func (rules Rules) Apply(name string) (string, error) {
	for _, r := range rules {
		if r.pattern == nil {
			return name, nil
		}
		if !r.whole.MatchString(name) {
			continue
		}
		short := r.pattern.ReplaceAllString(name, r.template)
		switch r.letters {
		case "L":
			return strings.ToLower(short), nil
		case "U":
			return strings.ToUpper(short), nil
		}
		return short, nil
	}
	return "", fmt.Errorf("none of ssl.principal.mapping.rules matches its certificate's subject, %.200q", name)
}
