package compare

import (
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/figure"
)

// A Status is what one figure comes to.
type Status string

// The statuses.
const (
	Within  Status = "ok"         // within the tolerance, and twice the tolerance is ruled out
	Better  Status = "better"     // by more than the tolerance, and not by chance
	Worse   Status = "regression" // by more than the tolerance, and not by chance
	Unclear Status = "unclear"    // neither a regression nor ruled out as one
	Noisy   Status = "noisy"      // unclear, but of a figure that a pass does not rest on
	NoData  Status = "no data"    // measured in some runs only
)

// A Row compares one figure. What could not be worked out is nil.
type Row struct {
	Variant string        `json:"variant"`
	Metric  record.Metric `json:"metric"`
	Scope   Scope         `json:"scope"`
	Status  Status        `json:"status"`
	Pairs   int           `json:"pairs"`
	// Base and New are medians of the runs: queries a second, seconds, a share
	// of 1, or wrong answers in a run.
	Base     *float64  `json:"base"`
	New      *float64  `json:"new"`
	BaseRuns []float64 `json:"base_runs"`
	NewRuns  []float64 `json:"new_runs"`
	// Change is how much worse the new side is, between Low and High: 0.2 is 20%.
	// For availability and hit ratio it is the change in the odds against.
	Change    *float64 `json:"change"`
	Low       *float64 `json:"low"`
	High      *float64 `json:"high"`
	Tolerance float64  `json:"tolerance"`
	// BaseStalls and NewStalls count the runs that were taken as stalled.
	BaseStalls int `json:"base_stalls"`
	NewStalls  int `json:"new_stalls"`
}

func (r Row) name() string {
	if r.Scope == WholeRun && r.Metric != "p99" {
		return string(r.Metric)
	}
	return fmt.Sprintf("%s (%s)", r.Metric, r.Scope)
}

func (r Row) title() string { return r.Variant + ", " + r.name() }

func (r Row) value(v *float64) string {
	switch {
	case v == nil:
		return "–"
	case r.Metric == HitRatio:
		return figure.Percent(*v)
	case r.Metric.Kind() == record.ServerCount:
		return figure.Number(*v) + "/s"
	}
	return figure.In(r.Metric.Unit(), *v)
}

// change says what the percentage is of, where that is not the metric itself.
func (r Row) change() string {
	if r.Change == nil {
		return "–"
	}
	return percent(*r.Change) + map[record.Metric]string{record.Availability: " failures", HitRatio: " misses"}[r.Metric]
}

func (r Row) interval() string {
	if r.Low == nil {
		return "–"
	}
	return percent(*r.Low) + " to " + percent(*r.High)
}

func (r Row) tolerance() string { return figure.Number(100*r.Tolerance) + "%" }

func percent(change float64) string {
	switch {
	case change >= 9:
		return "×" + figure.Number(1+change)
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
		return r.title() + ": measured in some runs only"
	case r.Status == Worse && r.Metric == record.Wrong && slices.Max(r.BaseRuns) == 0:
		return r.title() + ": new runs gave wrong answers that the base did not"
	}
	return fmt.Sprintf("%s: %s → %s, %s (interval %s, tolerance %s)",
		r.title(), r.value(r.Base), r.value(r.New), r.change(), r.interval(), r.tolerance())
}
