package study

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
)

// maxProbes ends a search that chance keeps from settling, repeats aside.
const maxProbes = 60

// A prober makes one run at a value. Its repeats count from 0.
type prober func(value float64, repeat int) (finding.Probe, error)

// A search finds the edge between the values that pass and those that fail. It
// knows nothing of runs but their outcomes.
type search struct {
	Range
	// least says that lower values are harder to pass, as with a resource.
	least     bool
	precision float64
	repeats   int
	// toMachine makes a value that overloads the generator, or fills its cap on
	// connections, a bound to search under, as with load. Otherwise it ends the search.
	toMachine bool
	probe     prober

	probes []finding.Probe
	levels []*level
}

// A level is what the runs at one value came to.
type level struct {
	finding.Point
	overloaded bool // the generator or its cap gave way, twice running
}

// blocks reports whether the search must stay on the easy side of a level. One
// miss that every repeat contradicts does not: it may have been a hiccup.
func (s *search) blocks(l *level) bool {
	return l.overloaded || s.settled(l) || l.Missed > 0 && l.Met < s.repeats
}

func (s *search) settled(l *level) bool { return l.Missed >= finding.Confirming }

// try probes a value, and reports whether it passed.
func (s *search) try(value float64) (bool, error) {
	l := &level{}
	i := slices.IndexFunc(s.levels, func(l *level) bool { return l.Value == value })
	if i >= 0 {
		l = s.levels[i]
	}
	var last finding.Probe
	outcome, err := twice(func() (_ finding.Outcome, err error) {
		if last, err = s.probe(value, l.Met+l.Missed); err == nil {
			s.probes = append(s.probes, last)
		}
		return last.Outcome, err
	})
	switch {
	case err != nil:
		return false, err
	case outcome == finding.Met:
		l.Met++
	case outcome == finding.Missed:
		l.Missed++
	case (outcome == finding.Overloaded || outcome == finding.Capped) && s.toMachine:
		l.overloaded = true
	default:
		return false, fmt.Errorf("two runs at %s proved nothing: %s", last.Text, strings.Join(last.Reasons, "; "))
	}
	if l.Level = last.Level; i < 0 {
		s.levels = append(s.levels, l)
	}
	return outcome == finding.Met, nil
}

// passes is try that takes a miss for the answer only once it is confirmed.
func (s *search) passes(value float64) (bool, error) {
	for range finding.Confirming {
		passed, err := s.try(value)
		if passed || err != nil {
			return passed, err
		}
	}
	return false, nil
}

// edge sorts the levels from easy to hard. It gives the place of the first that
// blocks, or their number, and that of the last before it with no miss, or -1.
func (s *search) edge() (good, wall int) {
	slices.SortFunc(s.levels, func(a, b *level) int { return cmp.Compare(a.Value, b.Value) })
	if s.least {
		slices.Reverse(s.levels)
	}
	if wall = slices.IndexFunc(s.levels, s.blocks); wall < 0 {
		wall = len(s.levels)
	}
	for good = wall - 1; good >= 0 && s.levels[good].Missed > 0; {
		good--
	}
	return good, wall
}

// beyond doubles or halves a value, unless it is at that end of the span.
func (s *search) beyond(value float64, harder bool) (float64, bool) {
	next := s.snap(value / 2)
	if harder != s.least {
		next = s.snap(value * 2)
	}
	return next, next != value
}

// next is the value to probe now, or false when the answer stands.
func (s *search) next() (float64, bool) {
	good, wall := s.edge()
	var value float64
	var more bool
	switch wall {
	case len(s.levels):
		value, more = s.beyond(s.levels[wall-1].Value, true)
	case 0:
		value, more = s.beyond(s.levels[0].Value, false)
	default:
		value, more = s.between(s.levels[wall-1].Value, s.levels[wall].Value, s.precision)
	}
	switch {
	case more:
		return value, true
	case wall < len(s.levels) && !s.levels[wall].overloaded && !s.settled(s.levels[wall]):
		return s.levels[wall].Value, true
	case good < 0:
		return s.beyond(s.levels[0].Value, false)
	case good+1 < len(s.levels):
		if value, more = s.between(s.levels[good].Value, s.levels[good+1].Value, s.precision); more {
			return value, true
		}
	}
	return s.levels[good].Value, s.levels[good].Met < s.repeats
}

// from searches outwards from a value.
func (s *search) from(start float64) error {
	if _, err := s.try(s.snap(start)); err != nil {
		return err
	}
	return s.settle()
}

