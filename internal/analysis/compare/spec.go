package compare

import (
	"maps"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/record"
)

// The metrics that only a comparison has.
const (
	// hitRatio is the share of lookups that either cache layer answered. Redis's own
	// would fall, and read as a regression, whenever a local cache got better.
	hitRatio record.Metric = "hit_ratio"
	// httpStatus is the share of one status. A row's metric is such as "status 503".
	httpStatus record.Metric = "status"
)

// A Scope is the part of each run that a figure describes.
type Scope string

// The scopes.
const (
	WholeRun Scope = "whole run"
	// typicalWindow is the median over the run's windows, which one stall cannot move.
	typicalWindow Scope = "typical window"
	// duringFaults is every fault and mark of the run, with its aftermath.
	duringFaults Scope = "during faults"
)

// A metricSpec is one figure of a run, and so one row of a comparison.
type metricSpec struct {
	metric record.Metric
	status string // the code, if the metric is httpStatus
	stream string // "" for all streams together
	scope  Scope
	// tolerance is how much worse the figure may be, as a share of the base.
	tolerance float64
	// floor is the difference that is allowed however small the base is, in the figure's own unit.
	floor float64
	// weight is the row's share of the risk of a false alarm. Noisy figures that
	// matter get the most, since steady ones are significant with little.
	weight float64
}

// The default floors: in seconds, and as a share of 1.
const (
	p50Floor   = 100e-6
	p99Floor   = 500e-6
	shareFloor = 1e-4
)

// serviceSpecs lists the figures of the service as a whole.
func serviceSpecs(database record.Metric) []metricSpec {
	return []metricSpec{
		{metric: database, scope: WholeRun, tolerance: 0.1, floor: 1, weight: 2},
		{metric: database, scope: duringFaults, tolerance: 0.25, floor: 1, weight: 1},
		{metric: record.RedisCommands, scope: WholeRun, tolerance: 0.1, floor: 0.01, weight: 1},
		{metric: "p50", scope: typicalWindow, tolerance: 0.25, floor: p50Floor, weight: 1},
		{metric: "p99", scope: typicalWindow, tolerance: 0.5, floor: p99Floor, weight: 10},
		{metric: "p99", scope: duringFaults, tolerance: 0.5, floor: p99Floor, weight: 3},
		{metric: "p99", scope: WholeRun, tolerance: 0.5, floor: p99Floor, weight: 1},
		{metric: record.Mean, scope: WholeRun, tolerance: 0.5, floor: p99Floor, weight: 0.25},
		{metric: record.Availability, scope: WholeRun, tolerance: 0.25, floor: shareFloor, weight: 1},
		{metric: hitRatio, scope: WholeRun, tolerance: 0.25, floor: 1e-3, weight: 1},
		{metric: record.Wrong, scope: WholeRun, tolerance: 0.25, weight: 0.5},
	}
}

// dbCPUSpec is compared only where the database has an allowance. The same work takes more
// processor time on a busy machine, hence the wide tolerance.
var dbCPUSpec = metricSpec{metric: record.DBCPU, scope: WholeRun, tolerance: 0.5, floor: 0.05, weight: 1}

// answerSpec is the share of one kind of answer in a stream.
func answerSpec(metric record.Metric, status string) metricSpec {
	return metricSpec{metric: metric, status: status, scope: WholeRun, tolerance: 0.25, floor: shareFloor, weight: 0.25}
}

// specs lists every figure on which the match is compared.
func (m *match) specs() []metricSpec {
	if len(m.pairs) == 0 {
		return nil
	}
	specs := serviceSpecs(m.databaseMetric())
	hasDBCPU := func(r run) bool { return r.window(WholeRun, "").Coverage(record.DBCPU) > 0 }
	// A killed server has no readings, and their lack would stand in the way of every pass.
	killsDB := slices.ContainsFunc(m.pairs[0].base.Faults, func(f record.Fault) bool { return f.Kind == "db_kill" })
	if slices.ContainsFunc(m.runs(), hasDBCPU) && !killsDB {
		specs = append(specs, dbCPUSpec)
	}
	streams := m.pairs[0].base.header.Streams
	for _, stream := range streams {
		own := m.answerSpecs(stream)
		if len(streams) > 1 {
			own = slices.Concat(m.latencySpecs(stream), own)
		}
		for _, spec := range own {
			// The streams share their weight, so that many do not weaken the tests of the service's rows.
			spec.stream, spec.weight = stream, spec.weight/float64(len(streams))
			specs = append(specs, spec)
		}
	}
	return specs
}

