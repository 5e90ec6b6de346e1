package format

import (
	"slices"
	"testing"
)

func TestWrapKeepsATimeWithItsUnit(t *testing.T) {
	for _, columns := range []int{11, 12, 13} {
		if got := Wrap("it took 435 ms.", columns); !slices.Equal(got, []string{"it took", "435 ms."}) {
			t.Errorf("in %d columns: %q", columns, got)
		}
	}
}