// fromEnds searches between the ends of the span. Unless told, it learns from
// them which way is harder. If both fail, the middle may still pass.
func (s *search) fromEnds(told bool) error {
	high, err := s.passes(s.High)
	if err != nil {
		return err
	}
	low, err := s.passes(s.Low)
	if err != nil {
		return err
	}
	if !told {
		s.least = high || !low
	}
	if middle, ok := s.between(s.Low, s.High, s.precision); ok && !high && !low {
		if _, err := s.passes(middle); err != nil {
			return err
		}
	}
	if _, wall := s.edge(); wall == 0 && slices.ContainsFunc(s.levels, func(l *level) bool { return l.Met > 0 }) {
		// The easy end failed too, so the edge that was asked for lies past what passed.
		for s.levels[0].Met == 0 {
			s.levels = s.levels[1:]
		}
		if s.least {
			s.High = s.levels[0].Value
		} else {
			s.Low = s.levels[0].Value
		}
	}
	return s.settle()
}

func (s *search) settle() error {
	for value, more := s.next(); more; value, more = s.next() {
		if len(s.probes) >= maxProbes+3*s.repeats {
			return fmt.Errorf("the answer had not settled after %d runs; lengthen the run, or widen --precision", len(s.probes))
		}
		if _, err := s.try(value); err != nil {
			return err
		}
	}
	return nil
}

// result says what is known, whether or not the search ended.
func (s *search) result(ended bool) finding.Search {
	r := finding.Search{Probes: s.probes}
	good, wall := s.edge()
	if good >= 0 {
		r.Passes, r.Confirmed = &s.levels[good].Point, ended
	}
	// A level between the two missed only once, and is neither the answer nor the limit.
	if wall == len(s.levels) {
		if ended {
			r.Limit = finding.Range
		}
		return r
	}
	r.Fails = &s.levels[wall].Point
	r.Limit, r.Cause, r.Broke = s.limitAt(s.levels[wall])
	return r
}

// limitAt says what holds the search back at a level, and what broke there. It
// names the service only when enough runs were missed through the service itself.
func (s *search) limitAt(l *level) (limit finding.Limit, cause string, broke []string) {
	var byService, byOther, unproved []finding.Probe
	for _, p := range s.probes {
		switch {
		case p.Value != l.Value:
		case p.Outcome == finding.Missed && p.Limit == finding.Service:
			byService = append(byService, p)
		case p.Outcome == finding.Missed:
			byOther = append(byOther, p)
		case p.Outcome == finding.Overloaded, p.Outcome == finding.Capped:
			unproved = append(unproved, p)
		}
	}
	switch {
	case len(byService) >= finding.Confirming:
		return finding.Service, byService[0].Cause, byService[0].Reasons
	case s.settled(l):
		return byOther[0].Limit, byOther[0].Cause, byOther[0].Reasons
	case l.overloaded:
		last := unproved[len(unproved)-1]
		limit = finding.Machine
		if last.Outcome == finding.Capped {
			limit = finding.Cap
		}
		reasons := strings.Join(last.Reasons, "; ")
		return limit, fmt.Sprintf("At %s %s. That says nothing about the service.", last.Text, reasons), nil
	}
	return "", fmt.Sprintf("One run at %s failed, and the study ended before another could confirm it.", l.Text), nil
}

// disorder lists the runs that went against the answer: misses on its easy
// side, and passes beyond the value that fails.
func (s *search) disorder(r finding.Search) (notes []string) {
	harder := func(a, b float64) bool { return a != b && a > b != s.least }
	for _, p := range s.probes {
		var note string
		switch {
		case p.Outcome == finding.Missed && r.Passes != nil && harder(r.Passes.Value, p.Value):
			note = fmt.Sprintf("Not monotonic: a run at %s failed, though %s passes (%s).", p.Text, r.Passes.Text, strings.Join(p.Reasons, "; "))
		case p.Outcome == finding.Missed && (r.Fails == nil || harder(r.Fails.Value, p.Value)):
			note = fmt.Sprintf("One run at %s failed and the others there passed, so it is neither the answer nor the limit (%s).",
				p.Text, strings.Join(p.Reasons, "; "))
		case p.Outcome == finding.Met && r.Fails != nil && harder(p.Value, r.Fails.Value):
			note = fmt.Sprintf("Not monotonic: a run at %s passed, though %s does not. The answer is the cautious one.", p.Text, r.Fails.Text)
		}
		if note != "" && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}
