package verdict

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// Implied expectations.
//
// A service that refuses its requests is fast, spares its database and uses no CPU, so it
// meets every ceiling. To keep it from passing, there may be no wrong answers, and every
// expectation but one that asks for harm implies a floor on availability in its own time and
// streams. The floor has three parts:
//
//   - The streams together must be served at least impliedFloor of their requests.
//   - So must each stream alone, since a small one vanishes in the average.
//   - Where the user has set a floor of their own, that replaces those two. It is
//     an average too, so each stream is still held to a looser one (streamFloor).
//
// Where no expectation looks at all, a much looser floor applies (unchecked.go).
//
// What the user allows is worked out for each cell, which is one stream in one interval
// (allowance.go), and every rule here is a sum over cells. That gives the invariant: an
// expectation loosens these rules only in its own time and streams, and only for the outcome
// that it names. Allowing errors in one phase excuses no timeouts there, and no errors elsewhere.

const (
	// impliedFloor is the availability that an expectation implies.
	impliedFloor = 0.99
	// strayFailures are forgiven a single stream or a short window, unless it was served
	// nothing. Among few requests, one unlucky one is already more than 1%.
	strayFailures = 2
	// unevenLoss is how many times the share that the user allows one stream may lose.
	unevenLoss = 3
)

// streamFloor is what one stream must be served under the user's floor for all of
// them. It is never under half of that floor, nor stricter than the implied one.
func streamFloor(users float64) float64 {
	return min(max(1-unevenLoss*(1-users), users/2), impliedFloor)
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
		return recovered.Truncate(j.header.Interval) + j.header.Interval
	}
	var scopes []scope
	for _, e := range j.variant.Expect {
		if !AsksForHarm(e) {
			scopes = append(scopes, j.scopesOf(e, afterRecovery)...)
		}
	}
	// Once the user's own floor is missed, that a looser one was missed too is no news.
	ownFloorMissed := slices.ContainsFunc(written, func(c Check) bool {
		return c.Status == Missed && allowanceOf(c.Expectation, len(j.header.Streams)).floor > 0
	})
	for _, s := range distinct(scopes) {
		c, applies := j.checkFloor(s)
		if applies && (!c.fromUsersFloor || !ownFloorMissed) {
			checks = append(checks, c)
		}
	}
	if c, found := j.findUncheckedOutage(); found {
		checks = append(checks, c)
	}
	return checks
}

// checkNoWrongAnswers applies wherever no expectation speaks of wrong answers.
func (j *judge) checkNoWrongAnswers() (c Check, applies bool) {
	none := record.Bound{Metric: record.Wrong, Below: &record.Limit{Value: 1}}
	c = Check{Expectation: record.Expectation{Bound: none, Total: true}, Implied: true, Until: j.header.Duration}
	var offered, wrong int64
	applies = j.run.Length() == 0
	for cell := range j.cells(0, j.run.Length(), j.allStreams()) {
		if !cell.wrong {
			applies = true
			offered += cell.counts[record.Offered]
			wrong += cell.counts[record.Wrong]
		}
	}
	c.Value, c.Measured, c.Found = float64(wrong), offered > 0, format.Count(wrong)
	switch {
	case offered == 0:
		c.Status, c.Found = NoData, "no data: no requests in "+format.Span(c.From, c.Until)
	case wrong > 0:
		c.Status, c.Until = Missed, j.run.Length()
		c.Found += " in " + format.Span(c.From, c.Until)
	default:
		c.Status = Met
		j.requireWhole(&c, j.header.Duration)
	}
	return c, applies
}

// A serviceLevel is how many of some requests were served, and how many had to be.
type serviceLevel struct {
	asked, served int64
	due           float64 // how many had to be served
	// partial says that some requests were left out, since the user's expectations cover them.
	partial bool
	// fromUsersFloor says that due comes from a floor that the user set.
	fromUsersFloor bool
}

// isStray reports whether the requests that were not served are too few to mean anything.
func (l serviceLevel) isStray() bool { return l.asked-l.served <= strayFailures }

func (l serviceLevel) availability() float64 { return float64(l.served) / float64(l.asked) }

// shortBy is how many more requests had to be served. Exactly the floor is enough,
// so the last factor absorbs rounding error.
func (l serviceLevel) shortBy() float64 { return math.Ceil(l.due*(1-1e-12)) - float64(l.served) }

// levels sums a window against the implied floor, and against the loosened form of the user's own.
func (j *judge) levels(w *record.Window, streams []int) (implied, loosened serviceLevel) {
	for c := range j.cells(w.From, w.Until(), streams) {
		if c.floor > 0 {
			loosened.asked += c.ended()
			loosened.served += c.served()
			loosened.due += float64(c.ended()) * streamFloor(c.floor)
		}
		if !c.replacesImplied {
			implied.asked += c.ended() - c.countExcused(c.counts)
			implied.served += c.served()
		}
	}
	implied.due = impliedFloor * float64(implied.asked)
	implied.partial = implied.asked != w.Ended()
	loosened.partial, loosened.fromUsersFloor = loosened.asked != w.Ended(), true
	return implied, loosened
}

