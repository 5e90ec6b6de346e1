package study

import (
	"slices"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// leastAvailability is asked of a service whose scenario does not say.
const leastAvailability = "{metric: availability, above: 99%}"

// benefit reports whether more of a metric is better. For any other, a ceiling
// is a goal, and a floor only checks that the drill did what it should.
func benefit(m record.Metric) bool {
	return slices.Contains([]record.Metric{
		record.Availability, record.OK, record.NotFound, record.Completed, record.LocalHitRatio, record.RedisHitRatio,
	}, m)
}

// goal names the limit of an expectation that a better service is nearer to
// meeting, and reports whether it has one.
func goal(e record.Expectation) (key string, ok bool) {
	if benefit(e.Metric) {
		return "above", e.Above != nil
	}
	return "below", e.Below != nil && !slices.Contains([]record.Metric{record.Offered, record.Writes, record.Served}, e.Metric)
}

// aboutAnswers reports whether a service that refuses its requests would miss e.
func aboutAnswers(e record.Expectation) bool {
	return e.Metric.IsLatency() || slices.Contains([]record.Metric{
		record.Availability, record.OK, record.Completed, record.Failed, record.TimedOut, record.LostRequests, record.Recovery,
	}, e.Metric)
}

// expectsHarm reports whether a variant is there to show a failure.
func expectsHarm(v scenarios.Variant) bool { return slices.ContainsFunc(v.Expect, verdict.AsksForHarm) }

// protected picks the variant to study: of those that expect no harm, the last
// with the most mitigations.
func protected(variants []scenarios.Variant) scenarios.Variant {
	if calm := slices.DeleteFunc(slices.Clone(variants), expectsHarm); len(calm) > 0 {
		variants = calm
	}
	best := variants[0]
	for _, v := range variants {
		if len(v.Mitigations.Names()) >= len(best.Mitigations.Names()) {
			best = v
		}
	}
	return best
}

// followLoad multiplies the floors that restate the traffic, such as ok above
// 950/s: a lower load could never meet them. Ceilings are budgets, and stay.
func followLoad(goals []record.Expectation, load float64) {
	for _, e := range goals {
		if e.Above != nil && e.Above.Unit == record.Number && e.Metric.Kind() == record.StreamCount {
			e.Above.Value *= load
		}
	}
}
