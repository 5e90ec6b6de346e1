package compare

import (
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/cachedrill/cachedrill/record"
)

// How a row is judged.
//
// Its figures are the means of the runs, so every run counts in full. Two
// questions are then asked, because a cache fails in two ways:
//
//   - Is the new side worse throughout? A paired t-test answers that (ttest.go). A regression
//     needs the lower bound of the difference to be over 0, and its mean over the tolerance.
//     "ok" needs the upper bound to be within twice the tolerance: a non-inferiority test.
//   - Is it far worse in some runs? A t-test cannot say so, since such runs widen
//     its interval as much as they move its mean. So each run is also held
//     against the base on its own. One bad run rules out a pass, and several
//     are a regression.
//
// A latency near 1 ms is often too noisy for the t-test to rule out twice the
// tolerance. Such a row is "noisy", and does not block a pass, as long as no run
// is worse than its base by more than the noise of its measurement. That noise is
// absolute and small, and it excuses single runs only: chance strikes both sides,
// so several runs that are far worse than any of the base's never pass.

const (
	// risk is the chance of a false alarm by the t-tests of all rows together,
	// and also of any one row being "ok" with a change of twice its tolerance.
	risk = 0.05
	// minPairs is the fewest pairs that are tested. With two, the bounds are too wide to say anything.
	minPairs = 3
	// A run is evidence of a regression at farWorse times the base, and farWorse times the noise beyond it.
	farWorse = 3
)

// A sample is one figure's measurements in the paired runs of one match.
type sample struct {
	metricSpec
	variant    string
	base, next []measurement
	// incomplete says that some run lacks all or part of a figure that another has.
	incomplete bool
}

// sample measures a figure in each of the match's pairs.
func (m *match) sample(spec metricSpec, stall time.Duration) sample {
	s := sample{metricSpec: spec, variant: m.name()}
	var someKnown, someUnknown bool
	for _, p := range m.pairs {
		base, next := spec.measure(p.base, stall), spec.measure(p.next, stall)
		// A fault that only one side has is a declared change, not lost data.
		if base.coverage == inapplicable || next.coverage == inapplicable {
			continue
		}
		someKnown = someKnown || base.coverage != unmeasured || next.coverage != unmeasured
		if base.coverage != measured || next.coverage != measured {
			someUnknown = true
			continue
		}
		s.base, s.next = append(s.base, base), append(s.next, next)
	}
	s.incomplete = someKnown && someUnknown
	return s
}

func values(measurements []measurement) []float64 {
	result := make([]float64, len(measurements))
	for i, r := range measurements {
		result[i] = r.value
	}
	return result
}

func (s sample) costs(measurements []measurement) []float64 {
	result := values(measurements)
	for i, value := range result {
		result[i] = s.cost(value)
	}
	return result
}

// allowance is how much may be added to a base of this cost. Half an event is
// always allowed, so that a stream of few requests is not judged on a single one.
func (s sample) allowance(cost float64) float64 {
	return max(s.tolerance*s.scale(cost), s.floor, s.base[0].event/2)
}

// noise is how much of pair i's difference may be chance.
func (s sample) noise(i int) float64 {
	// The base says how much a count varies. A worse run must not widen its own limit.
	noise := s.base[i].noise
	if s.next[i].stallProne && noise > 0 {
		// The generator saw the machine stall for this long, and its lag is part of the latency.
		noise += s.next[i].lag
	}
	return noise
}

// judge makes the figure's row. Alpha is this row's share of the risk.
func (s sample) judge(alpha float64) Row {
	row := s.describe()
	if row.Status == NoData || row.Pairs < minPairs {
		return row
	}
	base, next := s.costs(s.base), s.costs(s.next)
	// Any one row can raise an alarm, so the low end is corrected for their
	// number. A pass needs every row, so the high end needs no correction: it is
	// an intersection-union test.
	low, high := lowerBound(base, next, 0, alpha), upperBound(base, next, risk)
	baseMean := stat.Mean(base, nil)
	if baseMean > 0 {
		row.Low, row.High = new(low/baseMean), new(high/baseMean)
	}
	// A timeout is slower than any answer, however near the limit that answer came.
	moreTimeouts := row.NewTimeouts - row.BaseTimeouts
	row.BadRuns = max(s.badRuns(base, next), s.recurringBadRuns(base, next, s.beyondChance), moreTimeouts)

	diffs := pairDifferences(base, next)
	meanDiff := stat.Mean(diffs, nil)
	// One slow base run must not widen what the new side is allowed.
	allowed := min(row.Allowed, s.allowance(median(base)))
	var pairsOver int
	for _, diff := range diffs {
		if diff > allowed {
			pairsOver++
		}
	}
	switch {
	case low > 0 && meanDiff > row.Allowed && pairsOver > 1:
		row.Status = Worse
	case meanDiff > row.Allowed && s.worseWithStallsCapped(alpha):
		row.Status = Worse
	case s.recurringBadRuns(base, next, s.beyondNoise) > 0, outnumbers(row.NewTimeouts, row.BaseTimeouts, row.Pairs):
		row.Status = Worse
	case s.metric == record.Wrong && slices.Max(base) == 0 && slices.Max(next) > 0:
		row.Status = Worse // no noise makes a wrong answer
	case s.metric == record.Availability && *row.Base == 0 && *row.New == 0:
		row.Status = Dead // brokenStreams gives the reason
	case row.BadRuns > 0:
		row.Status = Unclear
	case row.BaseTimeouts == row.Pairs && row.NewTimeouts == row.Pairs:
		row.Status, row.Change, row.Low, row.High = TimedOut, nil, nil, nil
	case lowerBound(next, base, 0, alpha) > 0 && -meanDiff > s.allowance(stat.Mean(next, nil)):
		row.Status = Better
	case meanDiff <= allowed && median(diffs) <= allowed && high <= 2*allowed:
		row.Status = Within
	case s.withinNoise(diffs, allowed):
		row.Status = Noisy
	}
	return row
}

