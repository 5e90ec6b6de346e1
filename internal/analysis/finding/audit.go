package finding

import (
	"slices"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
)

// An Audit says which of the classic cache failures a service has. Its JSON is audit.json.
type Audit struct {
	Study
	// Baseline is nil if the audit stopped before it had learnt one.
	Baseline *Baseline `json:"baseline,omitempty"`
	Checks   []Check   `json:"checks"`
}

// A Baseline is how the service behaves in calm traffic. Times are medians.
type Baseline struct {
	Rate float64 `json:"rate"` // of the checks, in requests a second
	// UncachedRate is the rate of the checks in which every request may need a rebuild. It is at most Rate.
	UncachedRate float64 `json:"uncached_rate"`
	PeakRate     float64 `json:"peak_rate"` // the real load that the evidence is carried over to
	Timeout      float64 `json:"timeout_s"` // of the clients

	Cached   RequestCost  `json:"cached"`            // a read of a key that was read before
	Rebuild  *RequestCost `json:"rebuild,omitempty"` // a read of a lost key; nil if none could be observed
	Patterns []Pattern    `json:"patterns,omitempty"`
	// LocalCache says that most cached reads are answered without a lookup in Redis.
	LocalCache bool `json:"local_cache"`
	// Preloaded says that Redis held values for keys that the audit had not yet asked for.
	Preloaded bool `json:"preloaded"`
}

// A RequestCost is what one request takes.
type RequestCost struct {
	Latency float64  `json:"latency_s"`
	Lookups float64  `json:"lookups"`
	Queries *float64 `json:"queries"` // nil without a database proxy
}

// A Pattern is the cache keys of one form, such as "product:*".
type Pattern struct {
	Pattern string `json:"pattern"`
	Keys    int    `json:"keys"` // that were seen to be written
	// MinTTL and MaxTTL are nil if no TTL was seen.
	MinTTL *float64 `json:"min_ttl_s"`
	MaxTTL *float64 `json:"max_ttl_s"`
}

// A Status is what one check found.
type Status string

// The statuses.
const (
	Pass    Status = "pass"
	Fail    Status = "fail"
	Unknown Status = "unknown"
)

// NotReached is the evidence of a check that an audit did not come to.
const NotReached = "The audit stopped before this check."

// A Check is one experiment and its result.
type Check struct {
	Name   string `json:"name"`
	Title  string `json:"title"` // what its experiment makes happen, in a few words
	Status Status `json:"status"`
	// Evidence is one to three sentences with the figures. If the status is Unknown, it says what to supply.
	Evidence string `json:"evidence"`

	// Fix, Reference, Scenario and Plot are empty unless it failed.
	Fix       string `json:"fix"`
	Reference string `json:"reference,omitempty"` // the reference service's file that has the fix, from the module's root
	Scenario  string `json:"scenario"`            // the file that reproduces it, within the audit's folder
	Plot      *Plot  `json:"plot,omitempty"`

	// Skipped says that it is Unknown because the audit was not given what the check needs, and was not asked
	// for the check by name.
	Skipped  bool    `json:"skipped,omitempty"`
	Accepted bool    `json:"accepted,omitempty"` // the user knows of it, so it does not count in the verdict
	Seconds  float64 `json:"took_s"`
}

// A Plot is the measurements behind a failure.
type Plot struct {
	Title  string   `json:"title"` // what the Y axis shows
	XLabel string   `json:"x_label"`
	X      PlotUnit `json:"x_unit"`
	Y      PlotUnit `json:"y_unit"`
	Series []Series `json:"series"`
	Events []Event  `json:"events,omitempty"`
}

// A PlotUnit is what an axis measures.
type PlotUnit string

// The units.
const (
	InSeconds PlotUnit = "seconds"
	InCounts  PlotUnit = "count"
)

// A Series is some points, in order of X.
type Series struct {
	Name    string      `json:"name"`
	Harmful bool        `json:"harmful,omitempty"` // it shows the failure, and the others are for comparison
	Steps   bool        `json:"steps,omitempty"`   // each value holds until the next; otherwise they are separate dots
	Points  []PlotPoint `json:"points"`
}

// A PlotPoint is one measurement.
type PlotPoint struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// An Event is something that happened along a plot's X axis. From equals Until if it was an instant.
type Event struct {
	Label string  `json:"label"`
	From  float64 `json:"from"`
	Until float64 `json:"until"`
}

// Verdict is what a check adds to its audit's verdict. An experiment that ran and proved nothing must not let
// a gate pass, so it is invalid.
func (c Check) Verdict() verdict.Verdict {
	switch {
	case c.Status == Pass || c.Accepted || c.Skipped:
		return verdict.Pass
	case c.Status == Fail:
		return verdict.Fail
	}
	return verdict.Invalid
}

// VerdictOf is the verdict of an audit that ran to its end.
func VerdictOf(checks []Check) verdict.Verdict {
	fails := func(c Check) bool { return c.Verdict() == verdict.Fail }
	provesNothing := func(c Check) bool { return c.Verdict() == verdict.Invalid }
	decided := func(c Check) bool { return c.Status != Unknown }
	switch {
	case slices.ContainsFunc(checks, fails):
		return verdict.Fail
	case slices.ContainsFunc(checks, provesNothing), !slices.ContainsFunc(checks, decided):
		return verdict.Invalid
	}
	return verdict.Pass
}
