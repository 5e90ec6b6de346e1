package audit

import (
	"context"
	"errors"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/scenarios"
)

// A Setup says what to audit, and how.
type Setup struct {
	Runner *runner.Runner
	// Document gives the target, the proxies, the timeout and the traffic's keys and requests.
	// Its faults, phases and expectations are not used.
	Document scenarios.Document
	Options  scenarios.Options

	Rate     float64 // of the checks; 0 finds one that the service holds easily
	PeakRate float64 // the real load; 0 takes the traffic's peak, or else defaultPeakRate
	// Only names the checks to run; by default all. Accept names those that may fail.
	Only, Accept []string

	// Dir names the folder for the scenarios that reproduce failures. It must be new or empty.
	Dir func(scenario string) string
	// Progress, if set, is told what is about to be done. Checked, if set, is given each result.
	Progress func(doing string)
	Checked  func(finding.Check)
}

// Names lists the checks, in the order in which they are reported.
func Names() []string {
	return []string{
		"stampede", "cancelled_fill", "absent_repeated", "absent_random", "same_ttl", "redis_down",
		"redis_silent", "redis_slow", "db_flood", "db_slow", "cold_start", "stale_fill",
	}
}

// Run starts the service, audits it and stops it. It returns the finding, and the folder that it made.
// An error means that there is no finding. If ctx ends, the finding holds the checks done so far.
func Run(context.Context, Setup) (finding.Audit, string, error) {
	return finding.Audit{}, "", errors.ErrUnsupported
}
