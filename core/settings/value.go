// Package settings parses broker and topic settings, which carry Kafka's names
// and defaults.
//
// It is internal to Millrace and not offered as API.
package settings

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
)

// parser checks a setting's text and stores its value in a T. Its error says
// what the value must be.
type parser[T any] func(into *T, text string) error

// setting is one row of a table of settings.
type setting[T any] struct {
	name, fallback string
	parse          parser[T]
}

func wholeNumber(text string, least, most int64) (int64, error) {
	value, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err == nil && value >= least && value <= most:
		return value, nil
	case most == math.MaxInt64:
		return 0, fmt.Errorf("a whole number of at least %d", least)
	default:
		return 0, fmt.Errorf("a whole number from %d to %d", least, most)
	}
}

// number parses into a field, or only checks if field is nil.
func number[T any, N ~int | ~int16 | ~int32 | ~int64](least, most int64, field func(*T) *N) parser[T] {
	return func(into *T, text string) error {
		value, err := wholeNumber(text, least, most)
		if err == nil && field != nil {
			*field(into) = N(value)
		}
		return err
	}
}

// longest is about 146 years, so that a duration can be added to a time.
const longest = math.MaxInt64 / 2

func millis[T any](least int64, field func(*T) *time.Duration) parser[T] {
	return period(time.Millisecond, least, field)
}

func period[T any](unit time.Duration, least int64, field func(*T) *time.Duration) parser[T] {
	return func(into *T, text string) error {
		value, err := wholeNumber(text, least, math.MaxInt64)
		*field(into) = time.Duration(min(value, longest/int64(unit))) * unit
		return err
	}
}

func flag[T any](field func(*T) *bool) parser[T] {
	return func(into *T, text string) error {
		on := strings.EqualFold(text, "true")
		if !on && !strings.EqualFold(text, "false") {
			return errors.New("true or false")
		}
		if field != nil {
			*field(into) = on
		}
		return nil
	}
}

func choice[T any](store func(*T, string), choices ...string) parser[T] {
	return func(into *T, text string) error {
		if !slices.Contains(choices, text) {
			return errors.New("one of " + strings.Join(choices, ", "))
		}
		if store != nil {
			store(into, text)
		}
		return nil
	}
}

func anyText[T any](field func(*T) *string) parser[T] {
	return func(into *T, text string) error {
		if field != nil {
			*field(into) = text
		}
		return nil
	}
}

func (s setting[T]) apply(into *T, name, text string) error {
	if err := s.parse(into, strings.TrimSpace(text)); err != nil {
		return mistake(name, text, err)
	}
	return nil
}

// unknown refuses a name, suggesting a known one that is close.
func unknown(name string, known []string) error {
	const longestCompared = 100
	name = fmt.Sprintf("%.*s", longestCompared, name)
	distance := func(candidate string) int { return levenshtein.ComputeDistance(strings.ToLower(name), candidate) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) > len(nearest)/3 {
		return fmt.Errorf("unknown setting %q", name)
	}
	return fmt.Errorf("unknown setting %q; did you mean %q?", name, nearest)
}
