package verdict

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// A Status is what became of an expectation.
type Status string

// The statuses.
const (
	Met    Status = "met"
	Missed Status = "missed"
	NoData Status = "no data" // which is never a pass
)

// worseThan orders the statuses. Any is worse than none.
func (s Status) worseThan(other Status) bool {
	order := []Status{Met, NoData, Missed}
	return slices.Index(order, s) > slices.Index(order, other)
}

// A Check is an expectation and what was measured against it.
type Check struct {
	Expectation record.Expectation
	Implied     bool // by the rules, not written in the scenario
	Status      Status
	Passed      bool // Status is Met
	// Value is in Unit, and means something only if Measured. With each, it is
	// that of the worst window.
	Value       float64
	Unit        record.Unit
	Measured    bool
	From, Until time.Duration // the window of Value
	Found       string        // all this for people: "1,200/s in 8–9 s"
	// Invalidates says that this check is one of the reasons why its run is invalid.
	Invalidates bool
	// FaultState is the state of the recovery that a check of a fault was judged by.
	// It is empty for any other check, and if no such fault ran.
	FaultState State

	cause     Cause         // of a miss, if Found names one
	impliedBy record.Metric // of the expectation that calls for this floor
	// fromUsersFloor says that this floor is the user's own, loosened for one stream.
	fromUsersFloor bool
	// generatorBlame says how the generator may have caused the result, if it may have.
	generatorBlame string
	// readingsMissing says that it has no data because some readings of a server were missed.
	readingsMissing bool
	// machineBlame says how the machine was starved, if that may have caused the result.
	machineBlame string
}

func (c Check) String() string { return fmt.Sprintf("expected %s: %s", c.Wanted(), c.Found) }

// Wanted is the expectation for people: "p99 below 15ms during peak".
func (c Check) Wanted() string {
	e := c.Expectation
	if c.Implied && e.Metric == record.Wrong {
		return "no wrong answers"
	}
	text := describe(e.Bound, e.Total, c.Implied)
	if e.Fault != "" {
		text += " for fault " + e.Fault
	}
	if e.Each > 0 {
		text += " in each " + e.Each.String()
	}
	if e.During != "" {
		text += " during " + e.During
	}
	switch {
	case c.impliedBy.IsLatency():
		text += " (implied by a latency ceiling)"
	case c.impliedBy != "":
		text += " (implied by the limit on " + string(c.impliedBy) + ")"
	case c.Implied:
		text += " (implied where nothing else is expected)"
	}
	return text
}

// describe is a bound for people. inclusive says that a value at its floor meets it, as with an implied one.
func describe(b record.Bound, total, inclusive bool) string {
	var limits []string
	add := func(relation string, l *record.Limit) {
		if l != nil {
			limits = append(limits, relation+" "+l.String()+suffix(b.Metric, l.Unit, total))
		}
	}
	if inclusive {
		add("at least", b.Above)
	} else {
		add("above", b.Above)
	}
	add("below", b.Below)
	text := string(b.Metric) + " " + strings.Join(limits, " and ")
	if len(b.Traffic) > 0 {
		text += " for " + strings.Join(b.Traffic, ", ")
	}
	return text
}

// suffix says whether a number of events is a total or a rate.
func suffix(m record.Metric, unit record.Unit, total bool) string {
	switch {
	case !m.IsCount() || unit != record.Number:
		return ""
	case total:
		return " in total"
	}
	return "/s"
}

// Windows cuts part of a run into consecutive windows of a length, rounded
// up to whole intervals. The last reaches back so as to be no shorter. With no
// length there is one window.
func Windows(intervals []record.Interval, length time.Duration, streams ...int) iter.Seq[*record.Window] {
	return func(yield func(*record.Window) bool) {
		size := len(intervals)
		if size > 0 && length > 0 {
			size = min(size, int((length-1)/intervals[0].Length)+1)
		}
		for first := 0; first < len(intervals); first += size {
			last := min(first+size, len(intervals))
			if !yield(record.NewWindow(intervals[last-size:last], streams...)) {
				return
			}
		}
	}
}

// check holds one of the user's expectations against the run.
func (j *judge) check(e record.Expectation) Check {
	c := Check{Expectation: e, Status: NoData, Unit: e.Metric.Unit()}
	span, isPhase := j.header.Phase(e.During)
	streams, areStreams := j.header.StreamIndexes(e.Traffic)
	c.From, c.Until = span.From, span.Until
	switch {
	case !isPhase || !areStreams:
		c.Found = "the scenario has no such phase or stream"
	case !j.header.Measures(e.Metric):
		c.Found = "no data: only the reference service's answers can be checked for staleness"
	case e.Metric.Kind() == record.OfFault:
		c.judgeFaults(j.impactsOn(streams))
	case j.run.Length() <= span.From:
		c.Found = "no data: the run stopped at " + format.Instant(j.run.Length())
	case !j.canResolve(e.Each):
		c.Found = fmt.Sprintf("no data: windows of %v cannot be cut from intervals of %v", e.Each, j.header.Interval)
	default:
		j.judgeWindows(&c, j.run.Between(span.From, span.Until), streams)
		j.requireWhole(&c, span.Until)
	}
	return c
}

