// Package repro writes the scenario that reproduces a failed check of an audit.
package repro

import (
	"errors"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/scenarios"
)

// Facts are what an audit has learnt of a service.
type Facts struct {
	// Scenario is what was audited. It has one variant, and no faults, phases or expectations.
	Scenario *scenarios.Scenario
	Baseline finding.Baseline
	Reads    loadgen.Stream  // the stream whose request and keys the audit used
	Writes   *loadgen.Stream // nil if it was given no write

	// Keys exist, and are in falling order of popularity. There may be as few as one.
	Keys []string
	// AbsentKeys do not exist. The first reached the database, if any did. It is empty if none was tried.
	AbsentKeys []string
	// Rebuilds is how often one lost key was rebuilt in the stampede check, or 0 if that did not run.
	Rebuilds int
}

// Write saves in dir the scenario that reproduces the named check's failure, and returns the file's name.
func Write(dir, check string, facts Facts) (string, error) { return "", errors.ErrUnsupported }
