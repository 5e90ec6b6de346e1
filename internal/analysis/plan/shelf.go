package plan

import (
	"math"
	"sort"
)

// forever, in seconds, outlasts every TTL.
const forever = 1e12

// An entry of a cache is held, due (expired or evicted) or gone (never loaded,
// or written since). forces move it between those. Times are in seconds.
type forces struct {
	life, spread      float64 // it is held for life, plus up to spread
	writes, evictions float64
	first, again      float64 // the rates at which it is loaded when gone, and when due
}

// A flow is what becomes of one entry: the chance that it is held or due, and
// how often it is loaded from each state, and expires.
type flow struct {
	held, due                 float64
	firsts, reloads, expiries float64
}

// settled is the long-run flow, from the mean length of one cycle between loads.
// With nothing but a TTL T and reads at rate r, held is rT / (1 + rT).
func (f forces) settled() flow {
	if f.first == 0 {
		return flow{}
	}
	held, survives := f.life+f.spread/2, 1.0
	if ends := f.writes + f.evictions; ends > 0 {
		held, survives = -math.Expm1(-ends*held)/ends, math.Exp(-ends*held)
	}
	due := (survives + f.evictions*held) / max(f.again+f.writes, 1/forever)
	firsts := f.writes * (held + due)
	cycle := held + due + firsts/f.first
	return flow{held / cycle, due / cycle, firsts / cycle, f.again * due / cycle, survives / cycle}
}

// A step is the last stretch between some instants. With none, it is the long run.
type step struct {
	edges  []float64
	length float64
}

// within reports whether the step ends in the first so many seconds of a run.
func (s step) within(t float64) bool { return s.edges != nil && s.edges[len(s.edges)-1] <= t }

// before reads a running total, kept at each edge so far, at an earlier time.
func (s step) before(totals []float64, t float64) float64 {
	i := sort.SearchFloat64s(s.edges, t)
	if i == 0 || i >= len(totals) {
		return totals[min(i, len(totals)-1)]
	}
	return totals[i] - (totals[i]-totals[i-1])*(s.edges[i]-t)/(s.edges[i]-s.edges[i-1])
}

// A shelf follows an entry through a run.
type shelf struct {
	flow
	// warmUntil is when the TTL of an entry that is held at the start runs out; else it is 0.
	warmUntil float64
	// loads and hazard, that of writes and evictions, are running totals at each edge.
	loads, hazard []float64
}

func newShelf(steps int) shelf {
	return shelf{loads: make([]float64, 1, steps+1), hazard: make([]float64, 1, steps+1)}
}

// next is the flow in a step. It changes nothing, so forces can be tried out.
func (s *shelf) next(f forces, at step) flow {
	if at.edges == nil || f.life < at.length {
		return f.settled()
	}
	dt, expired := at.length, s.expiring(f, at)
	// An implicit Euler step, which is stable however hot the key.
	stays := 1 / (1 + dt*(f.again+f.writes))
	due, dueIfHeld := (s.due+expired)*stays, dt*f.evictions*stays
	held := (s.held - expired + dt*f.first + dt*(f.again-f.first)*due) /
		(1 + dt*(f.writes+f.evictions+f.first) - dt*(f.again-f.first)*dueIfHeld)
	due += dueIfHeld * held
	return flow{held, due, f.first * max(1-held-due, 0), f.again * due, expired / dt}
}

// expiring is the chance that the entry expires in a step.
func (s *shelf) expiring(f forces, at step) (chance float64) {
	until := at.edges[len(at.edges)-1]
	from, hazard := until-at.length, s.hazard[len(s.hazard)-1]
	if until-f.life > at.edges[0] {
		loaded := at.before(s.loads, until-f.life) - at.before(s.loads, from-f.life-f.spread)
		chance = loaded * at.length / (at.length + f.spread) * math.Exp(at.before(s.hazard, from-f.life-f.spread/2)-hazard)
	}
	if s.warmUntil > 0 && until > s.warmUntil {
		passed := func(t float64) float64 { return min(max((t-s.warmUntil)/max(f.spread, 1e-6), 0), 1) }
		chance += (passed(until) - passed(from)) * math.Exp(-hazard)
	}
	return min(chance, s.held)
}

// take moves on by a step.
func (s *shelf) take(f forces, at step) flow {
	s.flow = s.next(f, at)
	if at.edges != nil {
		s.loads = extended(s.loads, (s.firsts+s.reloads)*at.length)
		s.hazard = extended(s.hazard, (f.writes+f.evictions)*at.length)
	}
	return s.flow
}

func extended(totals []float64, more float64) []float64 {
	return append(totals, totals[len(totals)-1]+more)
}

// largest finds the greatest x in [low, high] that fits, to a part in 10,000.
func largest(low, high float64, fits func(x float64) bool) float64 {
	if fits(high) {
		return high
	}
	for high > low*1.0001 {
		if middle := math.Sqrt(low * high); fits(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}