// A floorResult is one part of the floor in one window. Its status is empty if it had no requests.
type floorResult struct {
	serviceLevel
	status Status
	window *record.Window
	stream string // if it is about one stream among several
}

// judgeLevel holds a level to its floor. A miss by no more than the generator lost is NoData.
func (j *judge) judgeLevel(level serviceLevel, w *record.Window, stream string) floorResult {
	f := floorResult{serviceLevel: level, window: w, stream: stream}
	switch short := level.shortBy(); {
	case level.asked == 0:
	case short <= 0:
		f.status = Met
	case short <= float64(lostByGenerator(j.header, w)):
		f.status = NoData
	default:
		f.status = Missed
	}
	return f
}

// worse picks the worse status and, within one status, the lower availability.
func (f floorResult) worse(other floorResult) floorResult {
	if other.status.worseThan(f.status) || other.status == f.status && other.availability() < f.availability() {
		return other
	}
	return f
}

// floorOfAllStreams holds a scope's streams to the floor as one, and gives its worst window.
func (j *judge) floorOfAllStreams(s scope) (worst floorResult) {
	forgiven := false
	for w := range Windows(j.run.Between(s.from, s.until), s.each, s.streams...) {
		level, _ := j.levels(w, s.streams)
		if s.each > 0 && level.shortBy() > 0 && level.isStray() && level.served > 0 {
			forgiven = true
			continue
		}
		worst = worst.worse(j.judgeLevel(level, w, ""))
	}
	if !forgiven {
		return worst
	}
	// Failures that come in every window are not strays, so their sum must meet the floor.
	whole := j.window(s)
	level, _ := j.levels(whole, s.streams)
	sum := j.judgeLevel(level, whole, "")
	if worst.status == Met {
		return sum // the windows that met it leave out those that were forgiven
	}
	return worst.worse(sum)
}

// floorOfStream gives the worst window in which one stream of a scope falls short by itself, if any.
func (j *judge) floorOfStream(s scope, stream int) (worst floorResult) {
	name := j.header.Streams[stream]
	if len(j.header.Streams) == 1 {
		name = ""
	}
	intervals := j.run.Between(s.from, s.until)
	whole := record.NewWindow(intervals, stream)
	addIfShort := func(w *record.Window, level serviceLevel) {
		// However few its requests, a stream that was served nothing in the whole scope is down.
		neverServed := w == whole && level.served == 0
		if level.shortBy() > 0 && (!level.isStray() || neverServed) {
			worst = worst.worse(j.judgeLevel(level, w, name))
		}
	}
	implied, loosened := j.levels(whole, []int{stream})
	addIfShort(whole, loosened)
	if len(s.streams) == 1 {
		return worst // floorOfAllStreams has held it to the implied floor
	}
	addIfShort(whole, implied)
	if s.each > 0 {
		for w := range Windows(intervals, s.each, stream) {
			implied, _ := j.levels(w, []int{stream})
			addIfShort(w, implied)
		}
	}
	return worst
}

// checkFloor makes a check of the worst part of a scope's floor. It reports false if the
// user's expectations cover all of the scope's requests.
func (j *judge) checkFloor(s scope) (c Check, applies bool) {
	f := j.floorOfAllStreams(s)
	for _, stream := range s.streams {
		f = f.worse(j.floorOfStream(s, stream))
	}
	if f.status == "" {
		return Check{}, false
	}
	c = Check{Implied: true, impliedBy: s.expectation.Metric, Status: f.status, Unit: record.Share, Measured: true}
	floor := &record.Limit{Value: math.Round(1e6*f.due/float64(f.asked)) / 1e6, Unit: record.Share}
	c.Expectation = record.Expectation{
		Bound:  record.Bound{Metric: record.Availability, Above: floor, Traffic: s.expectation.Traffic},
		During: s.expectation.During,
	}
	if f.window.Length == s.each {
		c.Expectation.Each = s.each
	}
	c.fromUsersFloor = f.fromUsersFloor
	if f.stream != "" {
		c.Expectation.Traffic = []string{f.stream}
	}
	c.Value, c.From, c.Until = f.availability(), f.window.From, f.window.Until()
	c.Found = evaluation{unit: record.Share, limit: floor.Value}.number(c.Value, false)
	where := format.Span(c.From, c.Until)
	if f.partial {
		where += ", leaving out what other expectations cover"
	}
	switch c.Status {
	case Missed:
		c.Found += " in " + where
		c.addCause(f.window)
	case NoData:
		c.generatorBlame = lostByGeneratorText(j.header, f.window)
		c.Found = fmt.Sprintf("no data: %s in %s, but %s", c.Found, where, c.generatorBlame)
	default:
		if c.Expectation.Each > 0 {
			c.Found += " at worst, in " + where
		}
		j.requireWhole(&c, s.until)
	}
	return c, true
}
