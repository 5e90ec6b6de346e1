package verdict

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// A service that refuses its requests is fast, spares its database and uses no
// CPU. So every expectation but one that asks for harm implies a floor on
// availability in its own time and streams. The floor has three parts:
//
//   - The streams together are served leastAvailability of the time.
//   - So is each stream alone, since a small one vanishes in the average.
//   - Where the user has set a floor of their own, that replaces those two. It is
//     an average too, so each stream is still held to a looser one (streamFloor).
const (
	leastAvailability = 0.99
	// strayFailures are forgiven a single stream or a short window, unless it was served
	// nothing. Among few requests, one unlucky one is already more than 1%.
	strayFailures = 2
	// unevenLoss is how many times the share that the user allows one stream may lose.
	unevenLoss = 3
)

// streamFloor is what one stream must be served under the user's floor for all of
// them. It is never under half of that floor, nor stricter than the implied one.
func streamFloor(users float64) float64 {
	return min(max(1-unevenLoss*(1-users), users/2), leastAvailability)
}

// impliedChecks holds the run to the rules that keep a dead service from passing.
// written holds the results of the user's own expectations.
func (j *judge) impliedChecks(written []Check) []Check {
	var checks []Check
	if c, applies := j.checkNoWrongAnswers(); applies {
		checks = append(checks, c)
	}
	// An expectation about a fault allows harm until the service has recovered.
	afterRecovery := func(impact Impact) time.Duration {
		recovered := impact.Fault.Until + impact.Service.Most
		return recovered.Truncate(j.h.Interval) + j.h.Interval
	}
	var scopes []scope
	for _, e := range j.variant.Expect {
		if !AsksForHarm(e) {
			scopes = append(scopes, j.scopesFrom(e, afterRecovery)...)
		}
	}
	// Once the user's own floor is missed, that a looser one was missed too is no news.
	ownFloorMissed := slices.ContainsFunc(written, func(c Check) bool {
		return c.Status == Missed && allowanceOf(c.Expectation, len(j.h.Streams)).least > 0
	})
	for _, s := range distinct(scopes) {
		c, applies := j.checkFloor(s)
		if applies && (!c.fromUsersFloor || !ownFloorMissed) {
			checks = append(checks, c)
		}
	}
	if c, found := j.findUnwatchedOutage(); found {
		checks = append(checks, c)
	}
	return checks
}

// checkNoWrongAnswers applies wherever no expectation speaks of wrong answers.
func (j *judge) checkNoWrongAnswers() (c Check, applies bool) {
	none := record.Bound{Metric: record.Wrong, Below: &record.Limit{Value: 1}}
	c = Check{Expectation: record.Expectation{Bound: none, Total: true}, Implied: true, Until: j.h.Duration}
	var offered, wrong int64
	whole := record.NewWindow(j.run.Intervals)
	applies = whole.Length == 0
	j.eachCell(whole, j.allStreams(), func(counts map[record.Metric]int64, a allowance) {
		if !a.wrong {
			applies = true
			offered += counts[record.Offered]
			wrong += counts[record.Wrong]
		}
	})
	c.Value, c.Measured, c.Found = float64(wrong), offered > 0, format.Count(wrong)
	switch {
	case offered == 0:
		c.Status, c.Found = NoData, "no data: no requests in "+format.Span(c.From, c.Until)
	case wrong > 0:
		c.Status, c.Until = Missed, whole.Length
		c.Found += " in " + format.Span(c.From, c.Until)
	default:
		c.Status = Met
		j.requireWhole(&c, j.h.Duration)
	}
	c.Passed = c.Status == Met
	return c, applies
}

// A serviceLevel is how many of some requests were served, and how many had to be.
type serviceLevel struct {
	asked, served int64
	due           float64
	// fromUsersFloor says that due comes from a floor that the user set.
	fromUsersFloor bool
}

// isStray reports whether the requests that were not served are too few to mean anything.
func (l serviceLevel) isStray() bool { return l.asked-l.served <= strayFailures }

func (l serviceLevel) availability() float64 { return float64(l.served) / float64(l.asked) }

// shortBy is how many more requests had to be served. Exactly the floor is enough.
func (l serviceLevel) shortBy() float64 { return math.Ceil(l.due*(1-1e-12)) - float64(l.served) }

// levels sums a window against the implied floor, and against what the user's own leaves one stream.
func (j *judge) levels(w *record.Window, streams []int) (implied, loosened serviceLevel, whole bool) {
	whole, loosened.fromUsersFloor = true, true
	j.eachCell(w, streams, func(counts map[record.Metric]int64, a allowance) {
		ended := counts[record.Offered] - counts[record.Unfinished]
		served := counts[record.OK] + counts[record.NotFound]
		if a.bears && a.least > 0 {
			loosened.asked += ended
			loosened.served += served
			loosened.due += float64(ended) * streamFloor(a.least)
		}
		leftOut := a.excuses(counts)
		if a.replaced {
			leftOut, served = ended, 0
		}
		whole = whole && leftOut == 0
		implied.asked += ended - leftOut
		implied.served += served
	})
	implied.due = leastAvailability * float64(implied.asked)
	return implied, loosened, whole
}

