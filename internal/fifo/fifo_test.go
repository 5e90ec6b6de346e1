package fifo

import (
	"testing"

	"pgregory.net/rapid"
)

func TestBehavesAsASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q Queue[int]
		var model []int
		next := 0
		for _, n := range rapid.SliceOf(rapid.IntRange(-3000, 3000)).Draw(t, "pushes, or pops") {
			for ; n > 0; n-- {
				next++
				q.Push(next)
				model = append(model, next)
			}
			for ; n < 0 && len(model) > 0; n++ {
				if got := q.Pop(); got != model[0] {
					t.Fatalf("popped %d, want %d", got, model[0])
				}
				model = model[1:]
			}
			if last := len(model) - 1; q.Len() != len(model) || last >= 0 && *q.At(last) != model[last] {
				t.Fatalf("holds %d items, want %d ending in %d", q.Len(), len(model), next)
			}
		}
	})
}
