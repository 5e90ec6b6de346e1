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

// leastUnwatched is loose, since the user has not said that these requests matter.
const leastUnwatched = 0.5

// findUnwatchedOutage gives a missed check if the service was down where no
// expectation looks and no fault accounts for it. A variant that asks for harm is
// spared, since a collapse does not keep to its phase.
func (j *judge) findUnwatchedOutage() (Check, bool) {
	if len(j.variant.Expect) == 0 || slices.ContainsFunc(j.variant.Expect, AsksForHarm) {
		return Check{}, false
	}
	excused := j.intervalsUnderFaults()
	for _, s := range j.unwatchedScopes() {
		level, from, until := j.unwatchedLevel(s, excused)
		w := record.NewWindow(j.run.Between(from, until), s.streams...)
		if level.isStray() || level.shortBy() <= float64(lostByGenerator(j.h, w)) {
			continue
		}
		c := Check{Expectation: s.of, Implied: true, Status: Missed, From: from, Until: until}
		c.Expectation.Metric = record.Availability
		c.Expectation.Above = &record.Limit{Value: leastUnwatched, Unit: record.Share}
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

// unwatchedScopes lists where to look: each phase, the whole run and its last seconds.
// It takes each stream whose keys should exist, since a service may well turn a scraper
// away. If none is marked so, as on the reference service, it takes all together.
func (j *judge) unwatchedScopes() (scopes []scope) {
	const finalStretch = 2 * time.Second
	spans := slices.Concat(j.h.Phases, []record.Phase{
		{Until: j.h.Duration},
		{From: j.h.Duration - finalStretch, Until: j.h.Duration},
	})
	for _, span := range spans {
		s := scope{from: span.From, until: span.Until, streams: j.allStreams()}
		s.of.During = span.Name
		if len(j.variant.MustExist) == 0 || len(j.h.Streams) == 1 {
			scopes = append(scopes, s)
			continue
		}
		for _, name := range j.variant.MustExist {
			s.of.Traffic = []string{name}
			s.streams, _ = j.h.StreamIndexes(s.of.Traffic)
			scopes = append(scopes, s)
		}
	}
	return scopes
}

// intervalsUnderFaults marks the intervals from each fault's start until the service
// recovered from it. If it plainly did not, only the fault's own time is marked.
func (j *judge) intervalsUnderFaults() []bool {
	marked := make([]bool, len(j.run.Intervals))
	for _, impact := range j.impactsOn(nil) {
		until := j.h.Duration
		switch impact.Service.State {
		case Recovered, NotRecovered:
			until = impact.Fault.Until + impact.Service.Most
		default: // the run ended too soon to tell
		}
		first, end := j.run.Places(impact.Fault.At-j.h.Interval, until)
		for i := first; i < end; i++ {
			marked[i] = true
		}
	}
	return marked
}

// unwatchedLevel sums the requests of a scope that no expectation judges, leaving out
// the excused intervals. It gives the time that they span.
func (j *judge) unwatchedLevel(s scope, excused []bool) (level serviceLevel, from, until time.Duration) {
	first, end := j.run.Places(s.from, s.until)
	for i := first; i < end; i++ {
		if excused[i] {
			continue
		}
		w := record.NewWindow(j.run.Intervals[i : i+1])
		j.eachCell(w, s.streams, func(counts map[record.Metric]int64, a allowance) {
			if a.watched {
				return
			}
			if level.asked == 0 {
				from = w.From
			}
			until = w.From + w.Length
			level.asked += counts[record.Offered] - counts[record.Unfinished]
			level.served += counts[record.OK] + counts[record.NotFound]
		})
	}
	level.due = leastUnwatched * float64(level.asked)
	return level, from, until
}
