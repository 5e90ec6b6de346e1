package verdict

import (
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// Expectations often name one phase or stream, and the implied floor goes no further
// than they do. A service that dies in another phase, or has lost another route, must
// still not pass. So wherever nothing is expected, most requests must be served.

// uncheckedFloor is loose, since the user has not said that these requests matter.
const uncheckedFloor = 0.5

// findUncheckedOutage gives a missed check if the service was down where no
// expectation looks and no fault accounts for it. A variant that asks for harm is
// spared, since a collapse does not keep to its phase.
func (j *judge) findUncheckedOutage() (Check, bool) {
	if len(j.variant.Expect) == 0 || slices.ContainsFunc(j.variant.Expect, AsksForHarm) {
		return Check{}, false
	}
	excused := j.intervalsUnderFaults()
	for _, s := range j.uncheckedScopes() {
		level, from, until := j.uncheckedLevel(s, excused)
		w := record.NewWindow(j.run.Between(from, until), s.streams...)
		if level.isStray() || level.shortBy() <= float64(lostByGenerator(j.header, w)) {
			continue
		}
		c := Check{Expectation: s.expectation, Implied: true, Status: Missed, From: from, Until: until}
		c.Expectation.Metric = record.Availability
		c.Expectation.Above = &record.Limit{Value: uncheckedFloor, Unit: record.Share}
		c.Value, c.Unit, c.Measured = level.availability(), record.Share, true
		c.Found = format.Percent(c.Value) + " in " + format.Span(from, until)
		if level.asked < w.Ended() {
			c.Found += ", leaving out what faults and expectations cover"
		}
		c.addCause(w)
		return c, true
	}
	return Check{}, false
}

// uncheckedScopes lists where to look: each phase, the whole run and its last seconds.
// It takes each stream whose keys should exist, since a service may well turn a scraper
// away. If none is marked so, it takes all together.
func (j *judge) uncheckedScopes() (scopes []scope) {
	const tail = 2 * time.Second
	spans := slices.Concat(j.header.Phases, []record.Phase{
		{Until: j.header.Duration},
		{From: j.header.Duration - tail, Until: j.header.Duration},
	})
	for _, span := range spans {
		s := scope{from: span.From, until: span.Until, streams: j.allStreams()}
		s.expectation.During = span.Name
		if len(j.variant.MustExist) == 0 || len(j.header.Streams) == 1 {
			scopes = append(scopes, s)
			continue
		}
		for _, name := range j.variant.MustExist {
			s.expectation.Traffic = []string{name}
			s.streams, _ = j.header.StreamIndexes(s.expectation.Traffic)
			scopes = append(scopes, s)
		}
	}
	return scopes
}

// intervalsUnderFaults marks the intervals from each fault's start until the service
// recovered from it. If it plainly did not, only the fault's own time is marked.
// If the run ended too soon to tell, all the rest of it is.
func (j *judge) intervalsUnderFaults() []bool {
	marked := make([]bool, len(j.run.Intervals))
	for _, impact := range j.impactsOn(nil) {
		until := j.header.Duration
		if state := impact.Service.State; state == Recovered || state == NotRecovered {
			until = impact.Fault.Until + impact.Service.Most
		}
		first, end := j.run.Places(impact.Fault.At-j.header.Interval, until)
		for i := first; i < end; i++ {
			marked[i] = true
		}
	}
	return marked
}

// uncheckedLevel sums the requests of a scope that no expectation judges, leaving out
// the excused intervals. It gives the time that they span.
func (j *judge) uncheckedLevel(s scope, excused []bool) (level serviceLevel, from, until time.Duration) {
	for c := range j.cells(s.from, s.until, s.streams) {
		if c.checked || excused[c.interval] {
			continue
		}
		in := &j.run.Intervals[c.interval]
		if level.asked == 0 {
			from = in.From
		}
		until = in.Until()
		level.asked += c.ended()
		level.served += c.served()
	}
	level.due = uncheckedFloor * float64(level.asked)
	return level, from, until
}
