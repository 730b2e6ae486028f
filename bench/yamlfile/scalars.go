package yamlfile

import (
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/bench/spelling"
	"github.com/millrace/millrace/bench/units"
)

// want returns the error for a value that is not what its name takes. It quotes
// a single value, so secrets are read with Text, which takes any.
func (n Node) want(what string) error {
	subject := ""
	if n.name != "" {
		subject = n.name + " "
	}
	switch {
	case isNull(n.yaml):
		return n.Errorf("%shas no value: want %s", subject, what)
	case n.IsMapping():
		return n.Errorf("%scannot be a mapping: want %s", subject, what)
	case n.IsList():
		return n.Errorf("%scannot be a list: want %s", subject, what)
	}
	return n.Errorf("%scannot be %.80q: want %s", subject, resolve(n.yaml).Value, what)
}

// Text returns a single value as it was written, without spaces around it.
func (n Node) Text() (string, error) {
	if !n.IsScalar() || isNull(n.yaml) {
		return "", n.want("a single value")
	}
	return strings.TrimSpace(resolve(n.yaml).Value), nil
}

// word is Text for callers that refuse "" in their own words.
func (n Node) word() string {
	text, _ := n.Text()
	return text
}

// Path returns a file's name. A relative one starts from Dir.
func (n Node) Path() (string, error) {
	switch path := n.word(); {
	case path == "":
		return "", n.want("the name of a file")
	case filepath.IsAbs(path):
		return path, nil
	default:
		return filepath.Join(n.Dir(), path), nil
	}
}

// decimal leaves out what ParseFloat takes and nobody means: NaN, Inf and hexadecimal.
var decimal = regexp.MustCompile(`^[-+]?[0-9_.]+([eE][-+]?[0-9]+)?$`)

func (n Node) number() (float64, bool) {
	text := n.word()
	number, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	return number, err == nil && decimal.MatchString(text)
}

// Int returns a whole number within bounds. 1_000_000 and 1e6 are whole numbers.
func (n Node) Int(least, most int) (int, error) {
	number, ok := n.number()
	if !ok || number != math.Trunc(number) || math.Abs(number) > 1<<53 || number < float64(least) || number > float64(most) {
		return 0, n.want(fmt.Sprintf("a whole number from %d to %d", least, most))
	}
	return int(number), nil
}

// Uint64 returns any unsigned whole number, such as a seed.
func (n Node) Uint64() (uint64, error) {
	number, err := strconv.ParseUint(strings.ReplaceAll(n.word(), "_", ""), 10, 64)
	if err != nil {
		return 0, n.want("a whole number that is not negative")
	}
	return number, nil
}

// Float returns a number within bounds.
func (n Node) Float(least, most float64) (float64, error) {
	number, ok := n.number()
	if !ok || number < least || number > most {
		return 0, n.want("a number from " + strconv.FormatFloat(least, 'f', -1, 64) + " to " + strconv.FormatFloat(most, 'f', -1, 64))
	}
	return number, nil
}

// Bool takes true and false, and YAML 1.1's yes, no, on and off.
func (n Node) Bool() (bool, error) {
	switch strings.ToLower(n.word()) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, n.want("true or false")
}

// Duration returns a time with its unit, which is not negative.
func (n Node) Duration() (time.Duration, error) {
	duration, err := time.ParseDuration(strings.ReplaceAll(n.word(), " ", ""))
	if err != nil || duration < 0 {
		return 0, n.want("a time with its unit, such as 500ms, 10s or 5m")
	}
	return duration, nil
}

// Bytes returns a size such as 4096, 1.5GB or 512MiB.
func (n Node) Bytes() (int64, error) {
	size, err := units.ParseBytes(strings.ReplaceAll(n.word(), "_", ""))
	if err != nil {
		return 0, n.want("a size such as 4096, 500MB or 2GiB")
	}
	return size, nil
}

// Choice returns the one of the choices that n names, in any case.
func Choice[T ~string](n Node, choices ...T) (T, error) {
	text, names := n.word(), make([]string, len(choices))
	for i, choice := range choices {
		if names[i] = string(choice); strings.EqualFold(text, names[i]) {
			return choice, nil
		}
	}
	what := "one of " + strings.Join(names, ", ")
	if nearest, near := spelling.Nearest(text, names); near {
		what += fmt.Sprintf("; did you mean %q?", nearest)
	}
	return "", n.want(what)
}

// Version returns a reader for the field "version" of a file whose newest
// format is the given one.
func Version(newest int) func(Node) error {
	return func(n Node) error {
		version, err := n.Int(1, math.MaxInt32)
		if err == nil && version > newest {
			return n.Errorf("the file is of version %d, and this Millrace reads up to version %d", version, newest)
		}
		return err
	}
}
