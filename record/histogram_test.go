package record

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestFrozenBucketsAreTheLibrarys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		live := NewLive()
		for _, d := range rapid.SliceOfN(rapid.Int64Range(0, int64(Longest)), 1, 50).Draw(t, "samples") {
			_ = live.RecordValues(d, d%1000+1) // in range
		}
		frozen := Freeze(live)
		if !frozen.Live().Equals(live) || frozen.Max() != time.Duration(live.Max()) {
			t.Fatalf("%d samples up to %v became %d up to %v", live.TotalCount(), live.Max(), frozen.Count(), frozen.Max())
		}
	})
}
