package study

import (
	"slices"
	"strconv"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// An objective is an expectation that a better service comes nearer to meeting, such as
// a ceiling on latency. Others, such as db_demand above 50k, only check that the drill
// did its harm. A search could not use those: a lower load would fail them.
type objective struct {
	record.Expectation
	yaml string // with only the limit that is an objective
}

// defaultObjective is asked of a service whose scenario does not say.
const defaultObjective = "{metric: availability, above: 99%}"

// More of these metrics is better, so their floors are objectives. Of any other it is
// the ceiling, unless the metric only counts the load.
var (
	higherIsBetter = []record.Metric{
		record.Availability, record.OK, record.NotFound, record.Completed, record.LocalHitRatio, record.RedisHitRatio,
	}
	countsLoad = []record.Metric{record.Offered, record.Writes, record.Served}
)

// splitObjectives picks the objectives out of expectations, whose YAML is the list
// written, and describes those that it sets aside.
func splitObjectives(expect []record.Expectation, written *settings.Tree) (objectives []objective, setAside []string) {
	for i, e := range expect {
		isObjective, otherLimit := e.Below != nil && !slices.Contains(countsLoad, e.Metric), "above"
		if slices.Contains(higherIsBetter, e.Metric) {
			isObjective, otherLimit = e.Above != nil, "below"
		}
		if isObjective {
			yaml := written.At(strconv.Itoa(i)).Only(func(key string) bool { return key != otherLimit }).Line()
			objectives = append(objectives, objective{e, yaml})
		} else {
			setAside = append(setAside, verdict.Check{Expectation: e}.Wanted())
		}
	}
	return objectives, setAside
}

// isAboutAnswers reports whether a service that refuses its requests would miss e.
func isAboutAnswers(e record.Expectation) bool {
	return e.Metric.IsLatency() || slices.Contains([]record.Metric{
		record.Availability, record.OK, record.Completed, record.Failed, record.TimedOut,
		record.LostRequests, record.Recovery,
	}, e.Metric)
}

// bestProtected picks the variant with the most mitigations, or the last of several.
// It passes over those that are there to show a failure, unless all are.
func bestProtected(variants []scenarios.Variant) scenarios.Variant {
	expectsHarm := func(v scenarios.Variant) bool { return slices.ContainsFunc(v.Expect, verdict.AsksForHarm) }
	if healthy := slices.DeleteFunc(slices.Clone(variants), expectsHarm); len(healthy) > 0 {
		variants = healthy
	}
	best := variants[0]
	for _, v := range variants {
		if len(v.Mitigations.Names()) >= len(best.Mitigations.Names()) {
			best = v
		}
	}
	return best
}

// scaleFloors multiplies the floors that restate the traffic, such as ok above
// 950/s: a lower load could never meet them. Ceilings are budgets, and stay.
func scaleFloors(expect []record.Expectation, load float64) {
	for _, e := range expect {
		if e.Above != nil && e.Above.Unit == record.Number && e.Metric.Kind() == record.StreamCount {
			e.Above.Value *= load
		}
	}
}
