package main

import (
	"fmt"
	"math"

	"github.com/cachedrill/cachedrill/internal/format"
)

// A line is one figure, judged. NaN stands for no data, and is never ok.
type line struct {
	figure, expected, measured string
	ok                         bool
}

type formatter func(float64) string

func (f formatter) show(v float64) string {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return format.NoData
	}
	return f(v)
}

// near allows a share of the expected value, and shows the error as one.
func near(what string, f formatter, measured, expected, share float64) line {
	off := measured/expected - 1
	return line{what, fmt.Sprintf("%s ±%.0f%%", f.show(expected), 100*share), fmt.Sprintf("%s (%+.1f%%)", f.show(measured), 100*off), math.Abs(off) <= share}
}

// points allows so many percentage points on a ratio.
func points(what string, measured, expected, allowed float64) line {
	off := 100 * (measured - expected)
	return line{what, fmt.Sprintf("%.1f%% ±%v", 100*expected, allowed), fmt.Sprintf("%.1f%% (%+.1f)", 100*measured, off), math.Abs(off) <= allowed}
}

// between includes its ends.
func between(what string, f formatter, measured, low, high float64) line {
	expected := f.show(low)
	if high != low {
		expected += " to " + f.show(high)
	}
	return line{what, expected, f.show(measured), measured >= low && measured <= high}
}

func whole(n float64) string { return format.Count(int64(n)) }
