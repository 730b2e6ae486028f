// Package spelling finds the name that a user meant.
//
// It is internal to Millrace and not offered as API.
package spelling

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxEdits  = 6   // the furthest a name may be from one that is near it
	maxLength = 200 // how much of a name is compared
)

var separators = strings.NewReplacer("-", "", "_", "", ".", "", " ", "")

// Nearest returns the known name with the fewest edits from name, apart from
// case and separators, and whether it is near enough to suggest. It returns ""
// if none is known.
func Nearest(name string, known []string) (nearest string, near bool) {
	if len(known) == 0 {
		return "", false
	}
	fold := func(s string) string { return separators.Replace(strings.ToLower(s[:min(len(s), maxLength)])) }
	name = fold(name)
	distance := func(to string) int { return levenshtein.ComputeDistance(name, fold(to)) }
	nearest = slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	return nearest, distance(nearest) <= min(maxEdits, len(name)/2)
}
