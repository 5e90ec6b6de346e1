package random

import (
	"math"
	"testing"
)

func TestZipf(t *testing.T) {
	const keys, draws = 1000, 200_000
	for _, s := range []float64{0, 0.5, 0.99, 1, 1.0000001, 1.2, 2.7, 10} {
		var got [keys + 1]float64
		z := NewZipf(s, keys)
		for i := range uint64(draws) {
			got[z.Draw(RNG(7).Child(i))]++
		}
		var sum, seen, want float64
		for rank := 1.0; rank <= keys; rank++ {
			sum += math.Pow(rank, -s)
		}
		for rank := 1; rank <= keys; rank++ {
			seen, want = seen+got[rank]/draws, want+math.Pow(float64(rank), -s)/sum
			if math.Abs(seen-want) > 0.004 {
				t.Fatalf("s=%v: the top %d get %.4f, want %.4f", s, rank, seen, want)
			}
		}
		if top := got[1] / draws; s == 0.99 && math.Abs(top-0.1294) > 0.002 {
			t.Errorf("the top key gets %.4f, want 0.1294", top)
		}
	}
}