// canResolve reports whether windows of a length can be cut from the record. A longer
// window in their place would average away the spikes that `each` is there to find.
func (j *judge) canResolve(each time.Duration) bool {
	return j.header.Interval <= 0 || each%j.header.Interval == 0
}

// requireWhole withholds a pass from a check if the run stopped before the end of its time.
func (j *judge) requireWhole(c *Check, until time.Duration) {
	if c.Status == Met && j.run.Length() < until {
		c.Status = NoData
		c.Found += ", but the run stopped at " + format.Instant(j.run.Length())
	}
}

// A windowResult is an evaluation and the window that it is of.
type windowResult struct {
	evaluation
	window         *record.Window
	generatorBlame string // as in Check
}

// worse returns whichever of the two is nearer to breaking the bound. The receiver may be nil.
func (f *windowResult) worse(other windowResult) *windowResult {
	if f == nil || other.margin < f.margin {
		return &other
	}
	return f
}

// windowResults sorts the windows of one expectation by what they show.
type windowResults struct {
	met, missed    *windowResult // the worst of each
	unknown        *windowResult // the first in which the evidence does not decide
	inconclusive   *windowResult // the worst whose result the generator may have caused
	judged, misses int
	anyRequests    bool // some window had requests
	anyJudged      bool // some window had requests and a result
}

// judgeWindows evaluates a check in each of its windows, and concludes it.
func (j *judge) judgeWindows(c *Check, intervals []record.Interval, streams []int) {
	e := c.Expectation
	var all windowResults
	for w := range Windows(intervals, e.Each, streams...) {
		f := windowResult{evaluation: j.evaluate(w, e.Bound, e.Total), window: w}
		hasRequests := w.Ended() > 0
		all.anyRequests = all.anyRequests || hasRequests
		if f.status == NoData {
			if all.unknown == nil && (hasRequests || f.measured) && !f.idle {
				all.unknown = &f
			}
			continue
		}
		all.judged++
		all.anyJudged = all.anyJudged || hasRequests
		f.generatorBlame = j.blameGenerator(f, e, streams)
		switch {
		case f.generatorBlame != "":
			all.inconclusive = all.inconclusive.worse(f)
		case f.status == Missed:
			all.missed = all.missed.worse(f)
			all.misses++
		default:
			all.met = all.met.worse(f)
		}
	}
	c.conclude(all)
}

// conclude sets the status from all the windows. A certain miss stands, whatever is unknown
// elsewhere, and the check is met only if no window is in doubt.
func (c *Check) conclude(all windowResults) {
	switch {
	case !all.anyRequests:
		c.Found = "no data: no requests in " + format.Span(c.From, c.Until)
	case all.missed != nil:
		c.useWindow(all.missed, Missed)
		c.Found += " in " + format.Span(c.From, c.Until)
		if all.judged > 1 {
			c.Found += fmt.Sprintf(" (missed in %d of %d windows)", all.misses, all.judged)
		}
		if isAboutAnswers(c.Expectation) {
			c.addCause(all.missed.window)
		}
	case all.unknown != nil:
		c.useWindow(all.unknown, NoData)
		c.Measured, c.readingsMissing = false, all.unknown.measured && !all.unknown.unanswered
		c.Found = "no data: " + c.Found + " in " + format.Span(c.From, c.Until)
	case all.inconclusive != nil:
		c.useWindow(all.inconclusive, NoData)
		c.generatorBlame = all.inconclusive.generatorBlame
		c.Found = fmt.Sprintf("no data: %s in %s, but %s", c.Found, format.Span(c.From, c.Until), c.generatorBlame)
	case !all.anyJudged:
		c.Found = "no data: not measured in " + format.Span(c.From, c.Until)
	default:
		c.useWindow(all.met, Met)
		if all.judged > 1 {
			c.Found += " at worst, in " + format.Span(c.From, c.Until)
		}
	}
}

// useWindow makes one window the check's evidence.
func (c *Check) useWindow(f *windowResult, status Status) {
	c.Status, c.Value, c.Unit, c.Measured = status, f.value, f.unit, f.measured
	c.From, c.Until = f.window.From, f.window.Until()
	c.Found = f.text(c.Expectation.Metric, c.Expectation.Total)
}

// addCause ends Found with why most of a window's requests that were not served went badly.
func (c *Check) addCause(w *record.Window) {
	c.cause = leadingCause(w)
	c.Found += c.cause.clause()
}
