package avro

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// shownSteps is how much of each end of a long path an error shows.
const shownSteps = 8

// fault is an error at a place in a schema or a record.
type fault struct {
	// steps lead from the place outwards. Each is ".field" or "[index]".
	steps []string
	cause error
}

func (f *fault) Unwrap() error { return f.cause }

func (f *fault) Error() string {
	steps := slices.Clone(f.steps)
	if slices.Reverse(steps); len(steps) > 2*shownSteps {
		steps = slices.Concat(steps[:shownSteps], []string{".…"}, steps[len(steps)-shownSteps:])
	}
	return fmt.Sprintf("field %s: %v", strings.TrimPrefix(strings.Join(steps, ""), "."), f.cause)
}

// within adds an outer step to the place of an error.
func within(step string, err error) error {
	f, placed := errors.AsType[*fault](err)
	if !placed {
		f = &fault{cause: err}
	}
	f.steps = append(f.steps, step)
	return f
}
