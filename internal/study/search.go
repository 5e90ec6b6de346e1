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

// A probeFunc makes one run at a value. Its repeats count from 0.
type probeFunc func(value float64, repeat int) (finding.Probe, error)

// A search finds the edge between the values that pass and those that fail. It
// knows nothing of runs but their outcomes, and those may be noisy.
//
// It keeps no bracket, only the outcomes at each value tried. Each step sorts those
// levels from easy to hard and works the bracket out afresh, so a repeat that
// contradicts an earlier run moves the search back or on without a special case.
// When it ends:
//
//   - The answer has passed s.repeats runs, and has never missed.
//   - The level that fails has missed finding.Confirming times, or overloaded the
//     generator twice in a row. No easier level has.
//   - Each is within precision of its neighbour toward the other. Only levels that
//     missed once and passed every repeat lie between them.
type search struct {
	Range
	// lowerIsHarder says that lower values are harder to pass, as with a resource.
	lowerIsHarder bool
	precision     float64
	repeats       int
	// boundedByGenerator makes a value that overloads the generator, or fills its cap on
	// connections, a bound to search under, as with load. Otherwise it ends the search.
	boundedByGenerator bool
	probe              probeFunc

	probes []finding.Probe
	levels []*level
}

// A level is what the runs at one value came to.
type level struct {
	finding.Point
	overloaded bool // the generator or its cap gave way, twice in a row
}

// blocks reports whether the search must stay on the easy side of a level. One
// miss that every repeat contradicts does not: it may have been a hiccup.
func (s *search) blocks(l *level) bool {
	return l.overloaded || l.confirmedMiss() || l.Missed > 0 && l.Met < s.repeats
}

func (l *level) confirmedMiss() bool { return l.Missed >= finding.Confirming }

