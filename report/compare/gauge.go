package compare

import (
	"math"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// HitRatio is the share of lookups that either cache layer answered. Redis's own
// would fall, and read as a regression, whenever a local cache got better.
const HitRatio record.Metric = "hit_ratio"

// A Scope is the part of each run that a figure describes.
type Scope string

// The scopes.
const (
	WholeRun Scope = "whole run"
	// Typical is the median over the run's windows, which a stall cannot move.
	Typical Scope = "typical window"
	// Faults is every fault and mark of the run, with its aftermath.
	Faults Scope = "during faults"
)

const (
	aftermath = 2 * time.Second
	// windowAnswers is the least that a window holds, so that its p99 is not just its maximum.
	windowAnswers = 300
)

// A gauge is one figure of a run, and how it is compared.
type gauge struct {
	metric    record.Metric
	scope     Scope
	tolerance float64
	// weight is its share of the risk of a false alarm. Noisy figures that
	// matter get the most, since steady ones are significant with little.
	weight float64
	// floor is the cost below which all costs are alike, so that zero has a logarithm.
	floor float64
	// stallsUnder is the highest cost that a stall of the machine can explain.
	stallsUnder float64
	// advisory figures are too noisy to be asked for proof of a pass.
	advisory bool
}

// declared is everything that is compared.
func declared(database record.Metric) []gauge {
	unbounded := math.Inf(1)
	return []gauge{
		{metric: database, scope: WholeRun, tolerance: 0.1, weight: 2, floor: 1},
		{metric: database, scope: Faults, tolerance: 0.25, weight: 1, floor: 5},
		{metric: "p50", scope: Typical, tolerance: 0.25, weight: 1, floor: 100e-6, stallsUnder: unbounded},
		{metric: "p99", scope: Typical, tolerance: 0.5, weight: 10, floor: 200e-6, stallsUnder: unbounded},
		{metric: "p99", scope: Faults, tolerance: 0.5, weight: 3, floor: 200e-6, stallsUnder: unbounded},
		{metric: "p99", scope: WholeRun, tolerance: 0.5, weight: 1, floor: 200e-6, stallsUnder: unbounded, advisory: true},
		{metric: record.Availability, scope: WholeRun, tolerance: 0.25, weight: 1, floor: 1e-4, stallsUnder: 0.01},
		{metric: HitRatio, scope: WholeRun, tolerance: 0.25, weight: 1, floor: 1e-3},
		{metric: record.Wrong, scope: WholeRun, tolerance: 0.25, weight: 1, floor: 0.5},
	}
}

// gauges falls back on the queries that ran when a run does not know its demand.
func gauges(m match) []gauge {
	for _, pair := range m.pairs {
		for _, r := range pair {
			w := record.NewWindow(r.Intervals)
			_, demand := w.Total(record.DBDemand)
			if _, queries := w.Total(record.DBQueries); queries && !demand {
				return declared(record.DBQueries)
			}
		}
	}
	return declared(record.DBDemand)
}

func (g gauge) isRatio() bool { return g.metric == record.Availability || g.metric == HitRatio }

// cost puts a value on a scale where more is worse and ratios make sense. For
// a ratio that is the odds against: 99% to 98% is a doubling, as is 50% to 33%.
func (g gauge) cost(value float64) float64 {
	if g.isRatio() {
		return min(max((1-value)/value, g.floor), 1/g.floor)
	}
	return max(value, g.floor)
}

func (g gauge) of(r run) (float64, bool) {
	intervals := r.Intervals
	switch g.scope {
	case Typical:
		return typical(intervals, g.metric)
	case Faults:
		intervals = r.troubled()
	}
	w := record.NewWindow(intervals)
	switch g.metric {
	case HitRatio:
		_, local := w.Total(record.LocalHits)
		_, redis := w.Value(record.RedisHitRatio)
		hits := w.Count(record.LocalHits, record.RedisHits)
		all := hits + w.Count(record.RedisMisses, record.RedisErrors)
		return float64(hits) / float64(all), (local || redis) && all > 0
	case record.Wrong:
		n, ok := w.Total(g.metric)
		return float64(n), ok
	}
	return w.Value(g.metric)
}

func typical(intervals []record.Interval, m record.Metric) (float64, bool) {
	var values []float64
	from, answers := 0, int64(0)
	for i, interval := range intervals {
		for _, s := range interval.Streams {
			answers += s.Latency.Count()
		}
		if answers >= windowAnswers {
			v, _ := record.NewWindow(intervals[from : i+1]).Value(m)
			values, from, answers = append(values, v), i+1, 0
		}
	}
	if len(values) == 0 {
		return record.NewWindow(intervals).Value(m)
	}
	return median(values), true
}

// median takes the upper of two middle values, which never flatters.
func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// troubled returns the intervals of the run's faults and marks.
func (r run) troubled() []record.Interval {
	var spans [][2]time.Duration
	for _, f := range r.Faults {
		spans = append(spans, [2]time.Duration{f.Planned, f.Planned + f.Until - f.At})
	}
	variant, _ := r.header.Variant(r.Variant)
	for _, mark := range variant.Marks {
		spans = append(spans, [2]time.Duration{mark.At, mark.At})
	}
	// A fault lifted a millisecond late must not bring in another interval.
	slack := min(r.header.Interval/3, aftermath/2)
	return slices.DeleteFunc(slices.Clone(r.Intervals), func(i record.Interval) bool {
		return !slices.ContainsFunc(spans, func(s [2]time.Duration) bool { return i.Until() > s[0] && i.From < s[1]+aftermath-slack })
	})
}
