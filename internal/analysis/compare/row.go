package compare

import (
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

	ofStatus bool // Metric names an HTTP status
}
