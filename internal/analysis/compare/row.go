package compare

import (
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// A Status is what one figure comes to.
type Status string

// The statuses. Worse, Unclear, NoData and Dead stand in the way of a pass.
const (
	Within   Status = "ok"         // within the tolerance, and twice the tolerance is ruled out
	Better   Status = "better"     // by more than the tolerance, and not by chance
	Worse    Status = "regression" // by more than the tolerance and not by chance, or far worse in several runs
	Unclear  Status = "unclear"    // neither a regression nor ruled out as one
	Noisy    Status = "noisy"      // unclear, but no run is worse by more than chance explains
	TimedOut Status = "timed out"  // a percentile that is past the timeout on both sides; the timed_out row decides
	Dead     Status = "dead"       // an availability of 0 on both sides
	NoData   Status = "no data"    // not measured throughout every run
)

// A Row compares one figure. What could not be worked out is nil.
type Row struct {
	Variant string        `json:"variant"`
	Stream  string        `json:"stream,omitempty"` // empty for the service as a whole
	Metric  record.Metric `json:"metric"`
	Scope   Scope         `json:"scope"`
	Status  Status        `json:"status"`
	Pairs   int           `json:"pairs"`
	// Base and New are the means of the runs: queries a second, commands a
	// request, seconds, a share of 1, or wrong answers in a run.
	Base     *float64  `json:"base"`
	New      *float64  `json:"new"`
	BaseRuns []float64 `json:"base_runs"`
	NewRuns  []float64 `json:"new_runs"`
	// Change is New/Base - 1, and lies between Low and High. For availability and
	// hit ratio it is the change in the failures or misses. It is nil from a base of none.
	Change    *float64 `json:"change"`
	Low       *float64 `json:"low"`
	High      *float64 `json:"high"`
	Tolerance float64  `json:"tolerance"`
	// Allowed is the tolerance in the figure's own unit, or the floor if that is more.
	Allowed float64 `json:"allowed"`
	// BadRuns counts the new runs that are too far beyond the base for a pass.
	BadRuns int `json:"bad_runs"`
	// BaseTimeouts and NewTimeouts count the runs whose percentile fell among the
	// timeouts. They count at the timeout, so the side's true figure is higher.
	BaseTimeouts int `json:"base_timeouts,omitempty"`
	NewTimeouts  int `json:"new_timeouts,omitempty"`
}

func (r Row) name() string {
	name := string(r.Metric)
	if r.Stream != "" {
		name += " of " + r.Stream
	}
	if r.Scope == WholeRun && r.Metric != "p99" {
		return name
	}
	return fmt.Sprintf("%s (%s)", name, r.Scope)
}

func (r Row) title() string { return r.Variant + ", " + r.name() }

// amount writes a value in the row's unit.
func (r Row) amount(v float64) string {
	switch {
	case isShare(r.Metric):
		return format.Percent(v)
	case r.Metric == record.RedisCommands:
		return format.Number(v) + "/request"
	case r.Metric.Kind() == record.ServerCount:
		return format.Number(v) + "/s"
	}
	return format.In(r.Metric.Unit(), v)
}

func (r Row) side(mean *float64, timeouts int) string {
	switch {
	case mean == nil:
		return "–"
	case timeouts > 0:
		return "over " + r.amount(*mean)
	}
	return r.amount(*mean)
}

func (r Row) baseText() string { return r.side(r.Base, r.BaseTimeouts) }
func (r Row) newText() string  { return r.side(r.New, r.NewTimeouts) }

// change says what the percentage is of, where that is not the metric itself.
func (r Row) change() string {
	of := map[record.Metric]string{record.Availability: " failures", HitRatio: " misses"}[r.Metric]
	switch {
	case r.Change != nil:
		return percent(*r.Change) + of
	case r.Status == NoData || r.Status == TimedOut:
		return "–"
	case of != "":
		return "from no" + of
	}
	return "from none"
}

func (r Row) interval() string {
	if r.Low == nil {
		return "–"
	}
	return percent(*r.Low) + " to " + percent(*r.High)
}

// tolerance shows the limit that was applied: the percentage, or else the amount that took its place.
func (r Row) tolerance() string {
	if r.Base == nil || r.Allowed == r.Tolerance*(metricSpec{metric: r.Metric}).cost(*r.Base) {
		return format.Number(100*r.Tolerance) + "%"
	}
	if isShare(r.Metric) {
		return format.Number(100*r.Allowed) + " points"
	}
	return r.amount(r.Allowed)
}

func percent(change float64) string {
	switch {
	case change >= 9:
		return "×" + format.Number(1+change)
	case change > -0.0005 && change < 0.0005:
		return "0%"
	case change > -0.0995 && change < 0.0995:
		return fmt.Sprintf("%+.1f%%", 100*change)
	}
	return fmt.Sprintf("%+.0f%%", 100*change)
}

func (r Row) String() string {
	switch {
	case r.Status == NoData:
		return r.title() + ": measured in some runs only, or in part of a run"
	case r.Status == Worse && r.Metric == record.Wrong && slices.Max(r.BaseRuns) == 0:
		return r.title() + ": new runs gave wrong answers that the base did not"
	}
	limits := "tolerance " + r.tolerance()
	if r.Low != nil {
		limits = "interval " + r.interval() + ", " + limits
	}
	text := fmt.Sprintf("%s: %s → %s, %s (%s)", r.title(), r.baseText(), r.newText(), r.change(), limits)
	if r.BadRuns == 0 || r.BadRuns == r.Pairs {
		return text
	}
	worst := slices.Max(r.NewRuns)
	if (metricSpec{metric: r.Metric}).moreIsBetter() {
		worst = slices.Min(r.NewRuns)
	}
	return fmt.Sprintf("%s; far worse than the base in %d of %d runs, at worst %s",
		text, r.BadRuns, r.Pairs, r.side(&worst, r.NewTimeouts))
}
