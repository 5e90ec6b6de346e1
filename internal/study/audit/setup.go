package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/units"
)

// The rates that an audit may be given, in requests a second. It keeps every request, so it is no load test.
const minRate, maxRate = 1, 2000

// A Setup says what to audit, and how.
type Setup struct {
	Runner *runner.Runner
	// Document gives the target, the proxies, the timeout and the traffic's keys and requests.
	// Its faults, phases and expectations are not used.
	Document scenarios.Document
	Options  scenarios.Options

	Rate     float64 // of the checks; 0 finds one that the service holds easily
	PeakRate float64 // the real load; 0 takes the traffic's peak, or else defaultPeakRate
	// Only names the checks to run; by default those of the scenario's audit key, or else all.
	// Accept names those that may fail.
	Only, Accept []string

	// Dir names the folder for the scenarios that reproduce failures. It must be new or empty.
	Dir func(scenario string) string
	// Progress, if set, is told what is about to be done. Checked, if set, is given each result.
	Progress func(doing string)
	Checked  func(finding.Check)
}

// prepare checks the setup, and returns the scenario to audit.
func (s *Setup) prepare(ctx context.Context) (*scenarios.Scenario, error) {
	scenario, err := s.Runner.Prepare(ctx, s.Document.ForAudit(), s.Options)
	if err != nil {
		return nil, err
	}
	if len(s.Only) == 0 {
		s.Only = scenario.Audit
	}
	s.Rate = cmp.Or(s.Rate, float64(scenario.AuditRate))
	return scenario, system.AsInputError(errors.Join(s.check(), checkScenario(scenario)))
}

func (s *Setup) check() error {
	for _, name := range slices.Concat(s.Only, s.Accept) {
		if !slices.Contains(Names(), name) {
			return units.Unknown("check", name, Names())
		}
	}
	switch {
	case s.Rate != 0 && !(s.Rate >= minRate && s.Rate <= maxRate):
		return fmt.Errorf("an audit's rate is from %d to %d requests a second; give your real load as --peak",
			minRate, maxRate)
	case s.PeakRate < 0 || math.IsNaN(s.PeakRate) || math.IsInf(s.PeakRate, 0):
		return errors.New("the peak load must be a rate over 0")
	}
	return nil
}

func checkScenario(s *scenarios.Scenario) error {
	switch {
	case len(s.Variants) > 1:
		return errors.New("an audit takes one variant; choose it with --variant")
	case s.Variants[0].IsReference():
		return errors.New("an audit needs a target, which it judges from the wire alone; leave target.reference out")
	case s.Proxies.Redis == nil:
		return errors.New("an audit needs a proxy in front of Redis: proxies.redis, or --redis-listen")
	}
	return nil
}
