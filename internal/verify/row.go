package main

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/report/document"
)

// A row is one figure, and whether it is as expected. With no expectation, it is there for comparison.
type row struct {
	figure, expected, measured string
	ok                         bool
}

func unjudged(figure, measured string) row { return row{figure: figure, measured: measured, ok: true} }

// near allows an error of some share of the expected value.
func near(figure string, f formatter, measured, expected, share float64) row {
	off := measured/expected - 1
	return row{
		figure, fmt.Sprintf("%s ±%.0f%%", f.show(expected), 100*share),
		fmt.Sprintf("%s (%+.1f%%)", f.show(measured), 100*off), math.Abs(off) <= share,
	}
}

// withinPoints allows an error of so many percentage points on a ratio.
func withinPoints(figure string, measured, expected, points float64) row {
	off := 100 * (measured - expected)
	return row{
		figure, fmt.Sprintf("%.1f%% ±%v", 100*expected, points),
		fmt.Sprintf("%.1f%% (%+.1f)", 100*measured, off), math.Abs(off) <= points,
	}
}

// between allows a range, with its ends.
func between(figure string, f formatter, measured, low, high float64) row {
	expected := f.show(low)
	if high != low {
		expected += " to " + f.show(high)
	}
	return row{figure, expected, f.show(measured), measured >= low && measured <= high}
}

type formatter func(float64) string

func (f formatter) show(v float64) string {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return format.NoData
	}
	return f(v)
}

func integer(n float64) string { return format.Count(int64(n)) }

// An outcome is what a check returned.
type outcome struct {
	check string
	rows  []row
	err   error
}

func (o outcome) passed() bool {
	return o.err == nil && !slices.ContainsFunc(o.rows, func(r row) bool { return !r.ok })
}

// printOutcomes prints one table of all rows and then the errors, and counts the checks that missed.
func printOutcomes(out io.Writer, outcomes []outcome) (missed int) {
	table := document.NewTable("check", "figure", "expected", "measured", "verdict")
	var failures string
	for _, o := range outcomes {
		for _, r := range o.rows {
			verdict := ""
			if !r.ok {
				verdict = "MISS"
			} else if r.expected != "" {
				verdict = "ok"
			}
			table.AddText(o.check, r.figure, r.expected, r.measured, verdict)
		}
		if o.err != nil {
			failures += fmt.Sprintf("\nMISS %s: %v\n", o.check, o.err)
		}
		if !o.passed() {
			missed++
		}
	}
	fmt.Fprint(out, document.Document{{table}}.Text(document.Terminal{}), failures)
	return missed
}
