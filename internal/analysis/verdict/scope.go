package verdict

import (
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A scope is the time and the streams that an expectation speaks of.
type scope struct {
	from, until time.Duration
	streams     []int // never empty
	each        time.Duration
	expectation record.Expectation
}

// distinct drops each scope that holds the same windows as an earlier one.
func distinct(scopes []scope) []scope {
	seen := map[string]bool{}
	return slices.DeleteFunc(scopes, func(s scope) bool {
		key := fmt.Sprint(s.from, s.until, s.each, s.streams)
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}

func (j *judge) allStreams() []int {
	streams := make([]int, len(j.header.Streams))
	for i := range streams {
		streams[i] = i
	}
	return streams
}

// scopesOf gives an expectation's scope. One about faults has a scope for each
// fault that it names, from the instant that start gives until the next fault begins.
func (j *judge) scopesOf(e record.Expectation, start func(Impact) time.Duration) []scope {
	span, isPhase := j.header.Phase(e.During)
	named, areStreams := j.header.StreamIndexes(e.Traffic)
	if !isPhase || !areStreams {
		return nil
	}
	s := scope{from: span.From, until: span.Until, streams: named, each: e.Each, expectation: e}
	if len(named) == 0 {
		s.streams = j.allStreams()
	}
	if e.Metric.Kind() != record.OfFault {
		return []scope{s}
	}
	var scopes []scope
	all := j.impactsOn(named)
	for i, impact := range all {
		if !isAbout(e, impact.Fault) {
			continue
		}
		s.from, s.until = start(impact), j.header.Duration
		for _, later := range all[i+1:] {
			if later.Fault.At > impact.Fault.At && later.Fault.Until >= s.from {
				// The next fault reaches back to the requests that are in flight.
				s.until = later.Fault.At - j.header.Interval
				break
			}
		}
		if s.from < s.until {
			scopes = append(scopes, s)
		}
	}
	return scopes
}

// userScopes gives the scopes of all the user's expectations. That of a fault begins with the fault.
func (j *judge) userScopes() (scopes []scope) {
	faultStart := func(impact Impact) time.Duration { return impact.Fault.At }
	for _, e := range j.variant.Expect {
		scopes = append(scopes, j.scopesOf(e, faultStart)...)
	}
	return scopes
}

func (j *judge) window(s scope) *record.Window {
	return record.NewWindow(j.run.Between(s.from, s.until), s.streams...)
}