// A floorFinding is one part of the floor in one window.
type floorFinding struct {
	serviceLevel
	window    *record.Window
	stream    string // if it is about one stream among several
	partial   bool   // some of the window's requests were left to the user's expectations
	generator string
}

// floorFindings keeps the lowest availability of each result.
type floorFindings struct{ met, missed, spoilt *floorFinding }

func lowest(kept *floorFinding, f floorFinding) *floorFinding {
	if kept == nil || f.availability() < kept.availability() {
		return &f
	}
	return kept
}

func (j *judge) addFloorFinding(all *floorFindings, f floorFinding) {
	switch short := f.shortBy(); {
	case f.asked == 0:
	case short <= 0:
		all.met = lowest(all.met, f)
	case short <= float64(lostByGenerator(j.h, f.window)):
		f.generator = lostByGeneratorText(j.h, f.window)
		all.spoilt = lowest(all.spoilt, f)
	default:
		all.missed = lowest(all.missed, f)
	}
}

func (j *judge) findFloor(s scope) floorFindings {
	var all floorFindings
	intervals := j.run.Between(s.from, s.until)
	together := func(w *record.Window) floorFinding {
		level, _, whole := j.levels(w, s.streams)
		return floorFinding{serviceLevel: level, window: w, partial: !whole}
	}
	forgiven := false
	for w := range Windows(intervals, s.each, s.streams...) {
		f := together(w)
		if s.each > 0 && f.shortBy() > 0 && f.isStray() && f.served > 0 {
			forgiven = true
			continue
		}
		j.addFloorFinding(&all, f)
	}
	if forgiven {
		// Failures that come in every window are not strays, so their sum must meet the floor.
		all.met = nil
		j.addFloorFinding(&all, together(record.NewWindow(intervals, s.streams...)))
	}
	for _, stream := range s.streams {
		alone, name := []int{stream}, j.h.Streams[stream]
		if len(j.h.Streams) == 1 {
			name = ""
		}
		addIfShort := func(w *record.Window, level serviceLevel, whole, mayBeDead bool) {
			stray := level.isStray() && (level.served > 0 || !mayBeDead)
			if level.shortBy() > 0 && !stray {
				j.addFloorFinding(&all, floorFinding{serviceLevel: level, window: w, stream: name, partial: !whole})
			}
		}
		span := record.NewWindow(intervals, stream)
		level, loosened, whole := j.levels(span, alone)
		addIfShort(span, loosened, loosened.asked == span.Ended(), true)
		if len(s.streams) == 1 {
			break
		}
		addIfShort(span, level, whole, true)
		if s.each == 0 {
			continue
		}
		for w := range Windows(intervals, s.each, stream) {
			level, _, whole := j.levels(w, alone)
			addIfShort(w, level, whole, false)
		}
	}
	return all
}

// checkFloor reports false if the user's expectations leave it nothing to say.
func (j *judge) checkFloor(s scope) (c Check, applies bool) {
	all := j.findFloor(s)
	c = Check{Implied: true, impliedBy: s.of.Metric, Unit: record.Share, Measured: true}
	var f *floorFinding
	switch {
	case all.missed != nil:
		f, c.Status = all.missed, Missed
	case all.spoilt != nil:
		f, c.Status = all.spoilt, NoData
	case all.met != nil:
		f, c.Status = all.met, Met
	default:
		return Check{}, false
	}
	floor := &record.Limit{Value: math.Round(1e6*f.due/float64(f.asked)) / 1e6, Unit: record.Share}
	c.Expectation = record.Expectation{
		Bound: record.Bound{Metric: record.Availability, Above: floor, Traffic: s.of.Traffic}, During: s.of.During,
	}
	if f.window.Length == s.each {
		c.Expectation.Each = s.each
	}
	c.fromUsersFloor = f.fromUsersFloor
	if f.stream != "" {
		c.Expectation.Traffic = []string{f.stream}
	}
	c.Value, c.From, c.Until = f.availability(), f.window.From, f.window.From+f.window.Length
	c.Found = reading{unit: record.Share, limit: floor.Value}.number(c.Value, false)
	where := format.Span(c.From, c.Until)
	if f.partial {
		where += ", leaving out what other expectations cover"
	}
	switch c.Status {
	case Missed:
		c.Found += " in " + where
		c.addCause(f.window)
	case NoData:
		c.generator = f.generator
		c.Found = fmt.Sprintf("no data: %s in %s, but %s", c.Found, where, c.generator)
	default:
		if c.Expectation.Each > 0 {
			c.Found += " at worst, in " + where
		}
		j.requireWhole(&c, s.until)
	}
	c.Passed = c.Status == Met
	return c, true
}