// describe fills in what a row shows however few runs there are.
func (s sample) describe() Row {
	row := Row{
		Variant: s.variant, Stream: s.stream, Metric: s.metric, Scope: s.scope,
		Status: NoData, Pairs: len(s.base), Tolerance: s.tolerance,
	}
	if s.metric == httpStatus {
		row.Metric += record.Metric(" " + s.status)
		row.ofStatus = true
	}
	if s.incomplete {
		return row
	}
	row.Status = Unclear
	row.BaseRuns, row.NewRuns = values(s.base), values(s.next)
	row.Base, row.New = new(stat.Mean(row.BaseRuns, nil)), new(stat.Mean(row.NewRuns, nil))
	base, next := s.cost(*row.Base), s.cost(*row.New)
	row.Allowed = s.allowance(base)
	if base > 0 {
		row.Change = new(next/base - 1)
	} else if next == 0 {
		row.Change = new(0.0)
	}
	row.BaseTimeouts, row.NewTimeouts = countTimedOut(s.base), countTimedOut(s.next)
	return row
}

func countTimedOut(measurements []measurement) (count int) {
	for _, r := range measurements {
		if r.timedOut {
			count++
		}
	}
	return count
}

// badRuns counts the new runs that rule out a pass: those at over twice their
// base, and beyond both twice the allowance and the noise.
func (s sample) badRuns(base, next []float64) (count int) {
	usual := median(base)
	for i, cost := range next {
		// A hard seed is hard for both sides, and a lucky base run makes no new run bad.
		reference := max(base[i], usual)
		if cost-reference > max(s.scale(reference), 2*s.allowance(reference), s.noise(i)) {
			count++
		}
	}
	return count
}

// recurringBadRuns counts the new runs that are far worse than the base, if there are
// too many to be one mishap, and otherwise gives 0. They are held against the worst
// base run, and then against the next worst, so that one stall in the base hides
// nothing. A run counts only if confirms says so.
func (s sample) recurringBadRuns(base, next []float64, confirms func(i int, reference, limit float64) bool) int {
	worstFirst := slices.Sorted(slices.Values(base))
	slices.Reverse(worstFirst)
	for worseInBase, reference := range worstFirst {
		limit := reference + max((farWorse-1)*s.scale(reference), 2*s.allowance(reference))
		var count int
		for i, cost := range next {
			if cost > limit && confirms(i, reference, limit) {
				count++
			}
		}
		if outnumbers(count, worseInBase, len(next)) {
			return count
		}
	}
	return 0
}

// beyondNoise reports whether new run i is far worse even if the machine is given the benefit of the doubt.
func (s sample) beyondNoise(i int, reference, limit float64) bool {
	// If the generator was as late as the answers were, the machine may be to blame.
	cost := s.cost(s.next[i].value) - 2*s.next[i].lag
	return cost > limit && cost-reference > farWorse*s.base[i].noise
}

// beyondChance excuses no latency, since a build that takes the machine's processors also makes the
// generator late. A count of a few events may still be several times another by chance.
func (s sample) beyondChance(i int, reference, _ float64) bool {
	isLatency := s.base[i].event == 0
	return isLatency || s.cost(s.next[i].value)-reference > s.base[i].noise
}

// worseWithStallsCapped is the t-test once more, for a latency with runs in which the generator
// itself stalled. Such a run widens the interval until no change can be told from chance.
// This can only raise an alarm: a pass is always judged on every run in full.
func (s sample) worseWithStallsCapped(alpha float64) bool {
	base, baseCapped := capStalls(s.base)
	next, nextCapped := capStalls(s.next)
	capped := max(baseCapped, nextCapped)
	if capped == 0 || len(base)-capped < minPairs {
		return false
	}
	allowed := s.allowance(stat.Mean(base, nil))
	return lowerBound(base, next, capped, alpha) > 0 && median(pairDifferences(base, next)) > allowed
}

// capStalls lowers each run that the generator's lag accounts for to the worst of the other runs.
func capStalls(measurements []measurement) (latencies []float64, capped int) {
	latencies = values(measurements)
	unstalled := slices.DeleteFunc(slices.Clone(measurements), func(r measurement) bool { return 2*r.lag > r.value })
	if len(unstalled) == 0 {
		return latencies, len(measurements)
	}
	worst := slices.Max(values(unstalled))
	for i, latency := range latencies {
		if latency > worst {
			latencies[i] = worst
			capped++
		}
	}
	return latencies, capped
}

// outnumbers reports whether the new side's far worse runs are enough to be a
// regression: two and a fifth of the runs, and two more for each in the base.
func outnumbers(inNew, inBase, pairs int) bool { return inNew >= max(2, pairs/5)+2*inBase }

// withinNoise reports whether chance explains every pair that is over the allowance.
func (s sample) withinNoise(diffs []float64, allowed float64) bool {
	for i, diff := range diffs {
		if diff > max(allowed, s.noise(i)) {
			return false
		}
	}
	// Chance goes both ways, so it does not explain a side that is worse run after run.
	if slices.Min(diffs) > allowed {
		return false
	}
	// Stalls may strike most runs. Other noise is seldom near its limit in most of them.
	return s.next[0].stallProne || median(diffs) <= max(allowed, s.noise(0)/5)
}
