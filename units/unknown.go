package units

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Unknown is the error for a name that is not among the valid ones. It offers
// the nearest, or all of them when none is near.
func Unknown[S ~string](what string, name S, valid []S) error {
	if len(valid) == 0 {
		return fmt.Errorf("unknown %s %.60q; there are none here", what, name)
	}
	typed := fmt.Sprintf("%.60s", strings.ToLower(string(name)))
	distance := func(s S) int { return levenshtein.ComputeDistance(typed, strings.ToLower(string(s))) }
	nearest := slices.MinFunc(valid, func(a, b S) int { return distance(a) - distance(b) })
	if distance(nearest) <= max(len(typed), len(nearest))/2 {
		return fmt.Errorf("unknown %s %.60q; did you mean %q?", what, name, nearest)
	}
	names := make([]string, len(valid))
	for i, s := range valid {
		names[i] = string(s)
	}
	return fmt.Errorf("unknown %s %.60q; choose from %s", what, name, strings.Join(names, ", "))
}
