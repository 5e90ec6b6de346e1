package compare

import (
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/record"
)

// A run is one run with what its record says of it.
type run struct {
	*record.Run
	header  *record.Header
	verdict verdict.Run
	// flaw says why the run cannot be compared. It is empty for a sound run.
	flaw    string
	windows map[windowKey]*record.Window // kept, since a window keeps its sums
}

type windowKey struct {
	faults bool
	stream string
}

// judge fills in the run's verdict and flaw, and readies it for measuring.
func (r *run) judge() {
	r.windows = map[windowKey]*record.Window{}
	r.verdict = verdict.JudgeRun(r.header, r.Run)
	if !r.verdict.Verdict.Worse(verdict.Fail) {
		return
	}
	if r.verdict.Starved { // its figures are the machine's
		r.flaw = string(r.verdict.Verdict) + ": " + r.verdict.Reasons[0]
		return
	}
	// A run is also invalid when its answers cannot prove an expectation, as when a lost route
	// makes them all 404. That is what a comparison is there to find, so such a run is kept.
	bare := *r.header
	bare.Variants = nil // so nothing is expected, and no key must exist
	if again := verdict.JudgeRun(&bare, r.Run); again.Verdict.Worse(verdict.Fail) {
		r.flaw = string(again.Verdict) + ": " + again.Reasons[0]
	}
}

// window sums one stream, or all for "", over the intervals of a scope.
func (r run) window(scope Scope, stream string) *record.Window {
	key := windowKey{faults: scope == duringFaults, stream: stream}
	if r.windows[key] == nil {
		intervals := r.Intervals
		if key.faults {
			intervals, _ = r.splitByFaults()
		}
		r.windows[key] = record.NewWindow(intervals, r.streamIndexes(stream)...)
	}
	return r.windows[key]
}

func (r run) streamIndexes(stream string) []int {
	if stream == "" {
		return nil
	}
	return []int{slices.Index(r.header.Streams, stream)}
}

// splitByFaults separates the intervals of the run's faults and marks, with their aftermath, from the rest.
func (r run) splitByFaults() (during, outside []record.Interval) {
	type span struct{ from, until time.Duration }
	var spans []span
	for _, f := range r.Faults {
		spans = append(spans, span{f.Planned, f.Planned + f.Until - f.At})
	}
	variant, _ := r.header.Variant(r.Variant)
	for _, mark := range variant.Marks {
		spans = append(spans, span{mark.At, mark.At})
	}
	// A fault lifted a millisecond late must not bring in another interval.
	slack := min(r.header.Interval/3, aftermath/2)
	for _, interval := range r.Intervals {
		overlaps := func(s span) bool { return interval.Until() > s.from && interval.From < s.until+aftermath-slack }
		if slices.ContainsFunc(spans, overlaps) {
			during = append(during, interval)
		} else {
			outside = append(outside, interval)
		}
	}
	return during, outside
}