// databaseMetric falls back on the queries that ran when a run does not know its demand.
func (m *match) databaseMetric() record.Metric {
	for _, r := range m.runs() {
		whole := r.window(WholeRun, "")
		_, hasDemand := whole.Total(record.DBDemand)
		_, hasQueries := whole.Total(record.DBQueries)
		if hasQueries && !hasDemand {
			return record.DBQueries
		}
	}
	return record.DBDemand
}

// latencySpecs gives a stream its own latency and availability, which a busier stream would hide.
func (m *match) latencySpecs(stream string) []metricSpec {
	specs := []metricSpec{{metric: "p50", scope: typicalWindow, tolerance: 0.25, floor: p50Floor, weight: 2}}
	// With fewer requests, the typical window would repeat the whole run.
	if m.pairs[0].base.window(WholeRun, stream).Count(record.Offered) >= minWindows*windowAnswers {
		specs = append(specs, metricSpec{metric: "p99", scope: typicalWindow, tolerance: 0.5, floor: p99Floor, weight: 1})
	}
	return append(specs,
		metricSpec{metric: "p99", scope: WholeRun, tolerance: 0.5, floor: p99Floor, weight: 1},
		answerSpec(record.Availability, ""))
}

// answerSpecs lists the kinds of answer that some run of the stream got. A rise in any is worse.
func (m *match) answerSpecs(stream string) (specs []metricSpec) {
	answered := func(r run) bool { return r.window(WholeRun, stream).Count(record.OK, record.NotFound) > 0 }
	if !slices.ContainsFunc(m.runs(), answered) {
		return nil // one way of being dead is no worse than another
	}
	outcomes := []record.Metric{record.NotFound, record.TimedOut}
	if m.pairs[0].base.header.AsksForAbsentKeys(stream) {
		outcomes = append(outcomes, record.OK) // a product where there is none
	}
	for _, outcome := range outcomes {
		seen := func(r run) bool { return r.window(WholeRun, stream).Count(outcome) > 0 }
		if slices.ContainsFunc(m.runs(), seen) {
			specs = append(specs, answerSpec(outcome, ""))
		}
	}
	for _, status := range m.statuses(stream) {
		specs = append(specs, answerSpec(httpStatus, status))
	}
	return specs
}

// statuses lists the stream's HTTP statuses that are worth a row.
func (m *match) statuses(stream string) []string {
	base, next := m.recordsStatuses()
	if !base || !next {
		return nil
	}
	seen := map[string]int64{} // only its keys are used
	var own404 bool            // some rule makes a 404 other than not_found, whose row would otherwise say the same
	for _, r := range m.runs() {
		whole := r.window(WholeRun, stream)
		counts := whole.Statuses()
		maps.Copy(seen, counts)
		own404 = own404 || counts["404"] != whole.Count(record.NotFound)
	}
	if !own404 {
		delete(seen, "404")
	}
	statuses := slices.Sorted(maps.Keys(seen))
	// Successes are compared with each other, so a single kind is always 100%.
	others := slices.DeleteFunc(slices.Clone(statuses), isSuccess)
	if len(statuses)-len(others) == 1 {
		return others
	}
	return statuses
}

// recordsStatuses reports which sides hold HTTP statuses. Format 1 and the direct link have none.
func (m *match) recordsStatuses() (base, next bool) {
	for _, p := range m.pairs {
		base = base || p.base.window(WholeRun, "").Statuses() != nil
		next = next || p.next.window(WholeRun, "").Statuses() != nil
	}
	return base, next
}

func isSuccess(status string) bool { return strings.HasPrefix(status, "2") }

// moreIsBetter reports whether the figure is a share of successes.
func (s metricSpec) moreIsBetter() bool {
	return s.metric == record.Availability || s.metric == hitRatio
}

// cost turns a value into one of which more is worse: availability into the share of failures.
func (s metricSpec) cost(value float64) float64 {
	if s.moreIsBetter() {
		return 1 - value
	}
	return value
}

// scale is what a tolerance is a percentage of. For a share it is the smaller part: were it
// the 80% that fail, a tolerance of 25% would let the other 20% fail too.
func (s metricSpec) scale(cost float64) float64 {
	if isShare(s.metric) {
		return min(cost, 1-cost)
	}
	return cost
}

func isShare(m record.Metric) bool {
	shares := []record.Metric{record.Availability, hitRatio, record.NotFound, record.TimedOut, record.OK, httpStatus}
	return slices.Contains(shares, m)
}