// try probes a value, and reports whether it passed.
func (s *search) try(value float64) (bool, error) {
	l := &level{}
	i := slices.IndexFunc(s.levels, func(l *level) bool { return l.Value == value })
	if i >= 0 {
		l = s.levels[i]
	}
	var last finding.Probe
	outcome, err := retryIfInconclusive(func() (_ finding.Outcome, err error) {
		last, err = s.probe(value, l.Met+l.Missed)
		if err == nil {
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
	case (outcome == finding.Overloaded || outcome == finding.Capped) && s.boundedByGenerator:
		l.overloaded = true
	default:
		return false, fmt.Errorf("two runs at %s proved nothing: %s", last.Text, strings.Join(last.Reasons, "; "))
	}
	l.Level = last.Level
	if i < 0 {
		s.levels = append(s.levels, l)
	}
	return outcome == finding.Met, nil
}

// passes probes a value until it passes or its miss is confirmed.
func (s *search) passes(value float64) (bool, error) {
	for range finding.Confirming {
		passed, err := s.try(value)
		if passed || err != nil {
			return passed, err
		}
	}
	return false, nil
}

// bracket sorts the levels from easy to hard. blocked is the index of the first that
// blocks, or their number. passing is that of the last before it with no miss, or -1.
func (s *search) bracket() (passing, blocked int) {
	slices.SortFunc(s.levels, func(a, b *level) int { return cmp.Compare(a.Value, b.Value) })
	if s.lowerIsHarder {
		slices.Reverse(s.levels)
	}
	blocked = slices.IndexFunc(s.levels, s.blocks)
	if blocked < 0 {
		blocked = len(s.levels)
	}
	passing = blocked - 1
	for passing >= 0 && s.levels[passing].Missed > 0 {
		passing--
	}
	return passing, blocked
}

// beyond doubles or halves a value, unless it is at that end of the range.
func (s *search) beyond(value float64, harder bool) (float64, bool) {
	next := s.round(value / 2)
	if harder != s.lowerIsHarder {
		next = s.round(value * 2)
	}
	return next, next != value
}

// next is the value to probe now, or false when the answer stands. It first narrows
// the bracket, then confirms the failing end, and last confirms the passing end.
func (s *search) next() (float64, bool) {
	passing, blocked := s.bracket()
	if value, ok := s.inGapBefore(blocked); ok {
		return value, true
	}
	if blocked < len(s.levels) {
		if l := s.levels[blocked]; !l.overloaded && !l.confirmedMiss() {
			return l.Value, true
		}
	}
	// Levels that missed once may lie between the passing and the blocked one.
	value, ok := s.inGapBefore(passing + 1)
	if ok || passing < 0 {
		return value, ok
	}
	return s.levels[passing].Value, s.levels[passing].Met < s.repeats
}

// inGapBefore gives a value between the sorted levels i-1 and i, or past the first or
// the last of them. It gives false if that gap is narrow enough, or the range ends.
func (s *search) inGapBefore(i int) (float64, bool) {
	switch i {
	case len(s.levels):
		return s.beyond(s.levels[i-1].Value, true)
	case 0:
		return s.beyond(s.levels[0].Value, false)
	}
	return s.midpoint(s.levels[i-1].Value, s.levels[i].Value, s.precision)
}

// searchFrom searches outwards from a value.
func (s *search) searchFrom(start float64) error {
	if _, err := s.try(s.round(start)); err != nil {
		return err
	}
	return s.converge()
}

// searchFromEnds searches between the ends of the range. Unless the direction is given,
// it learns from them which way is harder. If both fail, the middle may still pass.
func (s *search) searchFromEnds(directionIsGiven bool) error {
	highPasses, err := s.passes(s.High)
	if err != nil {
		return err
	}
	lowPasses, err := s.passes(s.Low)
	if err != nil {
		return err
	}
	if !directionIsGiven {
		s.lowerIsHarder = highPasses || !lowPasses
	}
	if middle, ok := s.midpoint(s.Low, s.High, s.precision); ok && !highPasses && !lowPasses {
		if _, err := s.passes(middle); err != nil {
			return err
		}
	}
	_, blocked := s.bracket()
	firstMet := slices.IndexFunc(s.levels, func(l *level) bool { return l.Met > 0 })
	if blocked == 0 && firstMet >= 0 {
		// The easy end failed too, so the edge that was asked for lies past what passed.
		s.levels = s.levels[firstMet:]
		if s.lowerIsHarder {
			s.High = s.levels[0].Value
		} else {
			s.Low = s.levels[0].Value
		}
	}
	return s.converge()
}

func (s *search) converge() error {
	for value, more := s.next(); more; value, more = s.next() {
		if len(s.probes) >= maxProbes+3*s.repeats {
			return fmt.Errorf("the answer had not settled after %d runs; lengthen the run, or widen --precision",
				len(s.probes))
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
	passing, blocked := s.bracket()
	if passing >= 0 {
		r.Passes, r.Confirmed = &s.levels[passing].Point, ended
	}
	if blocked == len(s.levels) {
		if ended {
			r.Limit = finding.Range
		}
		return r
	}
	r.Fails = &s.levels[blocked].Point
	r.Limit, r.Cause, r.Broke = s.limitAt(s.levels[blocked])
	return r
}

// limitAt says what holds the search back at a level, and what broke there. It
// names the service only when enough runs were missed through the service itself.
func (s *search) limitAt(l *level) (limit finding.Limit, cause string, broke []string) {
	var byService, byOther, inconclusive []finding.Probe
	for _, p := range s.probes {
		switch {
		case p.Value != l.Value:
		case p.Outcome == finding.Missed && p.Limit == finding.Service:
			byService = append(byService, p)
		case p.Outcome == finding.Missed:
			byOther = append(byOther, p)
		case p.Outcome == finding.Overloaded, p.Outcome == finding.Capped:
			inconclusive = append(inconclusive, p)
		}
	}
	switch {
	case len(byService) >= finding.Confirming:
		return finding.Service, byService[0].Cause, byService[0].Reasons
	case l.confirmedMiss():
		return byOther[0].Limit, byOther[0].Cause, byOther[0].Reasons
	case l.overloaded:
		last := inconclusive[len(inconclusive)-1]
		limit = finding.Machine
		if last.Outcome == finding.Capped {
			limit = finding.Cap
		}
		reasons := strings.Join(last.Reasons, "; ")
		return limit, fmt.Sprintf("At %s %s. That says nothing about the service.", last.Text, reasons), nil
	}
	return "", fmt.Sprintf("One run at %s failed, and the study ended before another could confirm it.", l.Text), nil
}

// contradictions lists the runs that went against the answer: misses on its easy
// side, and passes beyond the value that fails.
func (s *search) contradictions(r finding.Search) (notes []string) {
	harder := func(a, b float64) bool { return a != b && (a > b) != s.lowerIsHarder }
	for _, p := range s.probes {
		note, reasons := "", strings.Join(p.Reasons, "; ")
		switch {
		case p.Outcome == finding.Missed && r.Passes != nil && harder(r.Passes.Value, p.Value):
			note = fmt.Sprintf("Not monotonic: a run at %s failed, though %s passes (%s).", p.Text, r.Passes.Text, reasons)
		case p.Outcome == finding.Missed && (r.Fails == nil || harder(r.Fails.Value, p.Value)):
			note = fmt.Sprintf("One run at %s failed and the others there passed, "+
				"so it is neither the answer nor the limit (%s).", p.Text, reasons)
		case p.Outcome == finding.Met && r.Fails != nil && harder(p.Value, r.Fails.Value):
			note = fmt.Sprintf("Not monotonic: a run at %s passed, though %s does not. The answer is the cautious one.",
				p.Text, r.Fails.Text)
		}
		if note != "" && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}
