package parallel

import (
	"slices"
	"testing"
)

func TestForVisitsEachIndexOnce(t *testing.T) {
	for _, n := range []int{0, 1, 2, 1000} {
		visits := make([]int, n)
		For(n, func(i int) { visits[i]++ })
		if !slices.Equal(visits, slices.Repeat([]int{1}, n)) {
			t.Errorf("with n = %d, the visits were %v", n, visits)
		}
	}
}
